package agenttest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/diff"
)

// A performance is one turn of an [Agent]. Its usage counts words as tokens.
type performance struct {
	*scriptedSession
	turn  *agentrunner.Turn
	meter adapter.Meter
	// uncounted is what the model call that is under way has used.
	uncounted agentrunner.Usage
}

// emit reports an event, and stores it with the conversation.
func (p *performance) emit(e agentrunner.CodingAgentEvent) {
	p.agent.archive.add(p.id, e)
	p.turn.Emit(e)
}

// endModelCall counts a call. Only a budget needs to hear of each.
func (p *performance) endModelCall(isLast bool) {
	usage := p.meter.Spend(p.model, p.uncounted.Add(p.agent.CallUsage))
	p.uncounted = agentrunner.Usage{}
	if isLast || p.host.Options.Budget != (agentrunner.Budget{}) {
		p.turn.Emit(usage)
	}
}

// fail ends the turn with a model's failure, or tries again until the retry timeout.
func (p *performance) fail(ctx context.Context, s Step, parentID string) (agentrunner.Outcome, error) {
	failure := agentrunner.ModelError(s.status, s.text)
	if !failure.Retryable || p.host.Options.RetryTimeout == 0 || parentID != "" {
		return agentrunner.Outcome{}, failure
	}
	p.turn.Emit(adapter.Retry(failure, "the model call failed: "+s.text))
	if steps := p.agent.nextTurn(); steps != nil {
		return p.run(ctx, steps, "")
	}
	p.wait(nil)
	return agentrunner.Outcome{}, nil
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
			return p.fail(ctx, s, parentID)
		case stepDisconnect:
			return outcome, agentrunner.Errorf(agentrunner.ErrCrashed, "the scripted agent disconnected")
		case stepTokenLimit:
			outcome.StopReason = agentrunner.StopMaxTokens
		case stepPlan:
			p.plan(s, parentID)
		default:
			p.endModelCall(false)
			if denied, err := p.call(ctx, s, parentID); err != nil {
				return outcome, err
			} else if denied && s.ifDenied != nil {
				return p.run(ctx, s.ifDenied, parentID)
			}
		}
	}
	if parentID == "" {
		stoppedByBudget := !p.pause(0) && p.host.Options.Budget != (agentrunner.Budget{})
		if !stoppedByBudget {
			p.endModelCall(true)
		}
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
		p.uncounted.OutputTokens++
		p.emit(agentrunner.CodingAgentEvent{Type: kind, ParentID: parentID, Text: word})
	}
}

func (p *performance) plan(s Step, parentID string) {
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventPlan, ParentID: parentID}
	for i, item := range s.items {
		status := agentrunner.PlanPending
		if i < s.done {
			status = agentrunner.PlanCompleted
		} else if i == s.done {
			status = agentrunner.PlanInProgress
		}
		e.Plan = append(e.Plan, agentrunner.PlanStep{Text: item, Status: status})
	}
	p.emit(e)
}

// call pretends to run a tool.
func (p *performance) call(ctx context.Context, s Step, parentID string) (denied bool, err error) {
	req := s.permissionRequest()
	req.ID, req.ParentID = "call-"+rand.Text()[:8], parentID
	p.emit(agentrunner.CodingAgentEvent{
		Type: agentrunner.EventToolStart, ID: req.ID, ParentID: parentID, Name: req.Name, Kind: req.Kind,
		Title: req.Title, Input: req.Input, Command: req.Command, Paths: req.Paths,
	})
	end := agentrunner.CodingAgentEvent{Type: agentrunner.EventToolEnd, ID: req.ID, Output: s.output, IsError: s.exitCode != 0, Diffs: req.Diffs}
	if s.kind == stepQuestion {
		end.Output, end.IsError = p.ask(ctx, req.ID, s)
	} else if decision := p.turn.Permit(ctx, req); !decision.Allow {
		end.Output, end.IsError, denied = decision.Reason, true, true
	} else if s.kind == stepSubagent {
		if _, err := p.run(ctx, s.steps, req.ID); err != nil {
			return false, err
		}
	} else if s.kind == stepShell {
		end.ExitCode = &s.exitCode
		for line := range strings.Lines(s.output) {
			if p.pause(p.agent.Delay) {
				p.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolUpdate, ID: req.ID, Output: line})
			}
		}
	}
	if p.pause(p.agent.Delay) {
		p.emit(end)
	}
	return denied, nil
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
