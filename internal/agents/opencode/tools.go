package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	maxCalls = 4096
	// maxAsked is ample: a call waits for each answer before it asks again.
	maxAsked = 4
)

// toolKinds has OpenCode's own tools.
var toolKinds = map[string]agentrunner.ToolKind{
	"bash": agentrunner.ToolExecute, "task": agentrunner.ToolTask,
	"edit": agentrunner.ToolEdit, "write": agentrunner.ToolEdit, "apply_patch": agentrunner.ToolEdit,
	"read": agentrunner.ToolRead, "skill": agentrunner.ToolRead, "read_mcp_resource": agentrunner.ToolMCP,
	"glob": agentrunner.ToolSearch, "grep": agentrunner.ToolSearch, "lsp": agentrunner.ToolSearch,
	"list_mcp_resources": agentrunner.ToolInternal, "list_mcp_resource_templates": agentrunner.ToolInternal,
	"webfetch": agentrunner.ToolFetch, "websearch": agentrunner.ToolFetch,
	"todowrite": agentrunner.ToolInternal, "question": agentrunner.ToolInternal, "invalid": agentrunner.ToolInternal,
}

// toolCall is what the plugin and the ACP server know of a running call.
type toolCall struct {
	announced chan struct{}
	ready     bool // announced is closed
	request   agentrunner.PermissionRequest
	diffs     []agentrunner.Diff
	// named means that the ACP server has sent its first message, which alone has the
	// name. It sends none while a call of another conversation has the same id.
	named bool
	// ruled means that the call was allowed by a decision that a rule demanded.
	ruled atomic.Bool
	// asked has a way to decide each of OpenCode's own requests about the call.
	asked chan func(context.Context) bool
}

func (p *process) call(id string) *toolCall {
	if p.calls[id] == nil {
		if len(p.calls) >= maxCalls {
			clear(p.calls)
		}
		p.calls[id] = &toolCall{announced: make(chan struct{}), asked: make(chan func(context.Context) bool, maxAsked)}
	}
	return p.calls[id]
}

type toolInput struct {
	Command     string          `json:"command"`
	Workdir     string          `json:"workdir"`
	FilePath    string          `json:"filePath"`
	Path        string          `json:"path"`
	Pattern     string          `json:"pattern"`
	Include     string          `json:"include"`
	Subagent    string          `json:"subagent_type"`
	Name        string          `json:"name"`
	Server      string          `json:"server"`
	URI         string          `json:"uri"`
	URL         string          `json:"url"`
	Query       string          `json:"query"`
	Description string          `json:"description"`
	OldString   *string         `json:"oldString"`
	PatchText   string          `json:"patchText"`
	Todos       []acp.PlanEntry `json:"todos"`
}

// describe fills in req from its name and input, and returns the input.
func (p *process) describe(req *agentrunner.PermissionRequest) (input toolInput) {
	req.Kind, req.Title, req.Command, req.Dir, req.Paths = toolKinds[req.Name], "", "", "", nil
	if slices.Contains(p.edition.InternalTools, req.Name) {
		req.Kind = agentrunner.ToolInternal
	}
	if req.Kind == "" {
		if req.Kind, req.Server = agentrunner.ToolMCP, p.serverOf(req.Name); req.Server == "" {
			req.Kind = agentrunner.ToolOther
		}
		return input
	}
	_ = jsonl.Unmarshal(req.Input, &input) // there may be none yet
	switch {
	case req.Kind == agentrunner.ToolExecute:
		req.Command, req.Dir = input.Command, p.at.resolve(p.at.dir, input.Workdir)
		return input
	case req.Kind == agentrunner.ToolMCP:
		req.Server = input.Server
	case req.Name == "glob":
		req.Paths = p.searched(input.Path, input.Pattern)
	case req.Name == "grep":
		req.Paths = p.searched(input.Path, input.Include)
	case input.FilePath != "":
		req.Paths = []string{p.locate(input.FilePath)}
	}
	req.Paths = append(req.Paths, adapter.PatchPaths(input.PatchText)...)
	if subject := cmp.Or(input.Pattern, input.URL, input.Query, input.Description); subject != "" {
		req.Title = req.Name + " " + subject
	}
	return input
}

