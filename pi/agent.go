package pi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// agent is a connected pi.
type agent struct {
	piagent.Control
	host    *agentrunner.Host
	client  *Client
	session agentrunner.Session

	background *piagent.Run // only for the goroutine that reads

	// These get the events, where they are not nil.
	prompt atomic.Pointer[prompt]
	own    atomic.Pointer[ownTurn]
	// watchers are the goroutines that interrupt the agent's own turns.
	watchers sync.WaitGroup
}

type state struct {
	SessionID   string        `json:"sessionId"`
	Model       piagent.Model `json:"model"`
	IsStreaming bool          `json:"isStreaming"`
}

func connect(ctx context.Context, h *agentrunner.Host, process *piagent.Process, conn io.ReadWriteCloser) (agentrunner.Agent, error) {
	a := &agent{host: h, client: &Client{conn: rpc.NewPeer(conn, h.Options.Logger)}}
	a.Control = piagent.Control{Process: process, Send: func(ctx context.Context, kind, message string, data any) error {
		return a.call(ctx, Command{Type: kind, Message: message}, data)
	}}
	a.background = a.Process.NewRun(h.Background)
	a.client.listen(a.handle)
	if err := a.greet(ctx); err != nil {
		_ = a.Close()
		return nil, err
	}
	return a, nil
}

func (a *agent) greet(ctx context.Context) error {
	var s state
	if err := a.call(ctx, Command{Type: "get_state"}, &s); err != nil {
		return err
	}
	version, err := a.Process.Verify()
	switch o := &a.host.Options; {
	case err != nil:
		return err
	case s.SessionID == "":
		return agentrunner.Errorf(agentrunner.ErrProtocol, "pi did not name its session")
	case o.SessionID != "" && !o.Fork && s.SessionID != o.SessionID:
		return piagent.NoSession(o.SessionID)
	}
	a.session = agentrunner.Session{ID: s.SessionID, Model: s.Model.FullID(), AgentVersion: version}
	return nil
}

// call is [Client.Call] with pi's refusal as a typed error.
func (a *agent) call(ctx context.Context, cmd Command, result any) error {
	return explain(a.client.Call(ctx, cmd, result))
}

func explain(err error) error {
	if refusal, ok := errors.AsType[*CommandError](err); ok {
		return piagent.Failure(refusal.Message)
	}
	return err
}

func refused(err error) bool {
	_, ok := errors.AsType[*CommandError](err)
	return ok
}

// handle passes an event to the run that it belongs to.
func (a *agent) handle(l *piagent.Line, _ []byte) {
	settled := l.Type == "agent_settled"
	p, own := a.prompt.Load(), a.own.Load()
	if own == nil && p != nil && p.claims(l.Type) {
		a.pass(l, p.run)
		if settled {
			p.settle()
		}
		return
	}
	// A prompt that pi then refused may have taken the start of the run.
	if own == nil && (l.Type == "agent_start" || l.Type == "turn_start") {
		own = a.beginOwnTurn()
	}
	if own != nil {
		a.pass(l, own.run)
		if settled {
			a.endOwnTurn(own)
		}
		return
	}
	a.pass(l, a.background)
	if settled {
		a.background = a.Process.NewRun(a.host.Background)
	}
}

func (a *agent) pass(l *piagent.Line, run *piagent.Run) {
	if l.IsDialog() {
		a.answer(l.ID, l.Method, run.Dialog(l))
	} else {
		run.Translate(l)
	}
}

// answer replies to a dialog. A lost connection shows elsewhere.
func (a *agent) answer(id, method string, decide piagent.Answerer) {
	if decide == nil {
		_ = a.client.Respond(id, Response{})
		return
	}
	a.client.conn.Serve(id, func(ctx context.Context) (any, error) { return decide(ctx), nil }, func(result any, _ error) any {
		switch value, _ := result.(string); {
		case value == "":
			return Response{}.line(id)
		case method == "confirm":
			return Response{Confirmed: new(true)}.line(id)
		default:
			return Response{Value: &value}.line(id)
		}
	})
}

// Open sets the model and the effort. The flags have chosen the conversation.
func (a *agent) Open(ctx context.Context) (agentrunner.Session, error) {
	err := a.Configure(ctx, a.host.Options.Model, a.host.Options.Effort)
	return a.session, err
}

// Call sends a command: the method is its type, and params are its other fields.
func (a *agent) Call(ctx context.Context, method string, params json.RawMessage) (data json.RawMessage, err error) {
	var fields map[string]json.RawMessage
	if params != nil && json.Unmarshal(params, &fields) != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the parameters of pi's command %s must be a JSON object", method)
	}
	err = a.client.Call(ctx, Command{Type: method, Extra: fields}, &data)
	if refusal, ok := errors.AsType[*CommandError](err); ok {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "pi refused %s: %s", method, refusal.Message)
	}
	return data, err
}

// Close waits for the reader and for the open decisions.
func (a *agent) Close() error {
	defer a.watchers.Wait()
	return a.client.Close()
}
