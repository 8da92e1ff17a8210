package codex

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
)

// A run is one prompt: a turn of the main thread, and those of its subagents.
// The feed's lock guards what changes.
type run struct {
	turn *agentrunner.Turn
	// changed is signalled when anything here or in a thread may have changed.
	changed chan struct{}

	confirmed bool  // the reply to the prompt has named its turn
	ended     *Turn // how that turn ended
	settled   bool  // the subagents have ended too, and all events are out
	lastError *TurnError
	fatal     error // ends the run, whatever Codex is doing

	usage  agentrunner.Usage
	steers map[string]*agentrunner.Steer // by the id of their message, until it is echoed
	echoed []*agentrunner.Steer
}

// noteSteerLocked follows the steers through the main thread's items. Codex also
// echoes one that it only stores because the turn is over, so a steer is
// delivered when the model has answered since.
func (r *run) noteSteerLocked(it *Item) {
	if it.Type != "userMessage" {
		r.deliverLocked()
	} else if s := r.steers[it.ClientID]; s != nil {
		delete(r.steers, it.ClientID)
		r.echoed = append(r.echoed, s)
	}
}

func (r *run) deliverLocked() {
	for _, s := range r.echoed {
		s.Delivered()
	}
	r.echoed = nil
}

func (r *run) endLocked(turn *Turn) {
	r.ended = &Turn{Status: turn.Status, Error: cmp.Or(turn.Error, r.lastError)}
	if turn.Status != "completed" {
		r.deliverLocked() // they are in the history, for the next turn
	}
}

func (r *run) outcomeLocked() (agentrunner.Outcome, error) {
	switch {
	case r.fatal != nil:
		return agentrunner.Outcome{}, r.fatal
	case r.ended.Status == "interrupted":
		return agentrunner.Outcome{StopReason: agentrunner.StopInterrupted}, nil
	case r.ended.Status != "failed":
		return agentrunner.Outcome{}, nil
	}
	reason, err := cmp.Or(r.ended.Error, &TurnError{}).outcome()
	if err != nil {
		return agentrunner.Outcome{}, err
	}
	return agentrunner.Outcome{StopReason: reason}, nil
}

// settleLocked works out whether r is over, and wakes its prompt.
func (f *feed) settleLocked(r *run) {
	r.settled = r.ended != nil
	if r.settled {
		for _, th := range f.threads {
			if th.run == r && th.task != "" {
				r.settled = false
			}
		}
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// confirmLocked takes the reply to r's prompt.
func (f *feed) confirmLocked(r *run, turnID string, err *RPCError) {
	th := f.main
	switch {
	case f.run != r:
		return
	case err != nil:
		r.ended, r.fatal, th.run = &Turn{}, callError(err), nil
	case turnID == "" && th.run != r:
		r.ended, r.fatal = &Turn{}, agentrunner.Errorf(agentrunner.ErrProtocol, "codex started a turn without an id")
	case turnID != "" && turnID != th.turn:
		th.turn, th.run, th.active, r.ended = turnID, r, false, nil
	default:
		th.run = r
	}
	r.confirmed = true
}

func (a *agent) Prompt(ctx context.Context, t *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	f := a.feed
	r := &run{turn: t, changed: make(chan struct{}, 1), steers: map[string]*agentrunner.Steer{}}
	f.mu.Lock()
	f.run = r
	f.mu.Unlock()

	var calls sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		calls.Wait()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.run = nil
		for _, th := range f.threads {
			th.run = nil
		}
	}()

	params := a.next
	params.ClientUserMessageID = a.stamp + rand.Text()
	params.Input = textBlocks(p.Text, a.skillNames)
	for _, image := range p.Images {
		params.Input = append(params.Input, Input{Type: "image", URL: dataURL(image.MediaType, image.Data)})
	}
	params.Input = append(params.Input, a.unsentSkills...)
	reply := a.client.startTurn(params, func(turnID string, err *RPCError) {
		f.update(func() { f.confirmLocked(r, turnID, err) })
	})
	calls.Go(func() { _ = reply.Wait(ctx, nil) })

	if err := a.relayHost(ctx, r, &calls); err != nil {
		return agentrunner.Outcome{}, err
	}
	f.mu.Lock()
	outcome, err := r.outcomeLocked()
	completed := r.fatal == nil && r.ended.Status == "completed"
	f.mu.Unlock()
	if completed {
		_ = a.dropHostSkills(ctx) // the turn has succeeded, whatever becomes of the process
	}
	return outcome, err
}

// relayHost passes on the host's steers and its interrupt until r has settled.
func (a *agent) relayHost(ctx context.Context, r *run, calls *sync.WaitGroup) error {
	f := a.feed
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var steers <-chan *agentrunner.Steer
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-a.client.Done():
			f.mu.Lock()
			defer f.mu.Unlock()
			if !r.settled {
				return a.client.Err()
			}
			return nil
		case <-r.turn.Interrupted():
			return a.stop(ctx, r, calls)
		case s := <-steers:
			a.steer(ctx, r, s, calls)
		case <-r.changed:
		case <-ticker.C: // for a subagent that never starts
			f.mu.Lock()
			f.expireLocked(r)
			f.mu.Unlock()
		}
		f.mu.Lock()
		done := r.confirmed && r.settled
		broken := r.fatal != nil || r.confirmed && r.ended != nil && r.ended.Status != "completed"
		if steers = nil; r.confirmed && r.ended == nil {
			steers = r.turn.Steers()
		}
		f.mu.Unlock()
		switch {
		case r.turn.Stopped(), broken && !done:
			return a.stop(ctx, r, calls)
		case done:
			return nil
		}
	}
}

// expireLocked settles r if it waits for a subagent that should have started by now.
func (f *feed) expireLocked(r *run) {
	for _, th := range f.threads {
		if th.run == r && th.task != "" && !th.active && time.Now().After(th.due) {
			th.task = ""
			f.settleLocked(r)
		}
	}
}

// steer sends s without waiting, so that steers keep their order. If Codex
// refuses it, the turn is over, and the host sends it as the next prompt.
func (a *agent) steer(ctx context.Context, r *run, s *agentrunner.Steer, calls *sync.WaitGroup) {
	f := a.feed
	params := SteerParams{ThreadID: a.next.ThreadID, Input: textBlocks(s.Text, a.skillNames), ClientUserMessageID: a.stamp + rand.Text()}
	f.mu.Lock()
	params.ExpectedTurnID, r.steers[params.ClientUserMessageID] = f.main.turn, s
	f.mu.Unlock()
	reply := a.client.conn.Start("turn/steer", params, nil)
	calls.Go(func() { _ = reply.Wait(ctx, nil) })
}
