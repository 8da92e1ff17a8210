// Package rpc is JSON-RPC 2.0 over lines, as agents really speak it.
//
// It leaves matching calls with replies to jsonrpc2, and keeps all else from it:
// notifications are decoded here, once and in order, and noise, batches and odd
// errors never reach it, since any of them would end its connection.
package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"
	"golang.org/x/sync/semaphore"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// The standard error codes.
const (
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// maxServing is how many of the peer's requests may wait for an answer.
const maxServing = 1024

// Error is an error reply.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Error returns the message, and the data, where agents often put the cause.
func (e *Error) Error() string {
	if len(e.Data) == 0 || string(e.Data) == "null" {
		return e.Message
	}
	return e.Message + ": " + string(e.Data)
}

// Request is a call from the peer.
type Request struct {
	// ID is the request's id as JSON text.
	ID     string
	Method string
	Params json.RawMessage
}

// A Responder works out the reply to a request, on a goroutine of its own. Its
// context ends with the connection. An [*Error] is sent as it is.
type Responder func(ctx context.Context) (result any, err error)

// Handler gets what the peer sends. Its functions run on the read loop, in the
// order of the wire, and must not wait for a reply.
type Handler[P any] struct {
	// Notify gets a notification. P holds the fields of the frequent ones, so
	// that they cost one pass; [Params] decodes any other from line. Both params
	// and line are valid only during the call.
	Notify func(method string, params *P, line []byte)
	// Request returns what answers req, or nil for an unknown method.
	Request func(req Request) Responder
}

// Params decodes the parameters of the message in line.
func Params[T any](line []byte) T {
	var message struct {
		Params T `json:"params"`
	}
	_ = jsonl.Unmarshal(line, &message) // the line has been decoded before
	return message.Params
}

// A Conn is a connection to a peer. It is safe for concurrent use.
type Conn struct {
	lines   *jsonl.Conn
	calls   *jsonrpc2.Conn
	lastID  atomic.Uint64
	hooks   sync.Map // by call id
	life    context.Context
	serving *semaphore.Weighted
	wg      sync.WaitGroup
}

// NewConn starts reading from rwc, which it owns. The logger may be nil.
func NewConn[P any](rwc io.ReadWriteCloser, logger *slog.Logger, h Handler[P]) *Conn {
	life, end := context.WithCancel(context.Background())
	c := &Conn{lines: jsonl.NewConn(rwc, logger), life: life, serving: semaphore.NewWeighted(maxServing)}
	s := &stream[P]{Conn: c, handler: h, ended: make(chan struct{})}
	c.calls = jsonrpc2.NewConn(life, s, nil, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	c.wg.Go(func() {
		<-c.lines.Done()
		end()
		<-s.ended
	})
	return c
}

// Call sends a request and waits for the reply, which it decodes into result
// unless that is nil. An error is an [*Error], the context's, or the reason that
// the connection ended.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	return c.Start(method, params, nil).Wait(ctx, result)
}

// A Pending is a request that has been sent.
type Pending struct {
	conn   *Conn
	id     uint64
	waiter jsonrpc2.Waiter
	err    error
}

// Start sends a request without waiting. If onReply is not nil, it runs on the
// read loop when the reply arrives: before any later message is handled, and
// before Wait returns. It gets the result, or else the error.
func (c *Conn) Start(method string, params any, onReply func(result json.RawMessage, err *Error)) *Pending {
	p := &Pending{conn: c, id: c.lastID.Add(1)} // never 0, where jsonrpc2 sends replies with a null id
	if onReply != nil {
		c.hooks.Store(p.id, onReply)
	}
	// jsonrpc2 only notes the id: it would go over the parameters three more times.
	if p.waiter, p.err = c.calls.DispatchCall(c.life, method, nil, jsonrpc2.PickID(jsonrpc2.ID{Num: p.id})); p.err == nil {
		p.err = c.lines.Send(outgoing{Version: "2.0", ID: strconv.AppendUint(nil, p.id, 10), Method: method, Params: params})
	}
	return p
}

// Wait waits for the reply, as [Conn.Call] does. It may be called once. If ctx
// ends first, the reply is dropped when it comes.
func (p *Pending) Wait(ctx context.Context, result any) error {
	defer p.conn.hooks.Delete(p.id)
	var reply reply
	err := p.err
	if err == nil {
		err = p.waiter.Wait(ctx, &reply)
	}
	switch {
	case errors.Is(err, jsonrpc2.ErrClosed):
		return p.conn.lines.Fail(jsonl.ErrClosed)
	case err != nil:
		return err
	case reply.Error != nil:
		return reply.Error
	case result == nil || len(reply.Result) == 0:
		return nil
	}
	return jsonl.Unmarshal(reply.Result, result)
}

// reply travels through jsonrpc2 as the result of every call.
type reply struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// outgoing is a request, a notification or a reply of ours.
type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	reply
}

// Notify sends a notification.
func (c *Conn) Notify(method string, params any) error {
	return c.lines.Send(outgoing{Version: "2.0", Method: method, Params: params})
}

// serve answers a request. Each gets exactly one reply.
func (c *Conn) serve(req Request, accept func(Request) Responder) {
	send := func(result any, err error) {
		out := outgoing{Version: "2.0", ID: json.RawMessage(req.ID)}
		if err == nil {
			out.Result, err = jsonl.Marshal(result)
		}
		if err != nil && !errors.As(err, &out.Error) {
			out.reply = reply{Error: &Error{Code: CodeInternal, Message: err.Error()}}
		}
		_ = c.lines.Send(out)
	}
	if !c.serving.TryAcquire(1) {
		send(nil, fmt.Errorf("more than %d requests are waiting", maxServing))
		return
	}
	var respond Responder
	if accept != nil {
		respond = accept(req)
	}
	if respond == nil {
		c.serving.Release(1)
		send(nil, &Error{Code: CodeMethodNotFound, Message: "method not found: " + strconv.Quote(req.Method)})
		return
	}
	c.wg.Go(func() {
		defer c.serving.Release(1)
		send(respond(c.life))
	})
}

// Done returns a channel that closes when the connection has ended. At the end
// of the input, every message has been handled by then.
func (c *Conn) Done() <-chan struct{} { return c.lines.Done() }

// Err returns why the connection ended, or nil.
func (c *Conn) Err() error { return c.lines.Err() }

// Close closes the pipes and waits for the connection's goroutines. It must not
// be called from a handler.
func (c *Conn) Close() error {
	err := c.lines.Close()
	c.wg.Wait()
	return err
}
