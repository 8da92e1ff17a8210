package acp

import (
	"math"

	"github.com/agentrunner/agentrunner"
)

// AddUsage adds to what the running turn has used, and reports the sum. A turn
// for which it has counted tokens ignores those in the [PromptResult].
func (c *Conversation) AddUsage(u agentrunner.Usage) {
	if t := c.turn; t != nil {
		t.usage = t.usage.Add(u)
		t.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUsage, Usage: new(t.usage)})
	}
}

func (c *Conversation) usageUpdateLocked(u *Update) {
	usage := agentrunner.Usage{ContextUsed: u.Used, ContextSize: u.Size}
	if u.Cost != nil && u.Cost.Currency == "USD" {
		usage.CostUSD = c.cost.advance(u.Cost.Amount)
	}
	if usage != (agentrunner.Usage{}) {
		c.AddUsage(usage)
	}
}

// A costMeter follows the running total of a conversation's cost.
type costMeter struct {
	total float64
	// known is false for a resumed conversation until its first reading, which
	// includes turns that we have not seen.
	known bool
}

// advance returns the cost since the last reading, or 0 if that is not known.
func (m *costMeter) advance(total float64) (cost float64) {
	if m.known && total > m.total {
		cost = math.Round((total-m.total)*1e10) / 1e10
	}
	m.total, m.known = total, true
	return cost
}

// usage counts cached tokens as input and thoughts as output, where the total
// shows that the agent has not.
func (t TokenUsage) usage() agentrunner.Usage {
	u := agentrunner.Usage{InputTokens: t.Input, CachedInputTokens: t.CachedRead, OutputTokens: t.Output, ReasoningTokens: t.Thought}
	switch cached := t.CachedRead + t.CachedWrite; t.Total - t.Input - t.Output {
	case cached + t.Thought:
		u.InputTokens += cached
		u.OutputTokens += t.Thought
	case cached:
		u.InputTokens += cached
	case t.Thought:
		u.OutputTokens += t.Thought
	}
	return u
}
