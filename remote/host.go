package remote

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/sent"
	"github.com/agentrunner/agentrunner/internal/serve"
)

// The files named host are the host's end of a connection. This one has the
// handshake, and the way of each message.

const (
	installAdvice = "go install github.com/agentrunner/agentrunner/cmd/agentrunner@latest"
	// maxParams leaves room in a line for the rest of the message.
	maxParams = jsonl.MaxLine - 1024
)

// An agent is one connection to a far side, which holds at most one conversation.
type agent struct {
	provider Provider
	host     *agentrunner.Host
	servers  *hostServers
	conn     *rpc.Conn
	ready    chan struct{} // closes when conn is set
	watching sync.WaitGroup

	skills []agentrunner.Skill // those that have been sent; only Open uses this

	attachments *sent.Attachments // the runner's; set before Open
	hasEarlier  bool              // those of earlier connections have been sent; only Prompt uses this

	opened  atomic.Pointer[openResult] // nil until Open has succeeded
	greeted atomic.Bool
	silent  atomic.Bool                                        // the connection was ended for that
	asleep  atomic.Bool                                        // see farState
	turn    atomic.Pointer[agentrunner.Turn]                   // the host's latest
	history atomic.Pointer[func(agentrunner.CodingAgentEvent)] // takes the events of a history
	uploads atomic.Int64                                       // how many skills and attachments have been sent

	// Only the read loop uses these.
	working bool
	own     *ownTurn
}

func newAgent(p Provider, h *agentrunner.Host) *agent {
	return &agent{provider: p, host: h, servers: newHostServers(h.Options.MCPServers), ready: make(chan struct{})}
}

// connect shakes hands, and from then on watches for silence.
func (a *agent) connect(ctx context.Context, pipes io.ReadWriteCloser) error {
	watched := &watchedReader{in: pipes}
	a.conn = rpc.NewConn(struct {
		io.Reader
		io.WriteCloser
	}{watched, pipes}, a.host.Options.Logger, rpc.Handler[notification]{
		Request: a.request, Notify: a.notified, Withdrawal: serve.MethodWithdraw,
	})
	close(a.ready)
	if err := a.greet(ctx); err != nil {
		_ = a.Close()
		return err
	}
	a.greeted.Store(true)
	a.watching.Go(func() {
		if watched.fallsSilent(a.conn.Done(), func() { _ = a.conn.Notify(methodPing, nothing{}) }) {
			a.silent.Store(true)
			_ = a.conn.Close()
		}
	})
	return nil
}

func (a *agent) greet(ctx context.Context) error {
	var reply handshake
	if err := a.call(ctx, serve.MethodInitialize, newHandshake(), &reply); err != nil {
		return err
	}
	switch {
	case reply.Meta.Version < wireVersion:
		return errTooOld()
	case reply.Meta.Version > wireVersion:
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "agentrunner on the far side is too new for this program: use the same release on both sides")
	}
	return nil
}

func newHandshake() handshake {
	h := handshake{ProtocolVersion: serve.ProtocolVersion}
	h.Meta.Version = wireVersion
	return h
}

func errTooOld() *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrNotInstalled,
		"agentrunner on the far side is too old, or the command leads to another program; install it there with: %s", installAdvice)
}

var (
	// notFound matches what shells and container runtimes say of a missing agentrunner.
	notFound = regexp.MustCompile(`(?i)agentrunner(?:\.exe)?\W*(?:command |executable file )?(?:not found|no such file|is not recognized)` +
		`|(?:not found|unknown command|no such file or directory): \S*agentrunner\b`)
	lacksServe = regexp.MustCompile(`"serve\\?" is not a command`)
)

// explain recognizes a far side that cannot serve by what it said as it ended.
func (a *agent) explain(stderr string) *agentrunner.Error {
	switch {
	case a.greeted.Load():
	case lacksServe.MatchString(stderr):
		return errTooOld()
	case notFound.MatchString(stderr):
		return agentrunner.Errorf(agentrunner.ErrNotInstalled,
			"agentrunner was not found on the far side; give its whole path, or install it there with: %s", installAdvice)
	}
	return nil
}

