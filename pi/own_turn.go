package pi

import (
	"context"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
)

// An ownTurn is a run that an extension has started outside any prompt.
type ownTurn struct {
	run *piagent.Run
	end func(agentrunner.Outcome, error)
	// settled closes at the end of the run, and released once no abort can follow.
	settled, released chan struct{}
}

func (a *agent) beginOwnTurn() *ownTurn {
	t, end := a.host.BeginTurn()
	own := &ownTurn{run: a.Process.NewRun(t), end: end, settled: make(chan struct{}), released: make(chan struct{})}
	a.own.Store(own)
	a.watchers.Go(func() {
		defer close(own.released)
		select {
		case <-t.Interrupted():
			_ = a.sendAbort() // a lost connection shows elsewhere
		case <-own.settled:
		case <-a.client.Done():
		}
	})
	return own
}

// endOwnTurn leaves the watcher no time to abort the next run.
func (a *agent) endOwnTurn(own *ownTurn) {
	close(own.settled)
	<-own.released
	own.end(own.run.Outcome())
	a.own.Store(nil)
}

// awaitOwnTurn holds a prompt back, which pi would refuse during a run.
func (a *agent) awaitOwnTurn(ctx context.Context, t *agentrunner.Turn) error {
	own := a.own.Load()
	if own == nil {
		return nil
	}
	select {
	case <-own.settled:
		<-own.released
	case <-t.Interrupted():
	case <-a.client.Done():
		return a.client.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
