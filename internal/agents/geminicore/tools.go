package geminicore

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// toolKinds has the tools of Gemini CLI and Qwen Code. Any tool that is not here needs a decision.
var toolKinds = map[string]agentrunner.ToolKind{
	"run_shell_command": agentrunner.ToolExecute, "monitor": agentrunner.ToolExecute,
	"write_file": agentrunner.ToolEdit, "replace": agentrunner.ToolEdit, "edit": agentrunner.ToolEdit, "notebook_edit": agentrunner.ToolEdit,
	"read_file": agentrunner.ToolRead, "read_many_files": agentrunner.ToolRead, "read_mcp_resource": agentrunner.ToolRead,
	"get_internal_docs": agentrunner.ToolRead, "read_background_output": agentrunner.ToolRead, "skill": agentrunner.ToolRead,
	"glob": agentrunner.ToolSearch, "grep_search": agentrunner.ToolSearch, "list_directory": agentrunner.ToolSearch,
	"list_mcp_resources": agentrunner.ToolInternal, "tool_search": agentrunner.ToolInternal,
	"web_fetch": agentrunner.ToolFetch, "web_search": agentrunner.ToolFetch, "google_web_search": agentrunner.ToolFetch,
	"invoke_agent": agentrunner.ToolTask, "agent": agentrunner.ToolTask,
	"write_todos": agentrunner.ToolInternal, "todo_write": agentrunner.ToolInternal, "ask_user_question": agentrunner.ToolInternal,
	"update_topic": agentrunner.ToolInternal, "complete_task": agentrunner.ToolInternal, "activate_skill": agentrunner.ToolInternal,
	"list_background_processes": agentrunner.ToolInternal, "list_agents": agentrunner.ToolInternal, "get_goal": agentrunner.ToolInternal,
}

type toolCall struct {
	covered bool // the ACP server is about to ask, and the shim will ask again
	taken   bool // the shim has announced it
	running bool
	plan    []acp.PlanEntry // what the call makes the plan, if that is what it does
	parent  string
}

type toolInput struct {
	Command string `json:"command"`
	Todos   []struct {
		acp.PlanEntry
		Description string `json:"description"`
	} `json:"todos"`
	Questions []struct {
		Text     string               `json:"question"`
		Options  []agentrunner.Choice `json:"options"`
		Multiple bool                 `json:"multiSelect"`
	} `json:"questions"`
}

