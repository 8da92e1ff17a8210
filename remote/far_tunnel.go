package remote

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
)

// maxHTTPRequest still fits a line when it is in base64.
const maxHTTPRequest = 40 << 20

// A tunnel stands in for the host's MCP servers on the far side's loopback, which
// other users can reach too. So it wants a token that only the agent is given.
type tunnel struct {
	far           *farSide
	address       string
	authorization string
	http          http.Server
	stopped       chan struct{}
}

func (f *farSide) newTunnel() (*tunnel, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "the host's tools need a loopback interface on the far side: %w", err)
	}
	t := &tunnel{far: f, address: listener.Addr().String(), authorization: "Bearer " + rand.Text(), stopped: make(chan struct{})}
	t.http.Handler, t.http.ReadHeaderTimeout = t, time.Minute
	t.http.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	go func() {
		defer close(t.stopped)
		_ = t.http.Serve(listener) // it returns when close is called
	}()
	return t, nil
}

func (t *tunnel) entryFor(server hostServer) agentrunner.MCPServer {
	return agentrunner.MCPServer{
		Name: server.Name, Ask: server.Ask,
		URL: "http://" + t.address + "/" + server.Name, Headers: map[string]string{"Authorization": t.authorization},
	}
}

// close does nothing to a nil tunnel.
func (t *tunnel) close() {
	if t != nil {
		_ = t.http.Close()
		<-t.stopped
	}
}

// ServeHTTP has the host make the request. If the agent hangs up, the host does too.
func (t *tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(t.authorization)) != 1 {
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxHTTPRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	id, exchange := t.far.exchanges.open(r.Context())
	defer t.far.exchanges.close(id)
	request := httpRequest{Exchange: id, Server: strings.TrimPrefix(r.URL.Path, "/"), Method: r.Method, Headers: protocolHeaders(r.Header), Body: body}
	ended := make(chan error, 1)
	go func() { ended <- t.far.server.Call(r.Context(), methodHTTP, request, nil) }()

	for begun := false; ; begun = true {
		select {
		case part := <-exchange.parts:
			writePart(w, part)
		case err := <-ended:
			if err != nil && begun {
				panic(http.ErrAbortHandler) // net/http's way to cut a response off
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusBadGateway)
			}
			return
		}
	}
}

// writePart leaves a failed write to end the request's context.
func writePart(w http.ResponseWriter, part httpPart) {
	if part.Status != 0 {
		maps.Copy(w.Header(), protocolHeaders(part.Headers))
		w.WriteHeader(part.Status)
	}
	_, _ = w.Write(part.Body)
	_ = http.NewResponseController(w).Flush()
}

// exchanges are the requests whose responses the host is sending.
type exchanges struct {
	lastID atomic.Uint64
	byID   sync.Map // of exchange
}

type exchange struct {
	parts chan httpPart
	done  <-chan struct{}
}

// open returns an exchange that takes parts until ctx ends.
func (e *exchanges) open(ctx context.Context) (uint64, exchange) {
	id, opened := e.lastID.Add(1), exchange{parts: make(chan httpPart), done: ctx.Done()}
	e.byID.Store(id, opened)
	return id, opened
}

func (e *exchanges) close(id uint64) { e.byID.Delete(id) }

// deliver waits until the part is taken, so that the host goes at the agent's pace.
func (e *exchanges) deliver(ctx context.Context, part httpPart) error {
	if found, ok := e.byID.Load(part.Exchange); ok {
		select {
		case found.(exchange).parts <- part:
			return nil
		case <-found.(exchange).done:
		case <-ctx.Done():
		}
	}
	return errors.New("the agent no longer waits for the response")
}
