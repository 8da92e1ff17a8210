package agenttest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/diff"
)

// A performance is one turn of an [Agent]. Its usage counts words as tokens.
type performance struct {
	agent *Agent
	turn  *agentrunner.Turn
	usage agentrunner.Usage
}

// run plays the steps of the main agent, or of the subagent with parentID.
func (p *performance) run(ctx context.Context, steps []Step, parentID string) (outcome agentrunner.Outcome, err error) {
	for _, s := range steps {
		if !p.pause(0) {
			break
		}
		switch s.kind {
		case stepThink:
			p.stream(agentrunner.EventThinkingDelta, s.text, parentID)
		case stepSay, stepStructured:
			p.stream(agentrunner.EventTextDelta, s.text, parentID)
		case stepWait:
			p.wait(s.release)
		case stepEndTurn:
		case stepFail:
			return outcome, agentrunner.ModelError(s.status, s.text)
		case stepDisconnect:
			return outcome, agentrunner.Errorf(agentrunner.ErrCrashed, "the scripted agent disconnected")
		case stepTokenLimit:
			outcome.StopReason = agentrunner.StopMaxTokens
		case stepPlan:
			p.plan(s.items, parentID)
		default:
			if err := p.call(ctx, s, parentID); err != nil {
				return outcome, err
			}
		}
	}
	if parentID == "" {
		p.pause(0)
		p.turn.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUsage, Usage: &p.usage})
	}
	return outcome, nil
}

// wait takes in steers until release closes. It reports false if the turn was
// interrupted first.
func (p *performance) wait(release <-chan struct{}) bool {
	for released := false; ; {
		select {
		case <-p.turn.Interrupted():
			return false
		default:
		}
		if released && len(p.turn.Steers()) == 0 {
			return true
		}
		select {
		case steer := <-p.turn.Steers():
			p.agent.hear(steer.Text)
			steer.Delivered()
		case <-p.turn.Interrupted():
		case <-release:
			released = true
		}
	}
}

func (p *performance) pause(d time.Duration) bool {
	over := make(chan struct{})
	if d <= 0 {
		close(over)
	} else {
		defer time.AfterFunc(d, func() { close(over) }).Stop()
	}
	return p.wait(over)
}

func (p *performance) stream(kind agentrunner.EventType, text, parentID string) {
	for _, word := range words(text) {
		if !p.pause(p.agent.Delay) {
			return
		}
		p.usage.OutputTokens++
		p.turn.Emit(agentrunner.CodingAgentEvent{Type: kind, ParentID: parentID, Text: word})
	}
}

func (p *performance) plan(items []string, parentID string) {
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventPlan, ParentID: parentID}
	status := agentrunner.PlanInProgress
	for _, item := range items {
		e.Plan = append(e.Plan, agentrunner.PlanStep{Text: item, Status: status})
		status = agentrunner.PlanPending
	}
	p.turn.Emit(e)
}

// call pretends to run a tool.
func (p *performance) call(ctx context.Context, s Step, parentID string) error {
	req := s.permissionRequest()
	req.ID, req.ParentID = "call-"+rand.Text()[:8], parentID
	p.turn.Emit(agentrunner.CodingAgentEvent{
		Type: agentrunner.EventToolStart, ID: req.ID, ParentID: parentID, Name: req.Name, Kind: req.Kind,
		Title: req.Title, Input: req.Input, Command: req.Command, Paths: req.Paths,
	})
	end := agentrunner.CodingAgentEvent{Type: agentrunner.EventToolEnd, ID: req.ID, Output: s.output, IsError: s.exitCode != 0, Diffs: req.Diffs}
	if s.kind == stepQuestion {
		end.Output, end.IsError = p.ask(ctx, req.ID, s)
	} else if decision := p.turn.Permit(ctx, req); !decision.Allow {
		end.Output, end.IsError = decision.Reason, true
	} else if s.kind == stepSubagent {
		if _, err := p.run(ctx, s.steps, req.ID); err != nil {
			return err
		}
	} else if s.kind == stepShell {
		end.ExitCode = &s.exitCode
		for line := range strings.Lines(s.output) {
			if p.pause(p.agent.Delay) {
				p.turn.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolUpdate, ID: req.ID, Output: line})
			}
		}
	}
	if p.pause(p.agent.Delay) {
		p.turn.Emit(end)
	}
	return nil
}

func (p *performance) ask(ctx context.Context, id string, s Step) (output string, declined bool) {
	question := agentrunner.Question{ID: "1", Text: s.text}
	for _, label := range s.items {
		question.Choices = append(question.Choices, agentrunner.Choice{Label: label})
	}
	answer := p.turn.Ask(ctx, agentrunner.QuestionRequest{ID: id, Kind: agentrunner.QuestionInput, Questions: []agentrunner.Question{question}})
	if !answer.Accept {
		return answer.Reason, true
	}
	return strings.Join(answer.Values[question.ID], ", "), false
}

// permissionRequest describes a step that is a tool call.
func (s Step) permissionRequest() agentrunner.PermissionRequest {
	req := agentrunner.PermissionRequest{Name: s.name, Kind: agentrunner.ToolOther, Input: s.input}
	describe := func(name string, kind agentrunner.ToolKind, key, value string) {
		req.Name, req.Kind = name, kind
		req.Input, _ = json.Marshal(map[string]string{key: value})
	}
	if s.path != "" {
		req.Paths = []string{s.path}
	}
	switch s.kind {
	case stepShell:
		describe("shell", agentrunner.ToolExecute, "command", s.text)
		req.Command = s.text
	case stepReadFile:
		describe("read", agentrunner.ToolRead, "path", s.path)
	case stepWriteFile:
		describe("write", agentrunner.ToolEdit, "path", s.path)
		req.Diffs = []agentrunner.Diff{{Path: s.path, Patch: diff.Unified(diff.Null, s.path, "", s.text)}}
	case stepEditFile:
		describe("edit", agentrunner.ToolEdit, "path", s.path)
		lines := func(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }
		req.Diffs = []agentrunner.Diff{{Path: s.path, Patch: diff.Unified(s.path, s.path, lines(s.old), lines(s.text))}}
	case stepMCP:
		req.Kind, req.Server = agentrunner.ToolMCP, s.server
	case stepSubagent:
		describe("subagent", agentrunner.ToolTask, "prompt", s.text)
		req.Title = s.text
	case stepQuestion:
		describe("question", agentrunner.ToolOther, "question", s.text)
		req.Title = s.text
	}
	return req
}
