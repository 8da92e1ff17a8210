package acp

import (
	"github.com/agentrunner/agentrunner"
)

// Spend adds a call of a model to what the running turn has used, and reports the
// sums. A turn for which it has counted tokens ignores those in the [PromptResult].
func (c *Conversation) Spend(model string, u agentrunner.Usage) {
	if t := c.turn; t != nil {
		t.Emit(t.meter.Spend(model, u))
	}
}

// AddUsage is [Conversation.Spend] for usage whose model is not known.
func (c *Conversation) AddUsage(u agentrunner.Usage) { c.Spend("", u) }

func (c *Conversation) usageUpdateLocked(u *Update) {
	usage := agentrunner.Usage{ContextUsed: u.Used, ContextSize: u.Size}
	if u.Cost != nil && u.Cost.Currency == "USD" {
		usage.CostUSD = c.cost.Advance(u.Cost.Amount)
	}
	if usage != (agentrunner.Usage{}) {
		c.AddUsage(usage)
	}
}

// usage counts cached tokens as input and thoughts as output, where the total
// shows that the agent has not.
func (t TokenUsage) usage() agentrunner.Usage {
	u := agentrunner.Usage{InputTokens: t.Input, CachedInputTokens: t.CachedRead, CacheWriteTokens: t.CachedWrite, OutputTokens: t.Output, ReasoningTokens: t.Thought}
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

func (t *turn) tallyResult() {
	if t.result.Usage != nil {
		t.reported, t.result.Usage = t.reported.Add(t.result.Usage.usage()), nil
	}
}
