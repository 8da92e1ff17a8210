package codex

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// interruptAgain is how long an interrupt gets before it is repeated.
	interruptAgain = 250 * time.Millisecond
	// killWait bounds the wait for commands to die. Codex gives one that
	// ignores SIGTERM two seconds.
	killWait = 3 * time.Second
)

// stop interrupts the turns of r and then ends their commands, which Codex
// would leave running.
func (a *agent) stop(ctx context.Context, r *run, calls *sync.WaitGroup) error {
	f := a.feed
	ticker := time.NewTicker(interruptAgain)
	defer ticker.Stop()
	// Codex refuses to interrupt a turn that it has accepted but not started.
	type attempt struct {
		thread, turn string
		started      bool
	}
	tried := map[attempt]bool{}
	for {
		f.mu.Lock()
		done := r.confirmed && r.settled
		for _, th := range f.threads {
			if th.run != r {
				continue
			}
			th.stopped = th.turn
			try := attempt{th.id, th.turn, th.active}
			if (th.active || th == f.main && r.ended == nil) && !tried[try] {
				tried[try] = true
				calls.Go(func() { _ = a.client.Interrupt(ctx, try.thread, try.turn) })
			}
		}
		f.mu.Unlock()
		if done {
			a.killCommands(ctx, r)
			return a.endUnheard(ctx)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-a.client.Done():
			return a.client.Err()
		case <-r.changed:
		case <-ticker.C:
			clear(tried)
		}
	}
}

// killCommands ends the commands that r started, and waits until they are dead.
func (a *agent) killCommands(ctx context.Context, r *run) {
	f := a.feed
	ctx, cancel := context.WithTimeout(ctx, killWait)
	defer cancel()

	spare := map[string][]string{} // by thread, the commands of earlier turns
	f.mu.Lock()
	for _, th := range f.threads {
		if th.run == r {
			spare[th.id] = th.commandsLocked(false)
		}
	}
	f.mu.Unlock()
	var wg sync.WaitGroup
	for threadID, items := range spare {
		wg.Go(func() {
			if err := a.killExcept(ctx, threadID, items); err != nil {
				a.host.Options.Logger.Warn("codex did not end its commands", "error", err)
			}
		})
	}
	wg.Wait()

	for {
		running := false
		f.mu.Lock()
		for _, th := range f.threads {
			running = running || th.run == r && len(th.commandsLocked(true)) > 0
		}
		f.mu.Unlock()
		if !running {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-a.client.Done():
			return
		case <-r.changed:
		}
	}
}

// commandsLocked returns the ids of the running commands of the latest turn, or else
// those of the turns before it.
func (th *thread) commandsLocked(latest bool) (ids []string) {
	for id, open := range th.items {
		if open.command && (open.turn == th.turn) == latest {
			ids = append(ids, id)
		}
	}
	return ids
}

// killExcept ends a thread's commands but for some, such as a server that an
// earlier turn left running.
func (a *agent) killExcept(ctx context.Context, threadID string, spare []string) error {
	if len(spare) == 0 {
		return a.client.KillCommands(ctx, threadID)
	}
	type terminal struct {
		ItemID    string `json:"itemId"`
		ProcessID string `json:"processId"`
	}
	terminals, err := collect[terminal](ctx, a.client, "thread/backgroundTerminals/list", listParams{ThreadID: threadID})
	for _, t := range terminals {
		if err == nil && !slices.Contains(spare, t.ItemID) {
			err = a.client.Call(ctx, "thread/backgroundTerminals/terminate", struct {
				ThreadID  string `json:"threadId"`
				ProcessID string `json:"processId"`
			}{threadID, t.ProcessID}, nil)
		}
	}
	return err
}
