package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// TestMain lets the test binary stand in for ssh.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "carry":
		carry(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "complain":
		fmt.Fprintln(os.Stderr, os.Args[2])
		os.Exit(127)
	default:
		goleak.VerifyTestMain(m)
	}
}

// carry prints a banner, and joins its standard streams to an address.
func carry(address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		os.Exit(255)
	}
	fmt.Print("Welcome to the build box!\n{ authorised use only }\n[1] 4711\n\x1b[0m\nLast login: today")
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(os.Stdout, conn)
	os.Exit(0)
}

func self(t *testing.T, args ...string) []string {
	path, err := os.Executable()
	must(t, err)
	return append([]string{path}, args...)
}

// A farHost serves each connection that a real process carries to it.
type farHost struct {
	command []string

	mu    sync.Mutex // guards conns
	conns []net.Conn
}

func listen(t *testing.T, serve func(conn net.Conn)) *farHost {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	h := &farHost{command: self(t, "carry", listener.Addr().String())}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			h.mu.Lock()
			h.conns = append(h.conns, conn)
			h.mu.Unlock()
			serving.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return h
}

// startFar returns a far side with defaults, and the options that lead to it.
func startFar(t *testing.T, defaults ar.Options) (*farHost, ar.Options) {
	h := listen(t, func(conn net.Conn) { _ = Serve(context.Background(), conn, conn, defaults) })
	return h, ar.Options{Provider: Provider{Command: h.command}}
}

func (h *farHost) cut() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns[len(h.conns)-1].Close()
}

func (h *farHost) connections() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.conns)
}

// piped is a Provider whose far side is behind pipes, so that it can run in virtual time.
type piped struct {
	Provider
	defaults ar.Options
	serving  sync.WaitGroup
	rate     int // the bytes a second that reach the host; zero is no limit

	mu    sync.Mutex // guards links
	links []*link
}

// A link is one connection of a piped provider.
type link struct {
	// mute and deaf close to drop what the host sends, and what it is sent.
	mute, deaf chan struct{}
	served     chan error
}

func pipeTo(t *testing.T, agent ar.Provider) *piped {
	p := &piped{Provider: Provider{Command: []string{"unused"}}, defaults: ar.Options{Provider: agent}}
	t.Cleanup(p.serving.Wait)
	return p
}

func (p *piped) link(i int) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links[i]
}

func (p *piped) Launch(h *ar.Host) (ar.Launch, error) {
	launch, err := p.Provider.Launch(h)
	return ar.Launch{InProcess: true, Connect: func(ctx context.Context, _ io.ReadWriteCloser) (ar.Agent, error) {
		l := &link{mute: make(chan struct{}), deaf: make(chan struct{}), served: make(chan error, 1)}
		p.mu.Lock()
		p.links = append(p.links, l)
		p.mu.Unlock()
		farIn, hostOut := io.Pipe()
		hostIn, farOut := io.Pipe()
		out, back := lossy{hostOut, l.mute}, lossy{farOut, l.deaf}
		p.serving.Go(func() {
			l.served <- Serve(context.Background(), farIn, throttled{back, p.rate}, p.defaults)
			farIn.Close()
			back.Close()
		})
		return launch.Connect(ctx, hostEnd{hostIn, out, h})
	}}, err
}

type throttled struct {
	io.Writer
	rate int
}

func (w throttled) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, 16<<10) {
		if w.rate > 0 {
			time.Sleep(time.Duration(len(piece)) * time.Second / time.Duration(w.rate))
		}
		if _, err := w.Writer.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// lossy passes nothing on once lost has closed, not even its own end.
type lossy struct {
	io.WriteCloser
	lost chan struct{}
}

func (l lossy) isLost() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

func (l lossy) Write(p []byte) (int, error) {
	if l.isLost() {
		return len(p), nil
	}
	return l.WriteCloser.Write(p)
}

func (l lossy) Close() error {
	if l.isLost() {
		return nil
	}
	return l.WriteCloser.Close()
}

type hostEnd struct {
	*io.PipeReader
	lossy
	host *ar.Host
}

func (e hostEnd) Close() error {
	e.host.Restart() // as the end of a real command would
	return errors.Join(e.lossy.Close(), e.PipeReader.Close())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRunner(t *testing.T, opts ar.Options) *ar.Runner {
	t.Helper()
	r, err := ar.NewRunner(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func run(t *testing.T, r *ar.Runner, prompt string, with ...ar.PromptOption) ar.Result {
	t.Helper()
	result, err := r.Run(t.Context(), prompt, with...)
	must(t, err)
	return result
}

// play runs a turn, calls during at its first words, and checks the event rules.
func play(ctx context.Context, t *testing.T, r *ar.Runner, prompt string, during func()) (last ar.CodingAgentEvent) {
	t.Helper()
	stream, err := r.Stream(ctx, prompt)
	must(t, err)
	var events []ar.CodingAgentEvent
	once := sync.OnceFunc(during)
	for last = range stream {
		if events = append(events, last); last.Type == ar.EventTextDelta {
			once()
		}
	}
	must(t, at.CheckEvents(events))
	return last
}

func wantKind(t *testing.T, err error, kind ar.ErrorKind) ar.Error {
	t.Helper()
	failure, _ := errors.AsType[*ar.Error](err)
	if failure == nil || failure.Kind != kind {
		t.Fatalf("got error %v, want one of kind %s", err, kind)
	}
	return *failure
}
