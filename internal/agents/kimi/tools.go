package kimi

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func kindOf(tool string) agentrunner.ToolKind {
	switch tool {
	case "Bash":
		return agentrunner.ToolExecute
	case "Read", "ReadMediaFile":
		return agentrunner.ToolRead
	case "Grep", "Glob":
		return agentrunner.ToolSearch
	case "Write", "Edit":
		return agentrunner.ToolEdit
	case "FetchURL", "WebSearch":
		return agentrunner.ToolFetch
	case "Agent", "AgentSwarm":
		return agentrunner.ToolTask
	case "AskUserQuestion", "NotifyUser", "Skill", "select_tools", "TodoList", "EnterPlanMode", "ExitPlanMode",
		"TaskList", "TaskOutput", "TaskStop", "WaitFor", "CronList", "GetGoal", "UpdateGoal":
		return agentrunner.ToolInternal
	}
	if strings.HasPrefix(tool, "mcp__") {
		return agentrunner.ToolMCP
	}
	return agentrunner.ToolOther
}

// toolInput has the fields of Bash, Write and Edit.
type toolInput struct {
	Command    string `json:"command"`
	Dir        string `json:"cwd"`
	Content    string `json:"content"`
	Mode       string `json:"mode"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
}

type toolCall struct {
	agentrunner.PermissionRequest
	input    toolInput
	before   *string            // the file that it edits
	withdraw context.CancelFunc // ends its permission request
}

// start announces a call, unless that has been done.
func (p *process) start(c *acp.Conversation, m *message) *toolCall {
	if call := p.calls[m.ID]; call != nil {
		return call
	}
	call := describe(m, c.Host.Options.Dir)
	p.calls[m.ID] = call
	c.Emit(adapter.ToolStart(call.PermissionRequest))
	return call
}

func describe(m *message, dir string) *toolCall {
	call := &toolCall{input: jsonl.Decode[toolInput](m.Input), withdraw: func() {}}
	call.PermissionRequest = agentrunner.PermissionRequest{
		ID: m.ID, ParentID: m.Parent, Name: m.Name, Kind: kindOf(m.Name), Title: m.Title, Input: m.Input, Server: m.Server,
	}
	switch call.Kind {
	case agentrunner.ToolExecute:
		call.Title, call.Command, call.Dir = "", call.input.Command, filepath.Join(dir, call.input.Dir)
		if filepath.IsAbs(call.input.Dir) {
			call.Dir = filepath.Clean(call.input.Dir) // as Kimi does, before it follows links
		}
	case agentrunner.ToolRead, agentrunner.ToolSearch, agentrunner.ToolEdit:
		if m.Path == "" { // Kimi has refused it, or else it could be about any file
			call.Kind = agentrunner.ToolOther
		} else {
			call.Paths = []string{m.Path}
		}
	}
	if call.Kind == agentrunner.ToolEdit {
		call.before = adapter.FileText(m.Path)
		call.Diffs = call.diffs()
	}
	return call
}

// after returns the file as an edit leaves it, or nil if that cannot be told.
func (call *toolCall) after() *string {
	in, before := call.input, *cmp.Or(call.before, new(""))
	switch {
	case call.Name == "Write" && in.Mode == "append":
		return new(before + in.Content)
	case call.Name == "Write":
		return &in.Content
	case !strings.Contains(before, in.Old): // as in a file with CRLF, which Kimi shows with LF
		return nil
	case in.ReplaceAll:
		return new(strings.ReplaceAll(before, in.Old, in.New))
	}
	return new(strings.Replace(before, in.Old, in.New, 1))
}

func (call *toolCall) diffs() []agentrunner.Diff {
	if after := call.after(); after != nil {
		return adapter.Diffs([]adapter.FileChange{{Path: call.Paths[0], Before: call.before, After: after}})
	}
	return adapter.Changed(call.Paths[0], call.input.Old, call.input.New)
}

// verdict answers the shim's request for permission.
type verdict struct {
	Allow   bool   `json:"allow"`
	Reason  string `json:"reason,omitempty"`
	Stopped bool   `json:"stopped"`
}

func (p *process) permit(c *acp.Conversation, m *message) acp.Responder {
	call, turn := p.start(c, m), c.Turn()
	req := describe(m, c.Host.Options.Dir).PermissionRequest // the model may have given two calls one id
	if m.ForbiddenBy != "" {
		denial := adapter.ToolStart(req)
		denial.Type, denial.Allowed, denial.Text = agentrunner.EventPermission, new(false), "forbidden by "+m.ForbiddenBy
		c.Emit(denial)
		return func(context.Context) (any, error) { return verdict{Reason: denial.Text}, nil }
	}
	if req.Rule = m.Rule; c.Host.Access() != agentrunner.AccessFull {
		req.Rule = cmp.Or(m.Rule, m.Guard)
	}
	life, withdraw := context.WithCancel(context.Background())
	call.withdraw = withdraw
	return func(ctx context.Context) (any, error) {
		defer context.AfterFunc(ctx, withdraw)()
		decision := turn.Permit(life, req)
		return verdict{decision.Allow, decision.Reason, turn.Stopped()}, nil
	}
}

// exitStatus matches what Kimi adds to the output of a command that has failed.
var exitStatus = regexp.MustCompile(`\n?Command failed with exit code: (\d+)\.$`)

func (p *process) end(c *acp.Conversation, m *message) {
	call := p.calls[m.ID]
	if call == nil {
		return
	}
	call.withdraw()
	delete(p.calls, m.ID)
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventToolEnd, ID: m.ID, ParentID: m.Parent, Output: string(m.Text), IsError: m.Failed}
	if status := exitStatus.FindStringSubmatch(e.Output); status != nil && m.Failed && call.Kind == agentrunner.ToolExecute {
		code, _ := strconv.Atoi(status[1])
		e.Output, e.ExitCode = strings.TrimSuffix(e.Output, status[0]), &code
	}
	if call.Kind == agentrunner.ToolEdit && !m.Failed {
		e.Diffs = call.diffs()
		// Kimi asks about all the calls of one reply before it runs the first.
		for _, later := range p.calls {
			if later.Kind == agentrunner.ToolEdit && later.Paths[0] == call.Paths[0] {
				later.before = call.after()
			}
		}
	}
	c.Emit(e)
}

// describeReplayed corrects a call of a stored conversation, whose title is its tool's name.
func describeReplayed(_ *acp.Conversation, t *acp.Tool, _ *acp.ToolCall) {
	if kind := kindOf(t.Name); kind != agentrunner.ToolInternal {
		t.Kind = kind
	}
}
