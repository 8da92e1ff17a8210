package acp

import (
	"context"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// Decide takes in a call that waits for permission, and returns a function, for
// a [Responder], that gets the decision from [agentrunner.Turn.Permit].
func (c *Conversation) Decide(call *ToolCall) func(context.Context) agentrunner.Decision {
	t := c.trackLocked(call, true)
	c.announceLocked(t)
	if t.life == nil {
		t.life, t.withdraw = context.WithCancel(context.Background())
	}
	turn, req, life := c.Turn(), t.PermissionRequest, t.life
	req.Paths = slices.Clone(req.Paths)
	return func(ctx context.Context) agentrunner.Decision {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		return turn.Permit(ctx, req)
	}
}

// permission never picks an option that reaches beyond the one call, since the
// agent may store such an answer in the user's settings.
func (c *Conversation) permission(req *PermissionRequest) Responder {
	if c.dialect.Permission != nil {
		if respond := c.dialect.Permission(c, req); respond != nil {
			return respond
		}
	}
	if c.strayLocked(req.SessionID) {
		return answer(PermissionResult{})
	}
	turn, decide := c.Turn(), c.Decide(&req.ToolCall)
	allow, reject := req.Pick(AllowOnce), req.Pick(RejectOnce)
	if allow.OptionID == "" {
		c.Emit(agentrunner.CodingAgentEvent{
			Type: agentrunner.EventPermission, ID: req.ToolCall.ID, Allowed: new(false),
			Text: "the agent offers no way to allow this call only once",
		})
		return answer(reject)
	}
	return func(ctx context.Context) (any, error) {
		decision := decide(ctx)
		switch {
		case turn.Stopped() || ctx.Err() != nil:
			return PermissionResult{}, nil
		case decision.Allow:
			return allow, nil
		}
		return reject, nil
	}
}

func answer(result any) Responder {
	return func(context.Context) (any, error) { return result, nil }
}
