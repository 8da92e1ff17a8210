// Package rpc matches calls with their replies, and serves and withdraws an
// agent's requests. A [Peer] does that in any framing, and a [Conn] is a peer that
// speaks JSON-RPC 2.0 as agents really do.
//
// jsonrpc2 holds the open calls. It never sees an agent's own text: a banner, a
// batch, an odd error or an odd id would end its connection, and it would reorder
// the keys of a tool's input.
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

// maxServing is how many of the agent's requests may wait for an answer.
const maxServing = 4096

// A Peer is a connection to an agent. It is safe for concurrent use.
type Peer struct {
	*jsonl.Conn
	calls   *jsonrpc2.Conn
	lastID  atomic.Uint64
	life    context.Context // ends with the connection
	end     context.CancelFunc
	room    *semaphore.Weighted
	serving sync.Map // a *context.CancelFunc for each of the agent's requests, by id
	wg      sync.WaitGroup
}

// NewPeer returns a peer that owns rwc. The logger may be nil. Call [Listen] next.
func NewPeer(rwc io.ReadWriteCloser, logger *slog.Logger) *Peer {
	life, end := context.WithCancel(context.Background())
	return &Peer{Conn: jsonl.NewConn(rwc, logger), life: life, end: end, room: semaphore.NewWeighted(maxServing)}
}

// Reply is the agent's answer to the call with an ID.
type Reply struct {
	ID     string
	Result json.RawMessage
	Err    error
}

// Listen starts the read loop, which passes each message to receive, in order.
// The message and the line are valid only during the call. If the message is a
// reply, receive returns it. It must not wait for one.
func Listen[M any](p *Peer, receive func(m *M, line []byte) *Reply) {
	s := &stream[M]{peer: p, receive: receive, ended: make(chan struct{})}
	p.calls = jsonrpc2.NewConn(p.life, s, nil, jsonrpc2.OnRecv(s.deliver), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	p.wg.Go(func() {
		<-p.Done()
		p.end()
		<-s.ended
	})
}

// stream is the jsonrpc2.ObjectStream. It shows jsonrpc2 the id of each reply.
type stream[M any] struct {
	peer    *Peer
	receive func(*M, []byte) *Reply
	message M
	reply   *Reply // the one that was shown last
	ended   chan struct{}
}

// WriteObject leaves a call to [Peer.Start], which has its framing.
func (*stream[M]) WriteObject(any) error { return nil }

// Close leaves the pipes to [Peer.Close], as their owner may still need them.
func (*stream[M]) Close() error { return nil }

func (s *stream[M]) ReadObject(v any) error {
	for {
		line, err := jsonl.Read(s.peer.Conn, &s.message)
		if err != nil {
			close(s.ended)
			return err
		}
		if s.reply = s.receive(&s.message, line); s.reply == nil {
			continue
		}
		if id, err := strconv.ParseInt(s.reply.ID, 10, 64); err == nil {
			return json.Unmarshal(fmt.Appendf(nil, `{"id":%d,"result":null}`, id), v)
		}
	}
}

// deliver runs when jsonrpc2 has looked up a reply's call, before it wakes the caller.
func (s *stream[M]) deliver(call *jsonrpc2.Request, _ *jsonrpc2.Response) {
	if call == nil {
		return
	}
	pending := call.ExtraFields[0].Value.(*Pending)
	pending.reply = s.reply
	if pending.onReply != nil {
		pending.onReply(s.reply.Result, s.reply.Err)
	}
}

// A Pending is a call that has been sent. Call Wait or Forget, or it is kept until
// its reply comes.
type Pending struct {
	peer    *Peer
	waiter  jsonrpc2.Waiter
	onReply func(json.RawMessage, error)
	reply   *Reply
	// ID is the call's id, a decimal number.
	ID string
	// Err is why the call could not be sent.
	Err error
}

// Start sends the call that frame makes for a new id, a decimal number. If onReply
// is not nil, it runs on the read loop when the reply arrives: before any later
// message is handled, and before Wait returns.
func (p *Peer) Start(frame func(id string) any, onReply func(result json.RawMessage, err error)) *Pending {
	call, id := &Pending{peer: p, onReply: onReply}, p.lastID.Add(1)
	waiter, err := p.calls.DispatchCall(p.life, "", nil, jsonrpc2.PickID(jsonrpc2.ID{Num: id}), jsonrpc2.ExtraField("pending", call))
	if err != nil {
		call.Err = p.Fail(jsonl.ErrClosed)
		return call
	}
	call.waiter, call.ID = waiter, strconv.FormatUint(id, 10)
	if err := p.Send(frame(call.ID)); err != nil {
		call.Forget()
		call.Err = err
	}
	return call
}

// Wait waits for the reply, once, and decodes it into result unless that is nil.
// An error is the reply's, the context's, or the reason that the connection ended.
// If ctx ends first, the reply is dropped when it comes.
func (c *Pending) Wait(ctx context.Context, result any) error {
	if c.Err != nil {
		return c.Err
	}
	switch err := c.waiter.Wait(ctx, nil); {
	case errors.Is(err, jsonrpc2.ErrClosed):
		return c.peer.Fail(jsonl.ErrClosed)
	case err != nil:
		return err
	case c.reply.Err != nil || result == nil || len(c.reply.Result) == 0:
		return c.reply.Err
	}
	return jsonl.Unmarshal(c.reply.Result, result)
}

// Forget drops the reply when it comes. It does nothing to a nil call.
func (c *Pending) Forget() {
	if c != nil && c.Err == nil {
		ended, end := context.WithCancel(context.Background())
		end()
		_ = c.waiter.Wait(ended, nil)
	}
}

// A Responder works out the reply to a request, on a goroutine of its own. Its
// context ends when the agent withdraws the request or the connection ends.
type Responder func(ctx context.Context) (result any, err error)

// Followed is a responder's result with something to do once it has been sent.
type Followed struct {
	Result any
	Then   func()
}

// Serve answers the agent's request with an id, by the message that frame makes of
// the result or of an error. If that is nil, nothing is sent. It is for the read loop.
func (p *Peer) Serve(id string, respond Responder, frame func(result any, err error) any) {
	send := func(result any, err error) {
		if followed, ok := result.(Followed); ok {
			result = followed.Result
			defer followed.Then()
		}
		if message := frame(result, err); message != nil {
			if err := p.Send(message); err != nil {
				_ = p.Send(frame(nil, err)) // the result cannot be encoded, or the agent has gone
			}
		}
	}
	if !p.room.TryAcquire(1) {
		send(nil, fmt.Errorf("more than %d requests are waiting", maxServing))
		return
	}
	ctx, withdraw := context.WithCancel(p.life)
	p.serving.Store(id, &withdraw)
	p.wg.Go(func() {
		defer p.room.Release(1)
		defer p.serving.CompareAndDelete(id, &withdraw)
		defer withdraw()
		send(respond(ctx))
	})
}

// Withdraw ends the context of the request with an id, if it is being served.
func (p *Peer) Withdraw(id string) {
	if withdraw, ok := p.serving.Load(id); ok {
		(*withdraw.(*context.CancelFunc))()
	}
}

// Drain withdraws every request, and waits until their replies have been written or
// ctx ends. Only Close may follow it.
func (p *Peer) Drain(ctx context.Context) {
	p.end()
	_ = p.room.Acquire(ctx, maxServing)
	p.AwaitUnsent(ctx, 0)
}

// Close closes the pipes and waits for the read loop and the responders, neither
// of which may call it.
func (p *Peer) Close() error {
	err := p.Conn.Close()
	p.wg.Wait()
	return err
}
