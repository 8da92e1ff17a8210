package agentrunner

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
)

// stopGrace is how long an agent gets to stop a turn before it is ended.
const stopGrace = 5 * time.Second

// runTurn takes a turn from the prompt to the terminal event.
func (r *Runner) runTurn(t *runningTurn, p Prompt) {
	c, began := r.conversation, time.Now()
	defer context.AfterFunc(r.life, func() { t.stop(context.Cause(r.life)) })()

	var outcome Outcome
	conn, err := r.acquire(t.ctx, stateRunning)
	owner := err == nil
	if owner {
		r.setActiveTurn(t)
		c.permissions.setPlanning(p.Plan)
		outcome, err = r.converse(t, conn, p)
		// Until the next prompt, neither a subagent that the plan has left running nor
		// a turn of the agent's own may start on the work.
		c.permissions.setPlanning(p.Plan && t.prompted)
		r.setActiveTurn(nil)
		if err != nil && err.Kind == ErrCrashed && !conn.process.alive() { // a far side that outlives its agent has counted them
			c.recountSteers(t, p)
		}
		if tenancy := conn.process.tenancy; tenancy != nil {
			tenancy.afterTurn(cmp.Or(err, t.failure()))
		}
	} else if t.Stopped() {
		err = nil // the reason for the stop is the turn's end
	}
	c.noteSent(t, p)
	end := c.terminalEvent(t, c.schemaFor(p), outcome, err)

	r.mu.Lock()
	if r.turn == t {
		r.turn = nil
	}
	if owner {
		r.releaseLocked()
	}
	r.mu.Unlock()
	if r.oneTurn {
		_ = r.Close()
	}
	c.opts.Logger.Info("turn ended", "type", end.Type, "took", time.Since(began))
	t.out.push(end)
	t.out.close()
	close(t.settled)
}

func (r *Runner) setActiveTurn(t *runningTurn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if previous := r.conversation.activeTurn(); previous != nil {
		previous.out.setBlocking(false)
	}
	r.conversation.setActiveTurn(t)
	r.setBackPressureLocked()
}

// converse sends the prompt, and then any steers that came too late for it.
func (r *Runner) converse(t *runningTurn, conn *connection, first Prompt) (outcome Outcome, err *Error) {
	c, p := r.conversation, first
	var late []*Steer // that p is made of
	for !t.Stopped() {
		if err = r.getReady(conn, p); err != nil || t.Stopped() {
			break
		}
		before, _ := t.activity()
		outcome, err = r.prompt(t, conn, c.promptFor(conn, p))
		after, _ := t.activity()

		ranToItsEnd := err == nil && !t.Stopped()
		reachedModel := ranToItsEnd || after != before
		if reachedModel {
			for _, s := range late {
				s.Delivered()
			}
		}
		late = t.steering.missed()
		if err != nil || len(late) == 0 || outcome.StopReason == StopInterrupted || outcome.StopReason == StopBudget {
			break
		}
		p = Prompt{Text: strings.Join(steerTexts(late), "\n\n"), Plan: first.Plan}
		t.nextPrompt()
	}
	return outcome, err
}

// getReady brings the agent to the access level, and checks a command's name.
// A stop of the turn does not cut it off, which would cost the process.
func (r *Runner) getReady(conn *connection, p Prompt) *Error {
	failure, usable := conn.send(r.life, func(ctx context.Context, conn *connection) error {
		if err := conn.syncAccess(ctx, nil); err != nil {
			return err
		}
		return conn.checkCommand(ctx, p)
	})
	if !usable {
		r.disconnect(failGrace)
	}
	return failure
}

// prompt runs one prompt, and ends the process if that goes wrong.
func (r *Runner) prompt(t *runningTurn, conn *connection, p Prompt) (Outcome, *Error) {
	c := r.conversation
	t.prompted = true
	c.markStored(storedPerhaps)
	conn.process.tap.hidePrompt(p.Text, &t.steering)

	ctx, giveUp := context.WithCancel(context.WithoutCancel(t.ctx))
	defer giveUp()
	var (
		outcome  Outcome
		err      error
		returned = make(chan struct{})
	)
	go func() {
		defer close(returned)
		outcome, err = conn.agent.Prompt(ctx, t.Turn, p)
	}()
	if !t.watch(returned, conn.process.exited()) {
		r.setState(stateStopping)
		if !t.awaitStop(returned, conn.process) {
			giveUp()
			<-returned
		}
	}

	var failure *Error
	switch gaveUp := ctx.Err() != nil; {
	case gaveUp && t.Stopped():
		c.opts.Logger.Warn("the agent did not stop its turn, and is ended")
		r.disconnect(failGrace)
		return outcome, nil
	case gaveUp || err != nil:
		var usable bool
		if failure, usable = conn.process.explain(cmp.Or(err, ctx.Err())); !usable {
			r.disconnect(0)
		}
		if !usable || failure.isFatal() {
			return outcome, failure
		}
	}
	if t.hasAnswered() {
		c.markStored(storedSurely)
	}
	return outcome, failure
}

// awaitStop reports whether the adapter has returned in time. On a slow link, an
// interrupted turn has for as long as its events keep coming.
func (t *runningTurn) awaitStop(returned <-chan struct{}, p *process) bool {
	mayBeBehind := p.info.Remote && errors.Is(context.Cause(t.ctx), errInterrupted)
	for {
		before, _ := t.activity()
		if closesWithin(returned, p.info.withFarGrace(stopGrace)) {
			return true
		}
		if after, _ := t.activity(); !mayBeBehind || after == before {
			return false
		}
	}
}

// whyUnfinished explains an answer that misses the schema because the turn fell short.
var whyUnfinished = map[StopReason]string{
	StopMaxTokens: "the model reached its limit on output tokens",
	StopMaxTurns:  "the agent reached its limit on model calls",
	StopRefusal:   "the model refused",
	StopEmpty:     "the agent said nothing",
}

// terminalEvent finishes the turn and returns its last event. The schema may be nil.
func (c *conversation) terminalEvent(t *runningTurn, schema *outputSchema, outcome Outcome, err *Error) CodingAgentEvent {
	answered := t.hasAnswered() || outcome.Structured != nil
	end := t.finish()
	end.SessionID = c.sessionID()

	reason := cmp.Or(outcome.StopReason, StopCompleted)
	switch cause := context.Cause(t.ctx); {
	case errors.Is(cause, errInterrupted):
		reason = StopInterrupted
	case errors.Is(cause, errOverBudget):
		reason = StopBudget
	case !errors.Is(cause, errFinished):
		err = contextError(t.ctx)
	case reason == StopCompleted && !answered:
		reason = StopEmpty
	}
	wasCutOff := reason == StopInterrupted || reason == StopBudget
	if err == nil && schema != nil && !wasCutOff {
		end.Structured, err = schema.extract(outcome.Structured, end.Output)
		if why := whyUnfinished[reason]; err != nil && why != "" {
			err.Message = why + " (" + string(reason) + "), so " + err.Message
		}
	}
	if err != nil {
		end.Type, end.Error = EventError, c.errorForHost(err)
	} else {
		end.Type, end.StopReason = EventDone, reason
	}
	return end
}
