package acp

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// answers returns the options that go on with the call this once. Where there are
// several, the agent is asking which, and that is for the user alone to say.
func (r *PermissionRequest) answers() []PermissionOption {
	return slices.DeleteFunc(slices.Clone(r.Options), func(o PermissionOption) bool { return o.Kind != AllowOnce })
}

// acts reports whether a call shows that it does more than ask the user.
func (t *Tool) acts() bool {
	reads := t.Kind == agentrunner.ToolRead || t.Kind == agentrunner.ToolSearch
	return t.changes || reads || t.line != "" || len(t.Paths) > 0
}

func (c *Conversation) isAboutNoCallLocked(call *ToolCall) bool {
	t := Tool{Asking: true}
	t.merge(call, c.Host.Options.Dir)
	return c.tools[call.ID] == nil && !t.acts() && !t.switchesMode
}

// Question returns what answers a permission request that is really a question,
// whose choices are its allow_once options. A declined one is rejected.
func (c *Conversation) Question(req *PermissionRequest) Responder {
	options, call := req.answers(), &req.ToolCall
	question := agentrunner.Question{ID: "0", Text: cmp.Or(call.Content.Text(), call.Title)}
	for _, o := range options {
		question.Choices = append(question.Choices, agentrunner.Choice{Label: cmp.Or(o.Name, o.ID)})
	}
	request := agentrunner.QuestionRequest{ID: call.ID, Kind: agentrunner.QuestionInput, Questions: []agentrunner.Question{question}}
	return c.ask(req, request, func(answer agentrunner.Answer) string {
		for i, choice := range question.Choices {
			if slices.Equal(answer.Values[question.ID], []string{choice.Label}) {
				return options[i].ID
			}
		}
		return ""
	})
}

// approvePlan puts a plan to the host, outside a turn that only plans.
func (c *Conversation) approvePlan(req *PermissionRequest, plan string) Responder {
	request := agentrunner.QuestionRequest{ID: req.ToolCall.ID, Kind: agentrunner.QuestionPlan, Text: plan}
	return c.ask(req, request, func(agentrunner.Answer) string { return req.Pick(AllowOnce).OptionID })
}

// ask answers req with the option that pick finds for the host's answer, if any.
func (c *Conversation) ask(req *PermissionRequest, question agentrunner.QuestionRequest, pick func(agentrunner.Answer) string) Responder {
	turn, life := c.TurnFor(question.ID), context.Background()
	if t := c.tools[question.ID]; t != nil {
		c.announceLocked(t)
		life = t.lifetime()
	}
	return func(ctx context.Context) (any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		answer := turn.Ask(ctx, question)
		switch option := pick(answer); {
		case turn.Stopped() || ctx.Err() != nil:
			return PermissionResult{}, nil
		case answer.Accept && option != "":
			return PermissionResult{OptionID: option}, nil
		}
		return req.Pick(RejectOnce), nil
	}
}
