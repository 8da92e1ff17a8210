// Webui is a small daemon that puts any agent in a browser tab: text, thinking,
// tools, plan and usage as they happen, with approvals, questions, steering, and
// each turn's changes to undo. The conversations live in the daemon, so the page
// can be reloaded at any moment.
//
//	go run ./examples/webui -dir ~/my/project
//
// It listens on loopback only, and prints an address that holds its token. With
// no agent installed it offers a scripted one.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/agentrunner/agentrunner/providers"
)

func main() {
	dir := flag.String("dir", ".", "the `folder` that the agent works in")
	port := flag.Int("port", 0, "the `port` to listen on; 0 picks a free one")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: name the folder with -dir", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := serve(ctx, *dir, *port, providers.Detect(ctx, providers.DetectOptions{}), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// serve runs the daemon until ctx ends, and writes its address to out.
func serve(ctx context.Context, dir string, port int, detected []providers.Agent, out io.Writer) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("-dir: %s is not a folder", dir)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return err
	}
	d := newDaemon(ctx, dir, offers(detected))
	defer d.close()

	address, token := listener.Addr().String(), rand.Text()
	server := &http.Server{
		Handler: routes(d, address, token), ReadHeaderTimeout: 2 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	// A browser sends no fragment to any server, so the token stays out of logs.
	fmt.Fprintf(out, "Open http://%s/#%s\n", address, token)
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background()) // the requests' contexts have ended too
	}
}
