package kimi

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// question puts a call of AskUserQuestion to the host.
func question(c *acp.Conversation, params json.RawMessage) acp.Responder {
	call := jsonl.Decode[struct {
		ID        string `json:"id"`
		Questions []struct {
			Text     string               `json:"question"`
			Choices  []agentrunner.Choice `json:"options"`
			Multiple bool                 `json:"multiSelect"`
		} `json:"questions"`
	}](params)
	turn, req := c.Turn(), agentrunner.QuestionRequest{ID: call.ID, Kind: agentrunner.QuestionInput}
	for i, q := range call.Questions {
		req.Questions = append(req.Questions, agentrunner.Question{ID: strconv.Itoa(i + 1), Text: q.Text, Choices: q.Choices, Multiple: q.Multiple})
	}
	return func(ctx context.Context) (any, error) {
		answer, byText := turn.Ask(ctx, req), map[string]string{}
		for _, q := range req.Questions {
			if values := answer.Values[q.ID]; len(values) > 0 {
				byText[q.Text] = strings.Join(values, ", ")
			}
		}
		return struct {
			Answers map[string]string `json:"answers,omitempty"`
		}{byText}, nil
	}
}

// permission answers the two requests that Kimi still makes over ACP.
func permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	switch req.ToolCall.Title {
	case "ExitPlanMode":
		return reviewPlan(c.Turn(), req)
	case "CreateGoal": // the shim then puts it to the access level
		return func(context.Context) (any, error) { return req.Pick(acp.AllowOnce), nil }
	}
	return nil
}

// reviewPlan asks about a plan, and about the approach if it offers several.
func reviewPlan(turn *agentrunner.Turn, req *acp.PermissionRequest) acp.Responder {
	_, id, _ := strings.Cut(req.ToolCall.ID, ":") // the number of the turn leads
	plan := req.ToolCall.Content[:min(1, len(req.ToolCall.Content))].Text()
	if strings.HasPrefix(plan, "Plan saved to: ") {
		_, plan, _ = strings.Cut(plan, "\n\n")
	}
	asked := agentrunner.QuestionRequest{ID: id, Kind: agentrunner.QuestionPlan, Text: plan}
	approach, byName := agentrunner.Question{ID: "approach", Text: "Which approach?"}, map[string]string{}
	for _, option := range req.Options {
		if option.Kind == acp.AllowOnce {
			approach.Choices, byName[option.Name] = append(approach.Choices, agentrunner.Choice{Label: option.Name}), option.ID
		}
	}
	if len(approach.Choices) > 1 {
		asked.Questions = []agentrunner.Question{approach}
	}
	return func(ctx context.Context) (any, error) {
		answer := turn.Ask(ctx, asked)
		if !answer.Accept { // any other refusal would leave all later turns in plan mode
			return acp.PermissionResult{OptionID: "plan_reject_and_exit"}, nil
		}
		// Kimi takes a plain approval even where it offers only approaches.
		picked := byName[strings.Join(answer.Values[approach.ID], "")]
		return acp.PermissionResult{OptionID: cmp.Or(picked, "plan_approve")}, nil
	}
}