// Close waits for the connection's goroutines.
func (a *agent) Close() error {
	err := a.conn.Close()
	a.watching.Wait()
	a.servers.close()
	return err
}

// call sends a request and waits for the reply.
func (a *agent) call(ctx context.Context, method string, params, result any) error {
	encoded, err := encode(params)
	if err != nil {
		return err
	}
	return a.failure(a.conn.CallOrWithdraw(ctx, method, encoded, result))
}

// encode refuses what the far side could not read, and so would never answer.
func encode(params any) (json.RawMessage, error) {
	encoded, err := jsonl.Marshal(params)
	switch {
	case err != nil:
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot send the request: %w", err)
	case len(encoded) > maxParams:
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot send a request of more than %d MiB to the far side", jsonl.MaxLine>>20)
	}
	return encoded, nil
}

// failure turns the error of a call into the far side's own. That of a lost connection stays untyped.
func (a *agent) failure(err error) error {
	reply, isReply := errors.AsType[*rpc.Error](err)
	switch {
	case err != nil && a.silent.Load():
		return errSilent("the far side")
	case !isReply:
		return err
	case reply.Code == rpc.CodeMethodNotFound:
		return errTooOld()
	}
	if far := jsonl.Decode[agentrunner.Error](reply.Data); reply.Code == codeFailure && far.Kind != "" {
		return &far
	}
	return agentrunner.Errorf(agentrunner.ErrProvider, "the far side failed: %s", reply.Message)
}

// notified runs on the read loop, which it pauses while a consumer is far behind.
func (a *agent) notified(method string, n *notification, _ []byte) {
	switch {
	case method == methodState:
		a.setState(n.State)
	case method == methodUnreferred && a.turn.Load() != nil:
		a.attachments.Forget(n.Unreferred)
	case method != methodEvent:
	case n.Origin == fromBackground:
		a.emitInBackground(n.Event)
	case n.Origin == fromHistory:
		if emit := a.history.Load(); emit != nil {
			(*emit)(n.Event)
		}
	default:
		a.turnFor(n.Origin).Emit(n.Event)
	}
}

func (a *agent) setState(s farState) {
	a.host.Background.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventSession, SessionID: s.SessionID})
	a.asleep.Store(s.Asleep)
	if s.Ending {
		a.host.Restart()
	}
	if s.Working != a.working {
		a.working = s.Working
		a.host.SetWorking(s.Working)
	}
}

// Asleep reports whether the far side was last known to have no process.
func (a *agent) Asleep() bool { return a.asleep.Load() }

// turnFor returns where to report what comes from an origin.
func (a *agent) turnFor(from origin) *agentrunner.Turn {
	if t := a.turn.Load(); t != nil && from == fromTurn {
		return t
	}
	return a.host.Background
}

// request returns what answers the far side. It runs on the read loop.
func (a *agent) request(req rpc.Request) rpc.Responder {
	<-a.ready
	switch req.Method {
	case methodPermit:
		return consult(a, req.Params, (*agentrunner.Turn).Permit)
	case methodAsk:
		return consult(a, req.Params, (*agentrunner.Turn).Ask)
	case methodHTTP:
		return func(ctx context.Context) (any, error) {
			return nothing{}, a.servers.forward(ctx, jsonl.Decode[httpRequest](req.Params), func(part httpPart) error {
				return a.call(ctx, methodHTTPPart, part, nil)
			})
		}
	}
	return nil
}

// consult returns what puts a request to one of the host's handlers.
func consult[Request, Reply any](a *agent, raw json.RawMessage, handler func(*agentrunner.Turn, context.Context, Request) Reply) rpc.Responder {
	params := jsonl.Decode[handlerParams[Request]](raw)
	t := a.turnFor(params.Origin)
	return func(ctx context.Context) (any, error) {
		reply := handler(t, ctx, params.Request)
		if params.Origin == fromTurn && t.Stopped() {
			// A refusal that came ahead of the stop would let the agent go on.
			<-ctx.Done()
		}
		return reply, nil
	}
}
