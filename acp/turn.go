package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// Nothing in the protocol says which turn an update belongs to, so a prompt is
// held back until the agent has been silent for one of these times.
const (
	silenceAfterTurn   = 100 * time.Millisecond
	silenceAfterCancel = 150 * time.Millisecond
	silenceAfterReplay = 250 * time.Millisecond
	maxSilenceWait     = 5 * time.Second
)

// An agent can lose a cancel that overtakes its prompt, so it is sent again.
const (
	firstCancelPause = 100 * time.Millisecond
	maxCancelPause   = 500 * time.Millisecond
)

// A turn is one call of Prompt, or one that the agent has started. The conversation's mutex guards it.
type turn struct {
	*agentrunner.Turn
	failed chan struct{} // closed by Fail
	over   chan struct{} // closed when result and err are final
	result PromptResult
	err    error
	meter  adapter.Meter
	ending bool
	briefs bool // its prompt has the <system> block
	// planning means that it only plans, and plan is what it has handed to a tool.
	planning bool
	plan     string
	// reported is the usage in the results of its prompts.
	reported agentrunner.Usage
	// further is the prompt that [Dialect.Continue] has added, until it is waited for.
	further *rpc.Pending
	// answered means that there is text since the last tool call began, and
	// complaint is a notice of an error that came in its place.
	answered  bool
	complaint string
	// endOwn is set if the agent has started it.
	endOwn func(agentrunner.Outcome, error)
}

func newTurn(host *agentrunner.Turn) *turn {
	return &turn{Turn: host, failed: make(chan struct{}), over: make(chan struct{})}
}

func (a agent) Prompt(ctx context.Context, host *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	c := a.Conversation
	if err := c.prepare(ctx, &p); err != nil {
		return agentrunner.Outcome{}, err
	}
	if err := c.lockWhenSilent(ctx, host.Interrupted()); err != nil {
		return agentrunner.Outcome{}, err
	}
	t := newTurn(host)
	t.planning = p.Plan
	call, err := c.beginLocked(t, p)
	c.unlock()
	if call == nil {
		return agentrunner.Outcome{}, err
	}
	ctx, abandon := context.WithCancel(ctx)
	var wait sync.WaitGroup
	wait.Go(func() { c.await(ctx, t, call) })
	c.follow(t, nil)
	abandon()
	wait.Wait()
	return t.outcome(), t.err
}

