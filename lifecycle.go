package agentrunner

import (
	"context"
	"time"
)

// A state is what a runner is doing.
//
// Asleep and idle are the states of rest. The goroutine that moves a runner out
// of them owns it: it alone starts or ends the process and changes the state,
// until it puts the runner back to rest.
type state string

const (
	stateAsleep   state = "asleep"   // no process; the next work starts one
	stateStarting state = "starting" // a process is launched, and the conversation opened on it
	stateIdle     state = "idle"     // the conversation is open, and nothing runs
	stateRunning  state = "running"  // the agent works on a turn
	stateServing  state = "serving"  // the agent answers a request between turns
	stateStopping state = "stopping" // the turn or the process is being ended
	stateClosing  state = "closing"
	stateClosed   state = "closed"
)

func (s state) atRest() bool          { return s == stateAsleep || s == stateIdle }
func (s state) atRestOrRunning() bool { return s.atRest() || s == stateRunning }

// setStateLocked is the one place where the state changes. The table of
// transitions is in docs/architecture.md, and a test holds the two together.
func (r *Runner) setStateLocked(next state) {
	if next == r.state {
		return
	}
	r.conversation.opts.Logger.Debug("state", "from", string(r.state), "to", string(next))
	r.state = next
	r.setBackPressureLocked()
	r.scheduleSleepLocked()
	close(r.changed)
	r.changed = make(chan struct{})
}

// setBackPressureLocked lets a consumer that is far behind pause the reading from
// the agent, but only while nothing else waits for what the agent says next.
func (r *Runner) setBackPressureLocked() {
	othersWait := r.guests > 0 || r.conn != nil && r.conn.process.tenancy != nil
	r.conversation.background.out.setBlocking(r.state == stateIdle && !othersWait)
	if t := r.conversation.activeTurn(); t != nil {
		t.out.setBlocking(r.state == stateRunning && !othersWait)
	}
}

func (r *Runner) setState(next state) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setStateLocked(next)
}

// awaitChangeLocked unlocks until the state changes or ctx ends.
func (r *Runner) awaitChangeLocked(ctx context.Context) {
	changed := r.changed
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

// awaitLocked waits for a state that is wanted. The context must end with r.life.
func (r *Runner) awaitLocked(ctx context.Context, wanted func(state) bool) *Error {
	for {
		switch {
		case r.life.Err() != nil:
			return contextError(r.life)
		case ctx.Err() != nil:
			return contextError(ctx)
		case wanted(r.state):
			return nil
		}
		r.awaitChangeLocked(ctx)
	}
}

// acquire waits until the runner is at rest, and puts it in the state next with
// a connection that works. Unless next is idle, the caller then owns the runner
// and must release it.
func (r *Runner) acquire(ctx context.Context, next state) (*connection, *Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.awaitLocked(ctx, state.atRest); err != nil {
		return nil, err
	}
	return r.acquireLocked(ctx, next)
}

// acquireLocked is acquire for a runner at rest. It unlocks while a process starts.
func (r *Runner) acquireLocked(ctx context.Context, next state) (*connection, *Error) {
	if old := r.conn; old == nil || !old.process.usable() || r.mustMoveLocked() {
		r.conn = nil
		r.setStateLocked(stateStarting)
		r.mu.Unlock()
		if old != nil {
			old.close(failGrace)
		}
		if !r.oneTurn { // what an earlier plan had left running is gone
			r.conversation.permissions.setPlanning(false)
		}
		conn, err := r.conversation.open(ctx)
		r.mu.Lock()
		if err != nil {
			r.setStateLocked(stateAsleep)
			return nil, err
		}
		r.conn = conn
		if next == stateIdle {
			r.conversation.turnExpected.touch()
		}
	}
	r.setStateLocked(next)
	return r.conn, nil
}

// releaseLocked puts the runner back to rest.
func (r *Runner) releaseLocked() {
	if r.conn == nil {
		r.setStateLocked(stateAsleep)
	} else {
		r.setStateLocked(stateIdle)
	}
}

// disconnect ends a process that can take no more work. Only the owner calls it.
func (r *Runner) disconnect(grace time.Duration) {
	r.mu.Lock()
	conn := r.conn
	r.conn = nil
	r.setStateLocked(stateStopping)
	r.mu.Unlock()
	conn.close(grace)
}

// shutDown takes the runner for good. Its life has ended, so any owner is on its way out.
func (r *Runner) shutDown() {
	r.mu.Lock()
	for !r.state.atRest() {
		if r.state == stateClosed { // by another call
			r.mu.Unlock()
			return
		}
		r.awaitChangeLocked(context.Background())
	}
	conn := r.conn
	r.conn = nil
	r.setStateLocked(stateClosing)
	r.mu.Unlock()

	if conn != nil {
		conn.closeHealthy()
	}
	r.conversation.background.close()
	r.setState(stateClosed)
}
