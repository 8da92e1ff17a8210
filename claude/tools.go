package claude

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// A call is a tool call that has not ended.
type call struct {
	name, parentID string
	kind           agentrunner.ToolKind
	input          toolInput
	dir            string // the shell's folder when it was made
	// approved identifies the input that the access level has let through.
	approved approval
	denied   bool // and reported as such
	// tookPlan means that we have denied it only to end the turn with its plan.
	tookPlan bool
	// detached means that its subagent works on in the background, and report is
	// how that ended.
	detached bool
	report   *task
}

// toolInput holds the inputs of the built-in tools that matter here.
type toolInput struct {
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
	Pattern      string `json:"pattern"`
	Glob         string `json:"glob"`
	Isolation    string `json:"isolation"`

	DisablesSandbox bool `json:"dangerouslyDisableSandbox"`

	Content    string `json:"content"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`

	Todos []struct {
		Content string                 `json:"content"`
		Status  agentrunner.PlanStatus `json:"status"`
	} `json:"todos"`
}

// glob returns the pattern that picks the files of a search.
func (in toolInput) glob(tool string) string {
	switch tool {
	case "Glob":
		return in.Pattern
	case "Grep":
		return in.Glob
	}
	return ""
}

// hidden reports whether a tool is plumbing, which gets no tool events.
func hidden(name string) bool {
	return name == "ToolSearch" || name == "StructuredOutput" || name == "TodoWrite"
}

// describe says what a call does, and decodes the input of a built-in tool.
func describe(name string, input json.RawMessage, servers []agentrunner.MCPServer) (agentrunner.PermissionRequest, toolInput) {
	req := claudecode.Describe(name, input, servers)
	if req.Kind == agentrunner.ToolMCP {
		return req, toolInput{}
	}
	return req, jsonl.Decode[toolInput](input)
}

func (f *feed) startCall(b *Block, parentID string) {
	if b.ID == "" || f.calls[b.ID] != nil {
		return
	}
	if len(f.calls) >= maxCalls {
		clear(f.calls)
	}
	req, in := describe(b.Name, b.Input, f.servers)
	f.calls[b.ID] = &call{name: b.Name, parentID: parentID, kind: req.Kind, input: in}
	if !hidden(b.Name) {
		req.ID, req.ParentID = b.ID, parentID
		f.emit(adapter.ToolStart(req))
	}
}

// denied reports a call that one of the user's rules or hooks has refused.
func (f *feed) denied(id, reason string) {
	if c := f.calls[id]; c != nil && !c.denied && c.kind != agentrunner.ToolInternal {
		c.denied = true
		f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventPermission, ID: id, Allowed: new(false), Text: reason})
	}
}

// exitStatus matches the only place where a failed command's status shows.
var exitStatus = regexp.MustCompile(`^Exit code (\d{1,10})(?:\n|$)`)

func (f *feed) endCall(b *Block, details *ToolDetails) {
	c := f.calls[b.ToolUseID]
	if c == nil {
		return
	}
	if details.Status == "async_launched" && !b.IsError && f.turn != nil {
		if c.detached = true; c.report != nil {
			f.endTask(*c.report)
		}
		return
	}
	delete(f.calls, b.ToolUseID)
	if c.name == "TodoWrite" && !b.IsError {
		plan := make([]agentrunner.PlanStep, len(c.input.Todos))
		for i, todo := range c.input.Todos {
			plan[i] = agentrunner.PlanStep{Text: todo.Content, Status: todo.Status}
		}
		f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventPlan, ParentID: c.parentID, Plan: plan})
	}
	if hidden(c.name) {
		return
	}
	end := agentrunner.CodingAgentEvent{Type: agentrunner.EventToolEnd, ID: b.ToolUseID, Output: b.Content.Text(), IsError: b.IsError}
	if c.tookPlan {
		end.Output, end.IsError = planTaken, false
	} else if b.IsError { // without the framing that is meant for the model
		end.Output = strings.TrimPrefix(end.Output, "PreToolUse:"+c.name+" hook error: ")
		if inner, ok := strings.CutPrefix(end.Output, "<tool_use_error>"); ok {
			end.Output = strings.TrimSuffix(inner, "</tool_use_error>")
		}
	}
	switch {
	case c.kind == agentrunner.ToolExecute && b.IsError:
		if m := exitStatus.FindStringSubmatch(end.Output); m != nil {
			code, _ := strconv.Atoi(m[1])
			end.ExitCode, end.Output = &code, end.Output[len(m[0]):]
		}
	case b.IsError:
	case c.kind == agentrunner.ToolExecute && details.Stdout != nil && details.BackgroundTaskID == "":
		if end.Output = *details.Stdout; details.ReturnCodeInterpretation == "" {
			end.ExitCode = new(0)
		}
	case c.kind == agentrunner.ToolEdit:
		end.Diffs = appliedDiffs(c.input, details)
	case c.kind == agentrunner.ToolTask:
		end.Output = cmp.Or(details.Content.Text(), end.Output)
	}
	f.emit(end)
}

// endTask ends the call of a subagent that worked in the background. Its tool
// result only said that it had begun.
func (f *feed) endTask(t task) {
	c := f.calls[t.ToolUseID]
	if c == nil {
		return
	}
	if c.report = &t; c.detached {
		delete(f.calls, t.ToolUseID)
		f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolEnd, ID: t.ToolUseID, Output: t.Summary, IsError: t.Status != "completed"})
	}
}
