package pi

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// agent is a connected pi.
type agent struct {
	host    *agentrunner.Host
	client  *Client
	process *piagent.Process
	session agentrunner.Session

	background *piagent.Run // only for the goroutine that reads

	mu     sync.Mutex // guards prompt
	prompt *prompt    // the one that gets the events, if any
}

type state struct {
	SessionID   string        `json:"sessionId"`
	Model       piagent.Model `json:"model"`
	IsStreaming bool          `json:"isStreaming"`
}

func connect(ctx context.Context, h *agentrunner.Host, process *piagent.Process, conn io.ReadWriteCloser) (agentrunner.Agent, error) {
	a := &agent{host: h, client: &Client{conn: rpc.NewPeer(conn, h.Options.Logger)}, process: process}
	a.background = a.process.NewRun(h.Background)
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
	version, err := a.process.Verify()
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
	a.mu.Lock()
	p := a.prompt
	a.mu.Unlock()
	run := a.background
	if p != nil && p.claims(l.Type) {
		run = p.run
	}

	if l.IsDialog() {
		a.answer(l.ID, l.Method, run.Dialog(l))
		return
	}
	run.Translate(l)
	if l.Type != "agent_settled" {
		return
	}
	if run == a.background {
		a.background = a.process.NewRun(a.host.Background)
	} else {
		p.over = true
		close(p.settled)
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

// Sessions lists the folder's conversations. pi has no command for that, but
// the extension has.
func (a *agent) Sessions(ctx context.Context, _ *agentrunner.Host) ([]agentrunner.SessionInfo, error) {
	if err := a.call(ctx, Command{Type: "prompt", Message: piagent.SessionsCommand}, nil); err != nil {
		return nil, err
	}
	sessions, ok := a.process.Sessions()
	if !ok {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "pi could not list its sessions")
	}
	return sessions, nil
}

// History replays the conversation that pi was started with.
func (a *agent) History(ctx context.Context, h *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	complete := a.process.ReplayTo(piagent.NewReplayer(h.Options.Dir, emit))
	if err := a.call(ctx, Command{Type: "prompt", Message: piagent.HistoryCommand}, nil); err != nil {
		return err
	}
	if !complete() {
		return agentrunner.Errorf(agentrunner.ErrProvider, "pi could not read the conversation")
	}
	return nil
}

// Close waits for the reader and for the open decisions.
func (a *agent) Close() error { return a.client.Close() }