// locate returns a path as OpenCode passes it to the system.
func (p *process) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.at.dir, path)
}

// searched returns the folder of a search, and its glob within that.
func (p *process) searched(path, glob string) []string {
	folder := p.locate(path)
	switch {
	case glob == "":
		return []string{folder}
	case filepath.IsAbs(glob):
		return []string{folder, glob}
	}
	return []string{folder, folder + string(filepath.Separator) + glob}
}

var notInToolName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// serverOf returns the MCP server of a tool named <server>_<tool>. If the name
// fits several, one whose tools need a decision goes first.
func (p *process) serverOf(tool string) (server string) {
	for _, name := range p.setup.Load().servers {
		if !strings.HasPrefix(tool, notInToolName.ReplaceAllString(name, "_")+"_") {
			continue
		}
		server = name
		if !slices.ContainsFunc(p.options.MCPServers, func(s agentrunner.MCPServer) bool { return s.Name == name && !s.Ask }) {
			break
		}
	}
	return server
}

func (p *process) tool(c *acp.Conversation, t *acp.Tool, call *acp.ToolCall) {
	known := p.call(t.ID)
	if call.Kind != "" && (c.Replaying() || !known.named) {
		t.Name = guessToolName(t, call.Kind)
	}
	input := p.describe(&t.PermissionRequest)
	t.Ready = t.Status != acp.StatusPending // until then the input is {} or only the folder
	if t.Ready && !known.ready {
		known.ready = true
		close(known.announced)
	}
	if !t.Ended() {
		return
	}
	delete(p.calls, t.ID)
	if known.request.ID != "" {
		t.Diffs = known.diffs // OpenCode's own are fragments
	}
	switch {
	case t.Name == "invalid": // it stands in for a call that fits no tool
		t.IsError = true
	case t.Status == acp.StatusFailed:
	case t.Name == "todowrite":
		c.Apply(&acp.Update{Type: acp.UpdatePlan, Entries: input.Todos, ToolCall: acp.ToolCall{ParentID: t.ParentID}})
	case t.Name == "bash":
		var output struct {
			Metadata struct {
				Exit *int `json:"exit"`
			} `json:"metadata"`
		}
		_ = jsonl.Unmarshal(call.RawOutput, &output)
		t.ExitCode, t.IsError = output.Metadata.Exit, output.Metadata.Exit == nil // it was killed
	}
}

// guessToolName works out the name of a call that has only a title, as in a replay.
func guessToolName(t *acp.Tool, kind string) string {
	input := jsonl.Decode[toolInput](t.Input)
	switch {
	case kind == "edit" && input.PatchText != "":
		return "apply_patch"
	case kind == "edit" && input.OldString == nil:
		return "write"
	case kind == "other" && input.Todos != nil:
		return "todowrite"
	}
	names := map[string]string{"execute": "bash", "edit": "edit", "read": "read", "search": "grep", "fetch": "webfetch", "think": "task"}
	return cmp.Or(names[kind], t.Name)
}

// toolUpdate returns a subagent's call as the ACP server would have sent it.
func (m *pluginMessage) toolUpdate() *acp.Update {
	status := map[string]string{"completed": acp.StatusCompleted, "error": acp.StatusFailed}[m.Status]
	call := acp.ToolCall{
		ID: m.ID, ParentID: m.Parent, Name: m.Name, Status: cmp.Or(status, acp.StatusInProgress),
		RawInput: m.Input, Content: acp.Content{{Type: "text", Text: m.Output}},
	}
	if m.Exit != nil {
		call.RawOutput = json.RawMessage(`{"metadata":{"exit":` + string(m.Exit) + `}}`)
	}
	return &acp.Update{Type: acp.UpdateTool, ToolCall: call}
}
