package agentrunner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// Why a turn's context ends, when it is not a failure.
var (
	errInterrupted = errors.New("interrupted")
	errFinished    = errors.New("finished")
)

// A Turn is where an [Agent] reports what happens after a prompt, and where it
// gets the host's decisions. It is safe for concurrent use.
type Turn struct {
	runner *Runner
	out    *outbox
	// ctx ends, with the reason as its cause, when the turn must stop.
	ctx  context.Context
	stop context.CancelCauseFunc
	// settled closes when the runner is free again.
	settled chan struct{}
	// next takes what comes after the turn has finished.
	next     *Turn
	steering steering
	deciding atomic.Int32

	mu       sync.Mutex
	seq      sequencer
	progress uint64 // counts the agent's signs of life
	spent    Usage  // by this turn's earlier prompts
	usage    Usage  // spent, plus the running prompt's
	dropped  int    // background events
	finished bool
}

// newTurn returns a turn that stops when ctx ends.
func (r *Runner) newTurn(ctx context.Context, out *outbox) *Turn {
	t := &Turn{runner: r, out: out, next: r.background, settled: make(chan struct{})}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	t.seq = newSequencer(r.opts.Dir, r.home, out.push)
	return t
}

// Interrupted returns a channel that closes when the agent must stop this turn.
func (t *Turn) Interrupted() <-chan struct{} { return t.ctx.Done() }

// Stopped reports whether the channel of [Turn.Interrupted] has closed.
func (t *Turn) Stopped() bool { return t.ctx.Err() != nil }

// Alive reports a sign of life that is no event. It resets the idle timeout.
func (t *Turn) Alive() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress++
}

// Fail stops the turn as an interrupt does, and ends it with err. It is for a
// failure that the agent would not stop for by itself.
func (t *Turn) Fail(err *Error) {
	if t.next != nil {
		t.stop(ownCause{err})
	}
}

// Emit reports an event. It blocks while the consumer is too far behind, so that
// reading from the agent pauses. After the turn, events go to the background.
//
// An agent reports what it knows, and Emit does the bookkeeping:
//
//   - A thinking_delta starts its thought, and text or a tool ends it. A message
//     or thought with no ID gets one.
//   - A second tool_start of a running call is dropped, and a missing one is
//     made up from the update or the end. Those inherit Name, Kind and ParentID.
//     Paths become absolute, and a non-zero ExitCode sets IsError.
//   - A tool_update with Replace is a snapshot: only what is new is passed on.
//   - A usage event is all that this call of [Agent.Prompt] has used so far.
//   - A session event gives a new SessionID, and is dropped if that is not new.
//   - A permission event is for a call that the agent denied by itself.
//   - Done and error events are dropped: Prompt's return ends the turn.
func (t *Turn) Emit(e CodingAgentEvent) {
	switch {
	case e.Type == EventSession:
		t.runner.moveSession(e.SessionID)
	case t.record(e):
		t.out.wait()
	case t.next != nil:
		t.next.Emit(e)
	}
}

// record is Emit without the wait. It reports false if the turn has finished.
func (t *Turn) record(e CodingAgentEvent) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished {
		return false
	}
	// A stopped turn never makes the agent wait, so it must not grow either.
	if t.ctx.Err() != nil && (e.Type == EventTextDelta || e.Type == EventThinkingDelta || t.out.full()) {
		return true
	}
	// Nor may a stuck OnBackground hold up a turn.
	if t.next == nil && t.out.overflowing() {
		t.dropped++
		return true
	}
	if t.dropped > 0 {
		t.out.push(CodingAgentEvent{Type: EventNotice, Code: NoticeWarning, Text: fmt.Sprintf("%d background events were dropped: the handler was too far behind", t.dropped)})
		t.dropped = 0
	}
	switch e.Type {
	case EventDone, EventError, EventUserMessage:
		return true
	case EventNotice:
		e.Text = t.runner.secrets.Redact(e.Text)
	case EventUsage:
		t.progress++
		if e.Usage == nil || t.spent.Add(*e.Usage) == t.usage {
			return true
		}
		t.usage = t.spent.Add(*e.Usage)
		e.Usage = new(t.usage)
	default:
		t.progress++
	}
	if err := t.seq.add(e); err != nil && t.next != nil {
		t.stop(ownCause{err})
	}
	return true
}

// successor returns the turn that takes t's requests, if t ended by itself. A
// turn that was stopped goes on refusing them.
func (t *Turn) successor() *Turn {
	if errors.Is(context.Cause(t.ctx), errFinished) {
		return t.next
	}
	return nil
}

// activity returns a number that grows while the agent makes progress, and
// whether its silence has a good reason.
func (t *Turn) activity() (progress uint64, excused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress, len(t.seq.tools) > 0 || t.deciding.Load() > 0 || t.out.full()
}

// seal ends what is still open and takes no more events. It returns the facts
// for the terminal event, and whether the agent said or did anything.
func (t *Turn) seal() (end CodingAgentEvent, active bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished = true
	t.stop(errFinished)
	t.out.release()
	t.seq.closeAll()
	end = CodingAgentEvent{Output: t.seq.output(), Undelivered: t.steering.close()}
	if t.usage != (Usage{}) {
		end.Usage = new(t.usage)
	}
	active = t.seq.active
	t.seq = newSequencer(t.seq.dir, t.seq.home, nil) // an idle agent may hold on to its last turn
	return end, active
}
