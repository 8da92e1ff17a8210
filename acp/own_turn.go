package acp

import "github.com/agentrunner/agentrunner"

// BeginTurn reports a turn that the agent has started by itself, which the
// protocol has no way to say. It reports false, and does nothing, while a turn runs.
//
// The turn is like any other, but that [Dialect.Prompt] does not run for it. The
// host's next prompt waits for [Conversation.EndTurn].
func (c *Conversation) BeginTurn() bool {
	if c.turn != nil || c.history != nil {
		return false
	}
	c.replay.flush()
	host, end := c.Host.BeginTurn()
	t := newTurn(host)
	t.endOwn, c.turn, c.prompted = end, t, true
	c.followers.Go(func() { c.follow(t, c.Client.Done()) })
	return true
}

// EndTurn ends the turn of [Conversation.BeginTurn], if that is the one running.
func (c *Conversation) EndTurn(result PromptResult, err error) {
	if t := c.turn; t != nil && t.endOwn != nil && !t.ending {
		t.result = result
		c.finishLocked(t, err)
	}
}

func (t *turn) outcome() agentrunner.Outcome {
	return agentrunner.Outcome{StopReason: stopReason(t.result.StopReason)}
}
