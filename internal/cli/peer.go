package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// A peer is the serving end of JSON-RPC over stdio: as much of it as the demo's
// agent and the doctor's MCP server need.
type peer struct {
	mu  sync.Mutex // guards out, so that messages do not mix
	out io.Writer
}

type incoming struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
}

type outgoing struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// serve passes each message to handle, until the input or ctx ends.
func serve(ctx context.Context, in io.Reader, handle func(incoming)) error {
	decoder := json.NewDecoder(in)
	for {
		m, err := unlessCanceled(ctx, func() (m incoming, err error) {
			err = decoder.Decode(&m)
			return m, err
		})
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		handle(m)
	}
}

func (p *peer) send(m outgoing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.JSONRPC = "2.0"
	_ = writeJSON(p.out, m) // our own values always encode
}

func (p *peer) reply(to incoming, result any) { p.send(outgoing{ID: to.ID, Result: result}) }

// refuse answers a request for an unknown method, and ignores a notification.
func (p *peer) refuse(m incoming) {
	if m.ID != nil && m.Method != "" {
		p.send(outgoing{ID: m.ID, Error: &rpcError{-32601, "unknown method " + m.Method}})
	}
}

// textBlock is text content, in both ACP and MCP.
type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}
