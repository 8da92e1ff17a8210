package opencode

import (
	"context"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// A modelCall is what one call of a model has used.
type modelCall struct {
	model string
	usage agentrunner.Usage
}

func (m *pluginMessage) modelCall() *modelCall {
	t := m.Tokens
	spent := adapter.Tokens(t.Input, t.Cache.Read, t.Cache.Write, t.Output+t.Reasoning)
	spent.ReasoningTokens, spent.CostUSD = t.Reasoning, m.Cost
	return &modelCall{m.Model, spent}
}

// A bill passes each model call on to the turn, in time for a budget.
type bill struct {
	// working has each agent's last call, by its parent, until its tools have ended.
	// Only then does OpenCode count it. It is nil once the turn has been told.
	working map[string]*modelCall
	// answers are the main agent's calls that used no tool. The ACP server may not have
	// passed on their text yet, and a budget must not cut off an answer.
	answers []*modelCall
}

// began takes a call whose tools have begun. It comes once for each of them.
func (b *bill) began(m *pluginMessage) {
	if _, known := b.working[m.Parent]; !known {
		b.working[m.Parent] = m.modelCall()
	}
}

func (b *bill) stepped(c *acp.Conversation, m *pluginMessage) {
	unspent, known := b.working[m.Parent]
	delete(b.working, m.Parent)
	switch call := m.modelCall(); {
	case known && unspent == nil:
	case m.Parent == "" && m.Reason != "tool-calls":
		b.answers = append(b.answers, call)
	default:
		c.Spend(call.model, call.usage)
	}
}

// settle tells the turn of all that is known.
func (b *bill) settle(c *acp.Conversation) {
	for _, call := range b.answers {
		c.Spend(call.model, call.usage)
	}
	b.answers = nil
	for parent, call := range b.working {
		if call != nil {
			c.Spend(call.model, call.usage)
			b.working[parent] = nil
		}
	}
}

// calling answers the plugin, which holds each call of the model until the earlier
// ones have been counted against the budget.
func (p *process) calling(c *acp.Conversation, m *pluginMessage) acp.Responder {
	p.setupEnds = time.Time{}
	p.bill.settle(c)
	delete(p.bill.working, m.Parent) // a call that broke off has no step
	turn := c.Turn()
	return func(context.Context) (any, error) {
		return permitReply{Allow: !turn.Stopped(), Stopped: turn.Stopped()}, nil
	}
}
