package agentrunner

import (
	"context"
	"errors"
	"time"
)

// Why a turn's context ends, when it is not a failure.
var (
	errInterrupted = errors.New("interrupted")
	errOverBudget  = errors.New("over budget")
	errFinished    = errors.New("finished")
)

// stalledAfter is the silence that earns a notice, unless half the idle timeout
// comes sooner.
const stalledAfter = 2 * time.Minute

// A runningTurn is a turn from its start to its terminal event.
type runningTurn struct {
	*Turn
	recorder
	stop     context.CancelCauseFunc
	settled  chan struct{} // closes after the terminal event
	steering steering
	unasked  bool // the agent started it, and its events go to Options.OnBackground
	prompted bool // the adapter has been given its prompt; only runTurn's goroutine uses this

	// These are guarded by mu.
	progress uint64 // counts the agent's signs of life
	budget   budgetMeter
	retries  retryClock
}

// newRunningTurn returns a turn that stops when ctx ends.
func newRunningTurn(ctx context.Context, c *conversation, out *outbox) *runningTurn {
	t := &runningTurn{settled: make(chan struct{})}
	t.init(c, out)
	if !c.info.Remote { // a far side enforces these
		t.budget.limit = c.opts.Budget
		t.retries = retryClock{limit: c.opts.RetryTimeout, expire: t.fail}
	}
	t.steering.queue = make(chan *Steer, maxWaitingSteers)
	ctx, t.stop = context.WithCancelCause(ctx)
	t.Turn = &Turn{conversation: c, sink: t, ctx: ctx, steers: t.steering.queue}
	return t
}

func (t *runningTurn) record(e CodingAgentEvent) *outbox {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished {
		return t.conversation.background.record(e)
	}
	// A stopped turn never makes the agent wait, so it must not grow either.
	isWords := e.Type == EventTextDelta || e.Type == EventThinkingDelta
	isLate := isWords && !t.conversation.info.Remote // those of a far side were said before it stopped
	if t.Stopped() && (isLate || t.out.full()) {
		return t.out
	}
	if t.unasked && t.conversation.background.mustDrop() {
		return t.out
	}
	if e.Type != EventNotice && e.Type != EventLimits {
		t.progress++
	}
	outputBefore := t.usage.OutputTokens
	if err := t.addLocked(e); err != nil {
		t.fail(err)
	}
	t.retries.observe(&e, t.usage.OutputTokens > outputBefore)
	if t.budget.stopsAt(&e, &t.usage, len(t.seq.tools)) {
		t.stop(errOverBudget)
	}
	return t.out
}

func (t *runningTurn) noteProgress() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress++
	t.retries.pause()
}

func (t *runningTurn) fail(err *Error) { t.stop(ownCause{err}) }

// failure returns why the turn has been stopped, or nil if it has not.
func (t *runningTurn) failure() *Error {
	if !t.Stopped() {
		return nil
	}
	return contextError(t.ctx)
}

// activity returns a number that grows while the agent makes progress, and
// whether its silence has a good reason.
func (t *runningTurn) activity() (progress uint64, excused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress, len(t.seq.tools) > 0 || t.deciding.Load() > 0 || t.out.full()
}

// hasAnswered reports whether the agent has said or done anything.
func (t *runningTurn) hasAnswered() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seq.active
}

// watch enforces the idle timeout while a prompt runs. It reports true when
// returned closes, and false if the turn stops or exited closes before that.
func (t *runningTurn) watch(returned, exited <-chan struct{}) bool {
	limit := t.conversation.opts.IdleTimeout
	stalled := min(stalledAfter, limit/2)
	step := max(stalled/8, time.Millisecond)
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	if t.conversation.info.Remote { // the far side has the clock, and the relay watches the connection
		ticker.Stop()
	}

	var (
		last  uint64
		quiet time.Duration
	)
	for {
		select {
		case <-returned:
			return true
		case <-t.Interrupted():
			return false
		case <-exited:
			return false
		case <-ticker.C:
		}
		quiet += step
		if progress, excused := t.activity(); excused || progress != last {
			last, quiet = progress, 0
		}
		justStalled := quiet >= stalled && quiet-step < stalled
		if quiet >= limit {
			t.fail(Errorf(ErrTimeout, "%s did nothing for %v, which is the idle timeout", t.conversation.info.ID, limit))
		} else if justStalled {
			t.record(CodingAgentEvent{Type: EventNotice, Code: NoticeStalled, Text: "nothing from the agent for " + stalled.String()})
		}
	}
}

// nextPrompt readies the turn for a further prompt, which counts its usage from zero.
func (t *runningTurn) nextPrompt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spent, t.spentByModel = t.usage, t.usageByModel
	t.retries.reset()
	t.budget.limit = t.conversation.opts.Budget // a far side would count each prompt by itself
	if t.budget.limit.isSpentBy(&t.usage) {
		t.stop(errOverBudget)
	}
	t.seq.endAllMessages()
}

// finish ends what is still open, and leaves later events to the background. It
// returns the facts for the terminal event.
func (t *runningTurn) finish() CodingAgentEvent {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished = true
	t.stop(errFinished)
	t.retries.reset()
	t.seq.closeAll()
	end := CodingAgentEvent{Output: t.seq.output(), Undelivered: steerTexts(undelivered(t.steering.close()))}
	if t.usage != (Usage{}) {
		end.Usage, end.UsageByModel = new(t.usage), t.usageByModel
	}
	t.seq = t.conversation.newSequencer(nil) // an idle agent may hold on to its last turn
	return end
}
