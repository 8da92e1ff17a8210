package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
)

// Nothing in the protocol says which turn an update belongs to, so a prompt is
// held back until the agent has been silent for one of these times.
const (
	lullAfterTurn   = 100 * time.Millisecond
	lullAfterCancel = 150 * time.Millisecond
	lullAfterReplay = 250 * time.Millisecond
	maxLullWait     = 5 * time.Second
)

// An agent can lose a cancel that overtakes its prompt, so it is sent again.
const (
	firstCancelPause = 100 * time.Millisecond
	maxCancelPause   = 500 * time.Millisecond
)

// A turn is one call of Prompt. The conversation's mutex guards it.
type turn struct {
	*agentrunner.Turn
	ctx     context.Context // ends the waits
	waits   sync.WaitGroup
	pending int           // prompts with no reply yet
	failed  chan struct{} // closed by Fail
	over    chan struct{} // closed when result and err are final
	result  PromptResult
	err     error
	usage   agentrunner.Usage
}

func (a agent) Prompt(ctx context.Context, host *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	c := a.Conversation
	if err := c.lockWhenSilent(ctx, host.Interrupted()); err != nil {
		return agentrunner.Outcome{}, err
	}
	ctx, abandon := context.WithCancel(ctx)
	t := &turn{Turn: host, ctx: ctx, failed: make(chan struct{}), over: make(chan struct{})}
	defer t.waits.Wait()
	defer abandon()
	sent, err := c.begin(t, p)
	c.unlock()
	if !sent {
		return agentrunner.Outcome{}, err
	}
	c.follow(t)
	return agentrunner.Outcome{StopReason: stopReason(t.result.StopReason)}, t.err
}

// lockWhenSilent takes the mutex once the lull has passed or stop is closed.
func (c *Conversation) lockWhenSilent(ctx context.Context, stop <-chan struct{}) error {
	for deadline := time.Now().Add(maxLullWait); ; {
		if err := c.lockUnless(ctx); err != nil {
			return err
		}
		wait := min(time.Until(c.heard.Add(c.lull)), time.Until(deadline))
		if wait <= 0 {
			return nil
		}
		c.unlock()
		select {
		case <-time.After(wait):
		case <-stop:
			deadline = time.Now()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Conversation) begin(t *turn, p agentrunner.Prompt) (sent bool, err error) {
	if stopped(t.Turn) {
		return false, nil
	}
	if len(c.tools) > 0 {
		c.forgetTools()
	}
	if !p.Command {
		p.Text = c.plain(p.Text)
	}
	c.turn = t
	if c.dialect.Prompt != nil {
		if err := c.dialect.Prompt(c, &p); err != nil {
			c.turn = nil
			return false, err
		}
	}
	c.prompted = true
	c.send(t, blocks(p), nil)
	return true, nil
}

// PromptAgain sends a steer as a second session/prompt, whose reply the turn
// then waits for too. It is the [Dialect.Steer] of an agent that adds such a
// prompt to the running turn.
func (c *Conversation) PromptAgain(s *agentrunner.Steer) {
	if c.turn != nil {
		c.send(c.turn, blocks(agentrunner.Prompt{Text: unslash(s.Text)}), s)
	}
}

// send sends a prompt. The turn ends on the read loop, with the last reply, so
// that what follows on the wire is no part of it.
func (c *Conversation) send(t *turn, prompt []Block, steer *agentrunner.Steer) {
	t.pending++
	params := sessionParams{SessionID: c.Session().ID, Prompt: prompt}
	call := c.Client.conn.Start(methodPrompt, params, func(result json.RawMessage, failure *Error) {
		c.lock()
		defer c.unlock()
		if c.turn != t {
			return
		}
		if failure == nil {
			t.result = decode[PromptResult](result)
			if steer != nil && t.result.StopReason != "cancelled" && !stopped(t.Turn) {
				steer.Delivered()
			}
		} else if t.err == nil && !stopped(t.Turn) { // some agents answer a cancel with an error
			t.err = c.explain(methodPrompt, failure)
		}
		if t.pending--; t.pending == 0 {
			c.finish(t)
		}
	})
	t.waits.Go(func() {
		if err := call.Wait(t.ctx, nil); err != nil && !isReply(err) {
			c.lock()
			defer c.unlock()
			if c.turn == t {
				t.err = cmp.Or(t.err, err)
				c.finish(t)
			}
		}
	})
}

// follow passes on steers and cancels until the turn is over.
func (c *Conversation) follow(t *turn) {
	var (
		interrupted, failed = t.Interrupted(), t.failed
		steers              <-chan *agentrunner.Steer
		again               <-chan time.Time
		pause               = firstCancelPause
	)
	if c.dialect.Steer != nil {
		steers = t.Steers()
	}
	for {
		select {
		case <-t.over:
			return
		case s := <-steers:
			c.lock()
			if c.turn == t && t.err == nil && !stopped(t.Turn) {
				c.dialect.Steer(c, s)
			}
			c.unlock()
			continue
		case <-interrupted:
		case <-failed:
		case <-again:
		}
		interrupted, failed, steers = nil, nil, nil
		c.lock()
		if c.turn == t {
			_ = c.Client.Cancel(c.Session().ID) // the wait for the reply reports a lost connection
		}
		c.unlock()
		again, pause = time.After(pause), min(2*pause, maxCancelPause)
	}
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
		c.finish(t)
	}
}

func (c *Conversation) finish(t *turn) {
	if t.pending < 0 {
		return // Finish has called Fail
	}
	t.pending = -1
	if c.dialect.Finish != nil {
		t.err = c.dialect.Finish(c, &t.result, t.err)
	}
	if t.result.Usage != nil && t.usage.InputTokens+t.usage.OutputTokens == 0 {
		c.AddUsage(t.result.Usage.usage())
	}
	c.forgetTools()
	c.cancelled = stopped(t.Turn) || t.result.StopReason == "cancelled"
	if c.cancelled || t.err != nil {
		c.instructed = false // the agent may have dropped the prompt
	}
	c.turn, c.heard, c.lull = nil, time.Now(), 0
	if c.cancelled {
		c.lull = lullAfterCancel
	} else if !c.dialect.Orderly {
		c.lull = lullAfterTurn
	}
	close(t.over)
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
