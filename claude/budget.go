package claude

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// The stream has no cost, and not the counts of subagents. So under a budget a hook
// holds up each further model call, while we ask for the conversation's totals.

var getUsage = control{Subtype: "get_usage", SkipBehaviors: true, Detached: true}

type usageReport struct {
	Session struct {
		Totals modelUsages `json:"model_usage"`
	} `json:"session"`
}

func hasBudget(h *agentrunner.Host) bool { return h.Options.Budget != agentrunner.Budget{} }

// openLedger learns what a resumed conversation has used before, if a budget needs that.
func (a *agent) openLedger(ctx context.Context) error {
	if !hasBudget(a.host) || a.host.Options.SessionID == "" {
		return nil
	}
	var report usageReport
	if err := a.client.Call(ctx, getUsage, &report); err != nil {
		return refused(err, agentrunner.ErrUnsupported, cannotCount)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ledger.totals = report.Session.Totals.spending()
	return nil
}

const cannotCount = "cannot keep the budget, since Claude Code does not tell its usage"

// holdToBudget answers the hook. A turn that must stop gets no answer until it has,
// since its interrupt would race with the next model call.
func (a *agent) holdToBudget(ctx context.Context) any {
	a.mu.Lock()
	t := a.mainTurnLocked()
	a.mu.Unlock()
	if t == nil {
		return hookReply{}
	}
	counted := make(chan struct{})
	pending := a.client.post(getUsage, func(body json.RawMessage, err error) {
		defer close(counted)
		a.ifRunning(t, func() {
			if err != nil {
				t.turn.Fail(agentrunner.Errorf(agentrunner.ErrUnsupported, "%s: %v", cannotCount, err))
				return
			}
			totals := jsonl.Decode[usageReport](body).Session.Totals.spending()
			t.sinceResult = totals.minus(a.ledger.totals).minus(a.ledger.advanced)
			t.reportUsage()
		})
	})
	defer pending.Forget()
	select {
	case <-counted:
	case <-ctx.Done():
	}
	if t.turn.Stopped() {
		select {
		case <-t.settled:
		case <-ctx.Done():
		}
	}
	return hookReply{}
}
