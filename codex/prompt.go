package codex

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// A run is a turn of the main thread, and those of its subagents. A prompt starts
// it, or Codex does by itself. The feed's lock guards what changes.
type run struct {
	turn *agentrunner.Turn
	// changed is signalled when anything here or in a thread may have changed.
	changed chan struct{}
	// released closes when the run is over, and the feed has let go of it.
	released chan struct{}
	// unnamed means that the reply to the prompt does not name its turn.
	unnamed bool

	confirmed    bool  // the reply to the prompt has named its turn
	ended        *Turn // how that turn ended
	settled      bool  // the subagents have ended too, and all events are out
	lastError    *TurnError
	fatal        error // ends the run, whatever Codex is doing
	mayHoldGrant bool  // Codex has asked for permissions that last to the end of a turn
	yields       bool  // it is Codex's own, and must stop

	meter  adapter.Meter
	steers map[string]*agentrunner.Steer // by the id of their message, until it is echoed
	echoed []*agentrunner.Steer
}

func newRun(t *agentrunner.Turn) *run {
	return &run{turn: t, changed: make(chan struct{}, 1), released: make(chan struct{}), steers: map[string]*agentrunner.Steer{}}
}

// wake has the run's goroutine look at it again.
func (r *run) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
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
	r.ended = &Turn{ID: turn.ID, Status: turn.Status, Error: cmp.Or(turn.Error, r.lastError)}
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
	r.wake()
}

// confirmLocked takes the reply to r's prompt.
func (f *feed) confirmLocked(r *run, turnID string, err *RPCError) {
	th := f.main
	switch {
	case f.run != r:
		return
	case err != nil:
		r.ended, r.fatal, th.run = &Turn{}, callError(err), nil
	case r.unnamed:
		return
	case turnID == "" && th.run != r:
		r.ended, r.fatal = &Turn{}, agentrunner.Errorf(agentrunner.ErrProtocol, "codex started a turn without an id")
	case turnID != "" && turnID != th.turn:
		th.turn, th.run, th.active, r.ended = turnID, r, false, nil
	default:
		th.run = r
	}
	r.confirmed = true
}

func (a *agent) Prompt(ctx context.Context, t *agentrunner.Turn, p agentrunner.Prompt) (none agentrunner.Outcome, err error) {
	f, r := a.feed, newRun(t)
	if err := a.followLevel(ctx); err != nil {
		return none, callError(err)
	}
	method, params, err := a.requestFor(ctx, p)
	if err != nil {
		return none, callError(err)
	}
	r.unnamed = method == compactMethod
	err = a.withoutOwnTurn(ctx, func() {
		if !t.Stopped() {
			f.run, f.main.model = r, a.model
		}
	})
	defer f.release(r)
	if err != nil || t.Stopped() {
		return none, err
	}

	reply := a.client.conn.Start(method, params, func(result json.RawMessage, err *RPCError) {
		f.update(func() { f.confirmLocked(r, jsonl.Decode[turnReply](result).Turn.ID, err) })
	})
	defer reply.Forget()
	outcome, err := a.await(ctx, r)
	f.mu.Lock()
	completed := err == nil && r.ended.Status == "completed"
	turnID := cmp.Or(r.ended, &Turn{}).ID
	f.mu.Unlock()
	// On a shared process the skills are stored however their turn ends.
	storedSkills := !r.unnamed && (completed || a.host.Seat() != nil)
	if storedSkills {
		a.skillsTurn = cmp.Or(a.skillsTurn, turnID)
	}
	if completed && !r.unnamed {
		a.unstored = false
		_ = a.dropHostSkills(ctx) // the turn has succeeded, whatever becomes of the process
	}
	return outcome, err
}

// requestFor returns the request that starts p's turn.
func (a *agent) requestFor(ctx context.Context, p agentrunner.Prompt) (method string, params any, err error) {
	var skills []Input
	switch name, isBare := commandIn(p); name {
	case "":
	case compactCommand:
		return compactMethod, threadRef{a.next.ThreadID}, a.prepareCompaction(ctx, isBare)
	default:
		if skills, err = a.skillFor(ctx, name); err != nil {
			return "", nil, err
		}
	}
	if err := a.injectHostSkills(ctx); err != nil {
		return "", nil, err
	}
	turn := a.next
	turn.ClientUserMessageID, turn.Input = a.stamp+rand.Text(), textBlocks(p.Text, a.skillNames)
	for _, image := range p.Images {
		turn.Input = append(turn.Input, Input{Type: "image", URL: dataURL(image.MediaType, image.Data)})
	}
	turn.Input = slices.Concat(turn.Input, skills, a.unsentSkills)
	if a.hasPlanned = a.hasPlanned || p.Plan; a.hasPlanned {
		turn.Mode = CollaborationMode{Mode: "default", Settings: ModeSettings{Model: a.model, Effort: a.effort}}
	}
	if p.Plan {
		turn.Mode.Mode = "plan"
	}
	return "turn/start", turn, nil
}

// await returns how r has ended.
func (a *agent) await(ctx context.Context, r *run) (agentrunner.Outcome, error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := a.relayHost(ctx, r, &calls); err != nil {
		return agentrunner.Outcome{}, err
	}
	a.feed.mu.Lock()
	defer a.feed.mu.Unlock()
	return r.outcomeLocked()
}

// release leaves what r's threads still say to the background.
func (f *feed) release(r *run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.run == r {
		f.run = nil
	}
	if f.own == r {
		f.own = nil
	}
	for _, th := range f.threads {
		if th.run == r {
			th.run = nil
		}
	}
	close(r.released)
}

// currentRunLocked returns the run that new work belongs to, or nil.
func (f *feed) currentRunLocked() *run { return cmp.Or(f.own, f.run) }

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
		broken := r.fatal != nil || r.yields || r.confirmed && r.ended != nil && r.ended.Status != "completed"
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
