package agentrunner

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
)

const (
	// stopGrace is how long an agent gets to stop a turn before it is ended.
	stopGrace = 5 * time.Second
	// stalledAfter is the silence that earns a notice, unless half the idle
	// timeout comes sooner.
	stalledAfter = 2 * time.Minute
)

// play runs a turn from the prompt to the terminal event.
func (r *Runner) play(t *Turn, p Prompt) {
	began := time.Now()
	detach := context.AfterFunc(r.life, func() { t.stop(context.Cause(r.life)) })
	defer detach()

	var (
		outcome Outcome
		err     *Error
	)
	release, ok := r.acquire(t.ctx)
	if ok {
		outcome, err = r.converse(t, p)
	}
	end := r.conclude(t, p, outcome, err)

	r.mu.Lock()
	if r.turn == t {
		r.turn = nil
	}
	r.mu.Unlock()
	release()
	if r.once {
		_ = r.Close()
	}
	r.opts.Logger.Info("turn ended", "type", end.Type, "took", time.Since(began))
	t.out.push(end)
	t.out.close()
	close(t.settled)
}

// converse sends the prompt, and then any steers that came too late for it.
func (r *Runner) converse(t *Turn, p Prompt) (Outcome, *Error) {
	if r.life.Err() != nil {
		return Outcome{}, contextError(r.life)
	}
	l, err := r.connected(t.ctx)
	if err != nil {
		if t.ctx.Err() != nil {
			return Outcome{}, nil
		}
		return Outcome{}, err
	}
	r.attend(t)
	defer r.attend(nil)

	var (
		outcome Outcome
		missed  []*Steer
	)
	for t.ctx.Err() == nil {
		if r.schema != nil && !l.nativeSchema && !p.Command {
			p.Text += r.schema.instruction()
		}
		r.mu.Lock()
		r.conversation.prompted = true
		r.mu.Unlock()
		before, _ := t.activity()
		outcome, err = r.supervise(t, l, p)
		if after, _ := t.activity(); after != before || err == nil && t.ctx.Err() == nil {
			for _, s := range missed {
				s.Delivered()
			}
		}
		if missed = t.steering.missed(); err != nil || len(missed) == 0 || outcome.StopReason == StopInterrupted {
			break
		}
		p = Prompt{Text: strings.Join(steerTexts(missed), "\n\n")}
		t.mu.Lock()
		t.spent = t.usage
		t.seq.hushAll()
		t.mu.Unlock()
	}
	return outcome, err
}

// supervise runs one prompt, and ends the process if that goes wrong.
func (r *Runner) supervise(t *Turn, l *link, p Prompt) (Outcome, *Error) {
	ctx, giveUp := context.WithCancel(context.WithoutCancel(t.ctx))
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		r.watch(ctx, t, l)
		giveUp()
	}()
	l.tap.hidePrompt(p.Text, &t.steering)
	outcome, err := l.agent.Prompt(ctx, t, p)
	gaveUp := ctx.Err() != nil
	giveUp()
	<-watched
	if err == nil && !gaveUp {
		return outcome, nil
	}

	t.out.release()
	if gaveUp && t.ctx.Err() != nil {
		r.opts.Logger.Warn("the agent did not stop its turn, and is ended")
		r.disconnect(failGrace)
		return outcome, nil
	}
	failure, usable := l.explain(err)
	if !usable {
		r.disconnect(0)
	}
	return outcome, failure
}

// watch enforces the idle timeout. It returns when ctx ends, or when the agent
// has outlived its grace after a stop or its own exit.
func (r *Runner) watch(ctx context.Context, t *Turn, l *link) {
	stalled := min(stalledAfter, r.opts.IdleTimeout/2)
	step := max(stalled/8, time.Millisecond)
	ticker := time.NewTicker(step)
	defer ticker.Stop()

	var (
		last  uint64
		quiet time.Duration
	)
	for running := true; running; {
		select {
		case <-ctx.Done():
			return
		case <-t.ctx.Done():
			running = false
		case <-l.exited():
			running = false
		case <-ticker.C:
			progress, excused := t.activity()
			if quiet += step; excused || progress != last {
				last, quiet = progress, 0
			}
			if quiet >= r.opts.IdleTimeout {
				t.stop(causef(ErrTimeout, "%s did nothing for %v, which is the idle timeout", r.info.ID, r.opts.IdleTimeout))
			} else if quiet >= stalled && quiet-step < stalled {
				t.record(CodingAgentEvent{Type: EventNotice, Code: NoticeStalled, Text: "nothing from the agent for " + stalled.String()})
			}
		}
	}
	t.out.release()
	select {
	case <-ctx.Done():
	case <-time.After(stopGrace):
	}
}

// conclude seals the turn and returns its terminal event.
func (r *Runner) conclude(t *Turn, p Prompt, outcome Outcome, err *Error) CodingAgentEvent {
	end, active := t.seal()
	r.mu.Lock()
	r.conversation.used = r.conversation.used || active
	end.SessionID = r.conversation.ID
	r.mu.Unlock()

	reason := cmp.Or(outcome.StopReason, StopCompleted)
	switch cause := context.Cause(t.ctx); {
	case errors.Is(cause, errInterrupted):
		reason = StopInterrupted
	case !errors.Is(cause, errFinished):
		err = contextError(t.ctx)
	case reason == StopCompleted && !active && outcome.Structured == nil:
		reason = StopEmpty
	}
	if err == nil && r.schema != nil && !p.Command && reason != StopInterrupted {
		end.Structured, err = r.schema.extract(outcome.Structured, end.Output)
	}
	if err != nil {
		end.Type, end.Error = EventError, r.present(err)
	} else {
		end.Type, end.StopReason = EventDone, reason
	}
	return end
}
