package acp

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Decide takes in a call that waits for permission, and returns a function, for
// a [Responder], that gets the decision from [agentrunner.Turn.Permit].
func (c *Conversation) Decide(call *ToolCall) func(context.Context) agentrunner.Decision {
	if c.trailsLocked(call.ID) {
		return func(context.Context) agentrunner.Decision {
			return agentrunner.Decision{Reason: "the turn was stopped"}
		}
	}
	return c.decideLocked(c.trackLocked(call, true))
}

func (c *Conversation) decideLocked(t *Tool) func(context.Context) agentrunner.Decision {
	t.asked = true
	if t.switchesMode {
		c.SetPlan(cmp.Or(planIn(t), t.description))
	}
	c.announceLocked(t)
	turn, req, life := c.Turn(), t.request(), t.lifetime()
	return func(ctx context.Context) agentrunner.Decision {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		decision := turn.Permit(ctx, req)
		if decision.Allow {
			t.allowed.Store(&req)
		}
		return decision
	}
}

// request returns the call as the access level must see it. A read of unnamed
// files, or a command that is more than its line, could be anything.
func (t *Tool) request() agentrunner.PermissionRequest {
	req := t.PermissionRequest
	req.Paths = slices.Clone(req.Paths)
	if hasNoInput := len(req.Input) <= len("{}"); hasNoInput && t.description+t.draft != "" {
		req.Input, _ = jsonl.Marshal(map[string]string{"description": cmp.Or(t.description, t.draft)}) // text always encodes
	}
	seemsHarmless := req.Kind == agentrunner.ToolRead || req.Kind == agentrunner.ToolSearch || req.Kind == agentrunner.ToolInternal
	isEditorsView := t.line == "view" && len(req.Paths) > 0 // a widespread editor tool calls its operation "command"
	if seemsHarmless && t.line != "" && !isEditorsView {    // some agents give a command the kind of what it seems to do
		req.Kind, req.Command = agentrunner.ToolExecute, t.line
		if !isOnlyACommand(t.Input) { // or it is a read after all, with a command that hides it
			req.Kind = agentrunner.ToolOther
		}
	}
	unnamedRead := req.Kind == agentrunner.ToolRead && len(req.Paths) == 0
	if unnamedRead || req.Kind == agentrunner.ToolExecute && t.customized {
		req.Kind = agentrunner.ToolOther
	}
	return req
}

// permission never picks an option that reaches beyond the one call, since the
// agent may store such an answer in the user's settings.
func (c *Conversation) permission(req *PermissionRequest) Responder {
	if c.dialect.Permission != nil {
		if respond := c.dialect.Permission(c, req); respond != nil {
			return respond
		}
	}
	if c.strayLocked(req.SessionID, req.ToolCall.ID) {
		return answer(PermissionResult{})
	}
	isChoice := len(req.answers()) > 1
	if isChoice && c.isAboutNoCallLocked(&req.ToolCall) {
		return c.Question(req) // it starts none
	}
	t := c.trackLocked(&req.ToolCall, true)
	switch plan := planIn(t); {
	case t.switchesMode && c.Planning(): // the level denies it
	case isChoice && !t.acts():
		return c.Question(req)
	case t.switchesMode && plan != "":
		return c.approvePlan(req, plan)
	}
	turn, decide := c.Turn(), c.decideLocked(t)
	allow, reject := req.Pick(AllowOnce), req.Pick(RejectOnce)
	if allow.OptionID == "" {
		c.Emit(agentrunner.CodingAgentEvent{
			Type: agentrunner.EventPermission, ID: req.ToolCall.ID, Allowed: new(false),
			Text: "the agent offers no way to allow this call only once",
		})
		return answer(reject)
	}
	proceed := answer(allow)
	if isChoice { // no answer may get a call past the level
		proceed = c.Question(req)
	}
	return func(ctx context.Context) (any, error) {
		decision := decide(ctx)
		switch {
		case turn.Stopped() || ctx.Err() != nil:
			return PermissionResult{}, nil
		case decision.Allow:
			return proceed(ctx)
		}
		return reject, nil
	}
}

func answer(result any) Responder {
	return func(context.Context) (any, error) { return result, nil }
}