// lockWhenSilent takes the mutex once no turn runs and the silence has passed, or
// stop is closed.
func (c *Conversation) lockWhenSilent(ctx context.Context, stop <-chan struct{}) error {
	deadline, stopped := time.Now().Add(maxSilenceWait), false
	for {
		if err := c.lockUnless(ctx); err != nil {
			return err
		}
		if own := c.turn; own != nil && !stopped {
			c.unlock()
			select {
			case <-own.over:
				deadline = time.Now().Add(maxSilenceWait)
			case <-stop:
				stopped = true
			case <-c.Client.Done():
				return errClosed
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		}
		wait := min(time.Until(c.lastHeard.Add(c.silence)), time.Until(deadline))
		if wait <= 0 || stopped {
			return nil
		}
		c.unlock()
		select {
		case <-time.After(wait):
		case <-stop:
			stopped = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// beginLocked sends the prompt, unless the turn has been stopped or refused.
func (c *Conversation) beginLocked(t *turn, p agentrunner.Prompt) (*rpc.Pending, error) {
	if t.Stopped() {
		return nil, nil
	}
	if len(c.tools) > 0 {
		c.forgetToolsLocked()
	}
	c.replay.flush()
	if !p.Command {
		p.Text, t.briefs = c.briefing.wrap(p.Text)
	}
	c.turn = t
	if c.dialect.Prompt != nil {
		if err := c.dialect.Prompt(c, &p); err != nil {
			c.turn = nil
			return nil, err
		}
	}
	c.prompted = true
	c.briefing.delivered = c.briefing.delivered || t.briefs
	return c.sendLocked(t, p), nil
}

// sendLocked ends the turn on the read loop, so that what follows the reply is no part of it.
func (c *Conversation) sendLocked(t *turn, p agentrunner.Prompt) *rpc.Pending {
	params := sessionParams{SessionID: c.Session().ID, Prompt: blocks(p)}
	return c.Client.conn.Start(methodPrompt, params, func(result json.RawMessage, failure *Error) {
		c.lock()
		defer c.unlock()
		if t.ending {
			return
		}
		t.result = jsonl.Decode[PromptResult](result)
		var err error
		switch {
		case t.Stopped(): // some agents answer a cancel with an error
		case failure != nil:
			err = c.explain(methodPrompt, failure)
		case t.complaint != "" && t.result.StopReason == "end_turn":
			err = agentrunner.ModelError(0, t.complaint)
		case t.err == nil && c.dialect.Continue != nil:
			if text := c.dialect.Continue(c, &t.result); text != "" {
				t.tallyResult()
				t.further = c.sendLocked(t, agentrunner.Prompt{Text: text})
				return
			}
		}
		c.finishLocked(t, err)
	})
}

// await ends the turn if the reply to its prompt, or to a further one, cannot come.
func (c *Conversation) await(ctx context.Context, t *turn, call *rpc.Pending) {
	for call != nil {
		err := call.Wait(ctx, nil)
		c.lock()
		if err != nil {
			c.finishLocked(t, err)
		}
		call, t.further = t.further, nil
		c.unlock()
	}
}

// follow passes on steers and cancels until the turn is over or abandoned is closed.
func (c *Conversation) follow(t *turn, abandoned <-chan struct{}) {
	var (
		interrupted, failed = t.Interrupted(), t.failed
		steers              <-chan *agentrunner.Steer
		again               <-chan time.Time
		pause               = firstCancelPause
		steered             []*rpc.Pending
	)
	defer func() {
		for _, call := range steered {
			call.Forget()
		}
	}()
	if c.canSteer() {
		steers = t.Steers()
	}
	for {
		select {
		case <-t.over:
			return
		case <-abandoned:
			return
		case s := <-steers:
			c.lock()
			if c.turn == t && t.err == nil && !t.Stopped() {
				steered = append(steered, c.steerLocked(s))
			}
			c.unlock()
			continue
		case <-interrupted:
		case <-failed:
		case <-again:
		}
		interrupted, failed, steers = nil, nil, nil
		c.lock()
		if c.turn == t && (c.dialect.Stoppable == nil || c.dialect.Stoppable(c)) {
			c.cancelLocked(t)
		}
		c.unlock()
		again, pause = time.After(pause), min(2*pause, maxCancelPause)
	}
}

// cancelLocked leaves a lost connection to the wait for the turn's end.
func (c *Conversation) cancelLocked(t *turn) {
	id := c.Session().ID
	if t.endOwn == nil || c.dialect.StopPrompt == "" {
		_ = c.Client.Cancel(id)
		return
	}
	params := sessionParams{SessionID: id, Prompt: blocks(agentrunner.Prompt{Text: c.dialect.StopPrompt})}
	c.Client.conn.Start(methodPrompt, params, func(json.RawMessage, *Error) {}).Forget()
}

// Fail cancels the running turn, which then ends with err. With a kind of
// crashed or protocol it ends at once, and so does the process.
func (c *Conversation) Fail(err *agentrunner.Error) {
	t := c.turn
	if t == nil || t.err != nil {
		return
	}
	t.err = err
	close(t.failed)
	if err.Kind == agentrunner.ErrCrashed || err.Kind == agentrunner.ErrProtocol {
		c.finishLocked(t, err)
	}
}

// finishLocked ends a turn, once. An error of the dialect's goes before err.
func (c *Conversation) finishLocked(t *turn, err error) {
	if t.ending {
		return
	}
	t.ending, t.err = true, cmp.Or(t.err, err)
	if c.dialect.Finish != nil {
		t.err = c.dialect.Finish(c, &t.result, t.err)
	}
	if t.tallyResult(); t.reported != (agentrunner.Usage{}) && t.meter.Sum.InputTokens+t.meter.Sum.OutputTokens == 0 {
		c.AddUsage(t.reported)
	}
	cancelled := t.Stopped() || t.result.StopReason == "cancelled"
	c.cancelled = nil
	clear(c.cutOff)
	if cancelled {
		c.cancelled = t
		for id := range c.tools {
			c.cutOff[id] = true
		}
	}
	c.forgetToolsLocked()
	t.sayPlan()
	if t.briefs && (cancelled || t.err != nil) {
		c.briefing.delivered = false // the agent may have dropped the prompt
	}
	c.turn, c.lastHeard, c.silence = nil, time.Now(), 0
	if cancelled {
		c.silence = silenceAfterCancel
	} else if !c.dialect.Orderly {
		c.silence = silenceAfterTurn
	}
	close(t.over)
	if t.endOwn != nil {
		t.endOwn(t.outcome(), t.err)
	}
}

func stopReason(reason string) agentrunner.StopReason {
	switch reason {
	case "cancelled":
		return agentrunner.StopInterrupted
	case "max_tokens":
		return agentrunner.StopMaxTokens
	case "max_turn_requests":
		return agentrunner.StopMaxTurns
	case "refusal":
		return agentrunner.StopRefusal
	}
	return agentrunner.StopCompleted
}
