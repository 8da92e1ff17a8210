// Package serve offers agents to a client over the Agent Client Protocol, version 1.
//
// The core holds the connection and its conversations, each on an
// [agentrunner.Runner]. The wording of the messages is left to a [Dialect], which
// the handshake chooses. The files named plain have the one that any client speaks.
package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// The methods of the protocol that the core serves.
const (
	MethodInitialize = "initialize"
	MethodNew        = "session/new"
	MethodLoad       = "session/load"
	MethodResume     = "session/resume"
	MethodPrompt     = "session/prompt"
	MethodCancel     = "session/cancel"
	MethodClose      = "session/close"
	MethodWithdraw   = "$/cancel_request"
)

const (
	// ProtocolVersion is the only version that the server speaks.
	ProtocolVersion = 1
	// lastReplies is how long the client has to read them, once the agents have ended.
	lastReplies = time.Second
)

// A Server is one connection to a client.
type Server struct {
	// Defaults are the options that a conversation starts from. They name the pool.
	Defaults agentrunner.Options

	conn     *rpc.Conn
	ready    chan struct{} // closes when conn is set
	life     context.Context
	greeters []Greeter
	dialect  Dialect // nil before the handshake; only the read loop sets it

	mu            sync.Mutex // guards conversations
	conversations map[string]*Conversation
}

// Serve answers the client on in and out until in ends, which is no error, or until
// ctx or the connection does. Every agent has ended by the time it returns. It
// closes neither stream, so a read or a write that is blocked may outlast it.
//
// The first of the greeters that takes the client's handshake chooses the dialect.
func Serve(ctx context.Context, in io.Reader, out io.Writer, defaults agentrunner.Options, greeters ...Greeter) error {
	if defaults.Pool == nil {
		defaults.Pool = agentrunner.NewPool(agentrunner.PoolOptions{})
		defer func() { _ = defaults.Pool.Close() }()
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{
		Defaults: defaults, ready: make(chan struct{}), life: life, greeters: greeters,
		conversations: map[string]*Conversation{},
	}
	streams := newStreams(in, out)
	s.conn = rpc.NewConn(streams, defaults.Logger, rpc.Handler[sessionParams]{
		Request: s.request, Notify: s.notification, Withdrawal: MethodWithdraw, Strict: true,
	})
	close(s.ready)

	var err error
	select {
	case err = <-streams.inputEnded:
	case <-s.conn.Done():
		err = s.conn.Err()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	end()
	s.closeAll()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastReplies)
	defer cancel()
	s.conn.Drain(grace)
	_ = s.conn.Close()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Trusts reports whether the defaults' TrustProject holds in a client's folder, where ""
// is their own. It was given to one folder, and does not follow the client to another.
func (s *Server) Trusts(dir string) bool {
	return s.Defaults.TrustProject && (dir == "" || project.SameFolder(cmp.Or(s.Defaults.Dir, "."), dir))
}

// request runs on the read loop, so what it does itself is in the order of the wire.
func (s *Server) request(req rpc.Request) rpc.Responder {
	<-s.ready
	switch {
	case req.Method == MethodInitialize:
		return Reply(s.initialize(req.Params))
	case s.dialect == nil:
		return Reply(nil, &rpc.Error{Code: rpc.CodeInvalidRequest, Message: "the first request must be initialize"})
	}
	respond := s.route(req)
	if respond == nil {
		return nil
	}
	return func(ctx context.Context) (any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		result, err := respond(ctx)
		if err != nil {
			return result, s.dialect.Error(err)
		}
		return result, nil
	}
}

func (s *Server) route(req rpc.Request) rpc.Responder {
	switch req.Method {
	case MethodNew, MethodLoad, MethodResume:
		return func(ctx context.Context) (any, error) { return s.open(ctx, req) }
	case MethodPrompt:
		c, err := s.Conversation(req.Params)
		if err != nil {
			return Reply(nil, err)
		}
		return c.prompt(req.Params)
	case MethodClose:
		c, err := s.Conversation(req.Params)
		if err != nil {
			return Reply(nil, err)
		}
		c.cancel()
		return func(context.Context) (any, error) {
			c.close()
			return struct{}{}, nil
		}
	}
	return s.dialect.Request(req)
}

func (s *Server) notification(method string, params *sessionParams, line []byte) {
	<-s.ready
	switch {
	case s.dialect == nil || method == MethodWithdraw:
	case method == MethodCancel:
		if c, err := s.find(params.SessionID); err == nil {
			c.cancel()
		}
	default:
		s.dialect.Notification(method, line)
	}
}

func (s *Server) initialize(params json.RawMessage) (any, error) {
	if s.dialect != nil {
		return nil, &rpc.Error{Code: rpc.CodeInvalidRequest, Message: "the connection is already initialized"}
	}
	for _, greet := range s.greeters {
		dialect, reply, err := greet(s, params)
		if err != nil {
			return nil, err
		}
		if dialect != nil {
			s.dialect = dialect
			return reply, nil
		}
	}
	return nil, &rpc.Error{Code: rpc.CodeInvalidParams, Message: "the server has no dialect for this client"}
}
