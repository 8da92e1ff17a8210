package agentrunner

import (
	"context"
	"errors"
	"log/slog"
)

// The agent and its model see these, so they leave out the handler's own error.
var (
	errWithdrawn = errors.New("the request was withdrawn")
	errHandler   = errors.New("the host failed to answer")
)

// consult calls one of the host's handlers and waits for it, but no longer than
// the request and the turn last. The idle timeout pauses meanwhile.
func consult[Request, Reply any](ctx context.Context, t *Turn, handler func(context.Context, Request) (Reply, error), req Request) (Reply, error) {
	var none Reply
	if ctx.Err() != nil || t.ctx.Err() != nil {
		return none, errWithdrawn
	}
	t.deciding.Add(1)
	defer t.deciding.Add(-1)

	// The handler may run a turn of its own, which must not see this one's cause.
	wanted, cancel := context.WithCancel(context.WithoutCancel(t.ctx))
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	defer context.AfterFunc(ctx, cancel)()

	logger := t.runner.opts.Logger
	replies := make(chan Reply, 1)
	go func() {
		defer close(replies)
		defer survive(logger)
		if reply, err := handler(wanted, req); err == nil {
			replies <- reply
		} else if wanted.Err() == nil {
			logger.Warn("a handler of the host failed", "error", err)
		}
	}()
	select {
	case <-wanted.Done():
	case reply, ok := <-replies:
		if ctx.Err() != nil || t.ctx.Err() != nil {
			break
		}
		if !ok {
			return none, errHandler
		}
		return reply, nil
	}
	return none, errWithdrawn
}

// survive is deferred around a call of the host's code on one of our
// goroutines, where the host itself could not recover.
func survive(logger *slog.Logger) {
	if p := recover(); p != nil {
		logger.Error("a handler of the host panicked", "panic", p)
	}
}