type permitReply struct {
	Allow   bool   `json:"allow"`
	Reason  string `json:"reason,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	// PlanTaken means that the call is not to run, since it would start the work.
	PlanTaken bool              `json:"planTaken,omitempty"`
	Answers   map[string]string `json:"answers,omitempty"`
}

func (s *turnState) permit(c *acp.Conversation, m *shimMessage) acp.Responder {
	turn := c.Turn()
	if trailsCancelledTurn := c.TurnFor(m.ID) != turn; trailsCancelledTurn {
		return func(context.Context) (any, error) { return permitReply{Stopped: true}, nil }
	}
	req := agentrunner.PermissionRequest{
		ID: m.ID, ParentID: m.Parent, Name: m.Name, Kind: toolKinds[m.Name], Title: m.Title,
		Input: m.Input, Paths: m.Paths, Diffs: adapter.Diffs(m.Changes), Server: m.Server,
		Dir: m.Dir, LeavesSandbox: m.Leaves,
	}
	var input toolInput
	switch unasked := req.Kind == agentrunner.ToolRead || req.Kind == agentrunner.ToolSearch || req.Kind == agentrunner.ToolTask; {
	case m.Server != "":
		req.Kind, req.Title, req.Paths = agentrunner.ToolMCP, "", nil
	case m.DraftsPlan && c.Planning():
		req.Kind = agentrunner.ToolInternal
	case req.Kind == "", unasked && m.Guarded:
		req.Kind = agentrunner.ToolOther
	default:
		_ = jsonl.Unmarshal(m.Input, &input) // the CLI has validated it
	}
	if req.Kind == agentrunner.ToolExecute {
		req.Command, req.Title = input.Command, ""
	}
	call := &toolCall{taken: true, running: true, parent: m.Parent}
	if input.Todos != nil {
		call.plan = []acp.PlanEntry{}
	}
	for _, todo := range input.Todos {
		call.plan = append(call.plan, acp.PlanEntry{Content: cmp.Or(todo.Content, todo.Description), Status: todo.Status})
	}
	s.calls[m.ID] = call
	c.Emit(adapter.ToolStart(req))
	if m.Plan != "" && m.Parent == "" && c.Planning() {
		c.SetPlan(m.Plan)
		return func(context.Context) (any, error) { return permitReply{PlanTaken: true}, nil }
	}
	return func(ctx context.Context) (any, error) {
		req.Rule = m.ruleAt(c.Host.Access())
		decision := turn.Permit(ctx, req)
		verdict := permitReply{Allow: decision.Allow, Reason: decision.Reason}
		if decision.Allow && req.Kind == agentrunner.ToolInternal && len(input.Questions) > 0 {
			verdict = input.ask(ctx, turn, req.ID)
		}
		verdict.Stopped = turn.Stopped() && !verdict.Allow
		return verdict, nil
	}
}

// ruleAt returns the setting that demands a decision about a call at a level, if one does.
func (m *shimMessage) ruleAt(level agentrunner.Access) string {
	if level == agentrunner.AccessFull {
		return cmp.Or(m.Rule, m.RuleAtFull)
	}
	return cmp.Or(m.Rule, m.RuleBelowFull)
}

func (input toolInput) ask(ctx context.Context, turn *agentrunner.Turn, id string) permitReply {
	req := agentrunner.QuestionRequest{ID: id, Kind: agentrunner.QuestionInput}
	for i, q := range input.Questions {
		req.Questions = append(req.Questions, agentrunner.Question{ID: strconv.Itoa(i), Text: q.Text, Choices: q.Options, Multiple: q.Multiple})
	}
	answer := turn.Ask(ctx, req)
	verdict := permitReply{Allow: answer.Accept, Reason: answer.Reason, Answers: map[string]string{}}
	for id, values := range answer.Values {
		verdict.Answers[id] = strings.Join(values, ", ")
	}
	return verdict
}

func (s *turnState) progress(c *acp.Conversation, m *shimMessage, ended bool) {
	call := s.calls[m.ID]
	if call == nil || !call.running {
		return // its turn is over
	}
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventToolUpdate, ID: m.ID, Output: m.Output, Replace: !ended}
	if ended {
		e.Type, e.ExitCode, e.IsError, e.Diffs = agentrunner.EventToolEnd, m.Exit, m.Failed, adapter.Diffs(m.Changes)
		call.running = false
	}
	c.Emit(e)
	if ended && !m.Failed && call.plan != nil {
		c.Apply(&acp.Update{Type: acp.UpdatePlan, Entries: call.plan, ToolCall: acp.ToolCall{ParentID: call.parent}})
	}
}

// nativeCall keeps the ACP server's word on a call that is stored, or that ends
// without the shim having seen it, as one with bad arguments does.
func (s *turnState) nativeCall(c *acp.Conversation, u *acp.Update, meta updateMeta) bool {
	name, _, named := strings.Cut(u.ID, "__") // Gemini's ids start with the name
	if u.Name, u.ParentID = meta.Tool, meta.Parent; named && u.Name == "" {
		u.Name = name
	}
	call := s.calls[u.ID]
	return c.Replaying() || (call == nil || !call.taken) && (u.Status == acp.StatusFailed || u.Status == acp.StatusCompleted)
}

func (s *turnState) permission(_ *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	call := s.calls[req.ToolCall.ID]
	if call == nil || !call.covered {
		return nil
	}
	call.covered = false
	return func(context.Context) (any, error) { return req.Pick(acp.AllowOnce), nil }
}
