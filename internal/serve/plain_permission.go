package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// The kinds of permission option, which also serve as their ids.
const (
	allowOnce   = "allow_once"
	allowAlways = "allow_always"
	rejectOnce  = "reject_once"
)

type permissionRequest struct {
	SessionID string             `json:"sessionId"`
	Call      toolCall           `json:"toolCall"`
	Options   []permissionOption `json:"options"`
}

type permissionOption struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type permissionResponse struct {
	Outcome struct {
		Outcome  string `json:"outcome"`
		OptionID string `json:"optionId"`
	} `json:"outcome"`
}

func option(kind, name string) permissionOption { return permissionOption{kind, kind, name} }

// choose returns the kind of the option that the client picked, or "" if it picked none.
func (t *plainConversation) choose(ctx context.Context, call toolCall, options ...permissionOption) (string, error) {
	call.Status = "pending"
	var reply permissionResponse
	err := t.server.Call(ctx, methodPermission, permissionRequest{t.conversation.ID, call, options}, &reply)
	if err != nil || reply.Outcome.Outcome != "selected" {
		return "", err
	}
	return reply.Outcome.OptionID, nil
}

func (t *plainConversation) Permit(ctx context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error) {
	call := describeTool(agentrunner.CodingAgentEvent{ID: req.ID, Name: req.Name, Kind: req.Kind, Title: req.Title, Input: req.Input, Paths: req.Paths})
	call.Content = append(textContent(detailsOf(req)), diffContent(req.Diffs)...)
	picked, err := t.choose(ctx, call,
		option(allowOnce, "Allow"), option(allowAlways, "Allow the same for this conversation"), option(rejectOnce, "Deny"))
	return agentrunner.Decision{Allow: picked == allowOnce || picked == allowAlways, Remember: picked == allowAlways}, err
}

// detailsOf returns what the user must know to decide, and the title may not say.
func detailsOf(req agentrunner.PermissionRequest) string {
	var details []string
	if req.Command != "" && req.Command != req.Title { // a title is one line, and may be cut short
		details = append(details, codeBlock(req.Command))
	}
	if req.Dir != "" {
		details = append(details, "It runs in "+req.Dir+".")
	}
	if req.LeavesSandbox {
		details = append(details, "It runs outside the agent's sandbox.")
	}
	if req.Rule != "" {
		details = append(details, "A setting demands this question: "+req.Rule)
	}
	return strings.Join(details, "\n\n")
}

// codeBlock keeps a client from reading text as Markdown, which could hide a part of it.
func codeBlock(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + text + "\n" + fence
}

// approvePlan asks as for a permission, which every client can show.
func (t *plainConversation) approvePlan(ctx context.Context, req agentrunner.QuestionRequest) (agentrunner.Answer, error) {
	call := toolCall{ID: cmp.Or(req.ID, rand.Text()), Title: "Approve the plan", Kind: "switch_mode", Content: textContent(req.Text)}
	picked, err := t.choose(ctx, call, option(allowOnce, "Approve"), option(rejectOnce, "Keep planning"))
	if req.ID == "" { // the call is none of the agent's, so no event will end it
		t.update(toolCall{Type: "tool_call_update", ID: call.ID, Status: "completed"})
	}
	return agentrunner.Answer{Accept: picked == allowOnce}, err
}
