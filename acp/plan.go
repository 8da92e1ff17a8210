package acp

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// kindSwitchMode is the kind of the tool with which a model leaves plan mode.
const kindSwitchMode = "switch_mode"

// Planning reports whether the running turn was sent with [agentrunner.AsPlan].
func (c *Conversation) Planning() bool { return c.turn != nil && c.turn.planning }

// SetPlan takes a plan that the model has handed to a tool. In a turn that only
// plans, it becomes the last message, and so the output.
func (c *Conversation) SetPlan(text string) {
	if c.Planning() && text != "" {
		c.turn.plan = text
	}
}

// planIn returns the plan of a call that would leave plan mode.
func planIn(t *Tool) string {
	if !t.switchesMode {
		return ""
	}
	return jsonl.Decode[struct {
		Plan string `json:"plan"`
	}](t.Input).Plan
}

func (t *turn) sayPlan() {
	if t.plan != "" && t.err == nil && !t.Stopped() {
		t.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, ID: "plan", Text: t.plan})
		if t.result.StopReason == "cancelled" { // as some agents end a turn whose plan was not approved
			t.result.StopReason = "end_turn"
		}
	}
}
