package codex

import (
	"context"

	"github.com/agentrunner/agentrunner"
)

// beginOwnTurnLocked follows a turn that no prompt has started, as for a goal.
func (f *feed) beginOwnTurnLocked(turnID string) {
	t, end := f.host.BeginTurn()
	r := newRun(t)
	r.confirmed = true
	// Only a prompt brings the settings down from full access.
	r.yields = f.unbound && f.level != agentrunner.AccessFull
	if earlier := f.own; earlier != nil { // which has just been ended, and leaves its subagents to r
		for _, th := range f.threads {
			if th.run == earlier {
				th.run = r
			}
		}
		f.settleLocked(earlier)
	}
	f.own, f.main.turn, f.main.run = r, turnID, r
	r.wake()
	f.supervise(r, end)
}

// superviseOwnTurn does for r what Prompt does for the host's turn.
func (a *agent) superviseOwnTurn(r *run, end func(agentrunner.Outcome, error)) {
	a.ownTurns.Go(func() {
		defer a.feed.release(r)
		end(a.await(context.Background(), r))
	})
}

// withoutOwnTurn stops Codex's own turn, if it has one, and then calls locked under
// the feed's lock. A prompt would join that turn, and run with its settings.
func (a *agent) withoutOwnTurn(ctx context.Context, locked func()) error {
	f := a.feed
	for {
		f.mu.Lock()
		own := f.own
		if own == nil {
			defer f.mu.Unlock()
			locked()
			return nil
		}
		own.yields = true
		own.wake()
		f.mu.Unlock()
		select {
		case <-own.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
