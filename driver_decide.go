package agentrunner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
)

// The agent and its model see these, so they leave out the handler's own error.
var (
	errWithdrawn = errors.New("the request was withdrawn")
	errHandler   = errors.New("the host failed to answer")
)

// Permit decides a tool call by the host's access level, asking the host where
// that calls for it, and reports the decision as an event. Fields that req
// lacks are taken from the tool_start with the same ID. The adapter ends ctx if
// the agent withdraws the request. Permit denies as soon as ctx ends or the turn
// is interrupted.
//
// Permit trusts req. A read, a search and an edit must list all their Paths, and
// a task is always allowed, so its own tools must come here too. An allowed call
// is allowed once; Permit itself does the remembering.
func (t *Turn) Permit(ctx context.Context, req PermissionRequest) Decision {
	t = t.decider()
	if t.conversation.info.Remote {
		return t.permitFar(ctx, req)
	}
	req = t.sink.describe(req)
	var d Decision
	switch outcome, reason := t.conversation.permissions.judge(req); {
	case t.Stopped():
		d.Reason = "the turn was stopped"
	case outcome == outcomeAllow:
		return Decision{Allow: true}
	case outcome == outcomeAsk:
		d = t.askHost(ctx, req)
	default:
		d = Decision{Allow: outcome == outcomeRemembered, Reason: reason}
	}
	verdict := req.start() // so that it can start a call that the agent never announced
	verdict.Type, verdict.Allowed, verdict.Text = EventPermission, &d.Allow, d.Reason
	t.sink.record(verdict)
	return Decision{Allow: d.Allow, Reason: d.Reason}
}

func (t *Turn) askHost(ctx context.Context, req PermissionRequest) Decision {
	permissions := t.conversation.permissions
	t.sink.record(req.start())
	d, err := consult(ctx, t, permissions.ask, permissions.forHost(req))
	if err != nil {
		return Decision{Reason: err.Error()}
	}
	if !d.Allow {
		return Decision{Reason: cmp.Or(d.Reason, "denied by the user")}
	}
	// The level may have been lowered while the host decided.
	if outcome, reason := permissions.judge(req); outcome == outcomeDeny {
		return Decision{Reason: reason}
	}
	if d.Remember {
		permissions.remember(permissions.keyOf(req))
	}
	return d
}

// Allows reports whether the access level lets a call run with no decision. It
// asks nobody and reports nothing.
func (t *Turn) Allows(req PermissionRequest) bool {
	outcome, _ := t.conversation.permissions.judge(t.sink.describe(req))
	return outcome == outcomeAllow
}

// Ask puts a question to the host. The adapter ends ctx if the agent withdraws
// it. Ask declines at once if the host has no handler, and as soon as ctx ends
// or the turn is interrupted. A declined answer always has a Reason.
func (t *Turn) Ask(ctx context.Context, req QuestionRequest) Answer {
	t = t.decider()
	handler := t.conversation.opts.OnQuestion
	if handler == nil {
		return Answer{Reason: "there is nobody to ask"}
	}
	answer, err := consult(ctx, t, handler, req)
	if err != nil {
		return Answer{Reason: err.Error()}
	}
	answer.Accept = answer.Accept || len(answer.Values) > 0
	if !answer.Accept && answer.Reason == "" {
		answer.Reason = "declined by the user"
	}
	return answer
}

// decider returns the turn that takes t's requests: the background, if t has
// ended by itself. A turn that was stopped goes on refusing them.
func (t *Turn) decider() *Turn {
	if errors.Is(context.Cause(t.ctx), errFinished) {
		return t.conversation.background.Turn
	}
	return t
}

// consult calls one of the host's handlers and waits for it, but no longer than
// the request and the turn last. The idle timeout pauses meanwhile.
func consult[Request, Reply any](ctx context.Context, t *Turn, handler func(context.Context, Request) (Reply, error), req Request) (Reply, error) {
	var none Reply
	withdrawn := func() bool { return ctx.Err() != nil || t.Stopped() }
	if withdrawn() {
		return none, errWithdrawn
	}
	t.deciding.Add(1)
	defer t.deciding.Add(-1)

	// The handler may run a turn of its own, which must not see this one's cause.
	wanted, cancel := context.WithCancel(context.WithoutCancel(t.ctx))
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	defer context.AfterFunc(ctx, cancel)()

	logger := t.conversation.opts.Logger
	replies := make(chan Reply, 1)
	go func() {
		defer close(replies)
		defer recoverAndLog(logger)
		if reply, err := handler(wanted, req); err == nil {
			replies <- reply
		} else if wanted.Err() == nil {
			logger.Warn("a handler of the host failed", "error", err)
		}
	}()
	select {
	case <-wanted.Done():
	case reply, ok := <-replies:
		if withdrawn() {
			break
		}
		if !ok {
			return none, errHandler
		}
		return reply, nil
	}
	return none, errWithdrawn
}

// recoverAndLog is deferred around a call of the host's code on one of our
// goroutines, where the host itself could not recover.
func recoverAndLog(logger *slog.Logger) {
	if p := recover(); p != nil {
		logger.Error("a handler of the host panicked", "panic", p)
	}
}
