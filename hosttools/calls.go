package hosttools

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

const sessionHeader = "Mcp-Session-Id"

// calls makes cancelling work on a server without sessions. An agent cancels by
// hanging up, or by a second request that names the first. Since every agent
// numbers its requests alike, each is handed a session id that only tells them
// apart, and nothing is stored for it.
type calls struct {
	wg sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	closed  bool
	running map[callKey]context.CancelFunc
}

type callKey struct{ session, id string }

type contextKey struct{}

// callContext returns the context that track made for the request behind ctx.
// The SDK's own has its values, but does not end with it.
func callContext(ctx context.Context) context.Context {
	if call, ok := ctx.Value(contextKey{}).(context.Context); ok {
		return call
	}
	return ctx
}

func (c *calls) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err != nil {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		var message struct {
			ID     json.RawMessage `json:"id"`
			Method string          `json:"method"`
			Params struct {
				RequestID json.RawMessage `json:"requestId"`
			} `json:"params"`
		}
		_ = json.Unmarshal(body, &message) // the SDK reports bad JSON

		session := r.Header.Get(sessionHeader)
		if message.Method == "initialize" {
			w.Header().Set(sessionHeader, rand.Text())
		}
		if session == "" {
			session = rand.Text() // it cancels nobody's call, and nobody cancels its own
		}
		if message.Method == "notifications/cancelled" {
			c.cancel(callKey{session, string(message.Params.RequestID)})
		}

		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		key := callKey{session, string(message.ID)}
		if !c.begin(key, cancel) {
			http.Error(w, "the server is closed", http.StatusServiceUnavailable)
			return
		}
		defer c.end(key)
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), contextKey{}, ctx)))
	})
}

func (c *calls) begin(key callKey, cancel context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	if c.running == nil {
		c.running = map[callKey]context.CancelFunc{}
	}
	c.running[key] = cancel
	c.wg.Add(1)
	return true
}

func (c *calls) end(key callKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, key)
	c.wg.Done()
}

func (c *calls) cancel(key callKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.running[key]; cancel != nil {
		cancel()
	}
}

// close waits for the running calls, whose connections the caller has closed.
func (c *calls) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.wg.Wait()
}
