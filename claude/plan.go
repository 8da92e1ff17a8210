package claude

import (
	"context"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func (a *agent) setMode(ctx context.Context, mode string) error {
	return a.client.Call(ctx, control{Subtype: "set_permission_mode", Mode: mode}, nil)
}

func (a *agent) leavePlanMode(ctx context.Context) {
	if a.setMode(ctx, "default") != nil {
		a.host.Restart() // a resume does not bring the mode back
	}
}

// planIn returns the plan of a call of ExitPlanMode.
func planIn(u use) string {
	return jsonl.Decode[struct {
		Plan string `json:"plan"`
	}](u.Input).Plan
}

// takePlanLocked serves ExitPlanMode in a turn that only plans. To allow it would
// tell the model to start the work.
func (a *agent) takePlanLocked(t *turn, u use) permissionReply {
	plan := planIn(u)
	if strings.TrimSpace(plan) == "" || a.host.Options.OutputSchema != nil {
		return deny("This turn only plans. Do not start the work: give the whole plan as your final answer.")
	}
	t.plan = plan
	if c := t.calls[u.ID]; c != nil {
		c.tookPlan = true
	}
	return permissionReply{Behavior: "deny", Message: planTaken, Interrupt: true}
}

const planTaken = "The plan has been passed on to the user. Wait for their next message."

// sayPlan makes a plan that was handed in the turn's last message, and so its output.
func (t *turn) sayPlan() {
	if t.plan != "" {
		t.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, ID: "plan-" + newUUID(), Text: t.plan})
	}
}

// approvePlan serves ExitPlanMode in any other turn. An approved plan leaves the
// access level as it is.
func approvePlan(ctx context.Context, t *agentrunner.Turn, u use) permissionReply {
	if answer := t.Ask(ctx, agentrunner.QuestionRequest{ID: u.ID, Kind: agentrunner.QuestionPlan, Text: planIn(u)}); !answer.Accept {
		return deny(answer.Reason)
	}
	return permissionReply{Behavior: "allow"}
}
