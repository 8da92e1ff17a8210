package copilot

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// A quota is what the reply to a model call says of one allowance.
type quota struct {
	Unlimited   bool    `json:"isUnlimitedEntitlement"`
	Entitlement float64 `json:"entitlementRequests"`
	Remaining   float64 `json:"remainingPercentage"`
	ResetsAt    string  `json:"resetDate"`
}

// An account is as the latest model call has shown it. Over ACP, Copilot tells it in no other way.
type account struct {
	latest atomic.Pointer[agentrunner.Account]
}

func (a *account) read(context.Context, *acp.Conversation) (agentrunner.Account, error) {
	if latest := a.latest.Load(); latest != nil {
		return *latest, nil
	}
	return agentrunner.Account{}, nil
}

func (a *account) update(c *acp.Conversation, quotas map[string]quota) {
	if len(quotas) == 0 {
		return
	}
	var now agentrunner.Account
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		if q := quotas[name]; !q.Unlimited && q.Entitlement > 0 {
			resetsAt, _ := time.Parse(time.RFC3339, q.ResetsAt) // it is optional
			now.Limits = append(now.Limits, agentrunner.Limit{Name: name, Used: (100 - q.Remaining) / 100, ResetsAt: resetsAt})
		}
	}
	a.latest.Store(&now)
	c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventLimits, Account: &now})
}
