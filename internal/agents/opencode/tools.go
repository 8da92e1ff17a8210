package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	// announceWait is how long a call waits for the ACP server to announce it, so
	// that its events come after the text before it.
	announceWait = 2 * time.Second
	maxCalls     = 4096
)

// toolKinds has OpenCode's own tools.
var toolKinds = map[string]agentrunner.ToolKind{
	"bash": agentrunner.ToolExecute, "task": agentrunner.ToolTask,
	"edit": agentrunner.ToolEdit, "write": agentrunner.ToolEdit, "apply_patch": agentrunner.ToolEdit,
	"read": agentrunner.ToolRead, "skill": agentrunner.ToolRead, "read_mcp_resource": agentrunner.ToolRead,
	"glob": agentrunner.ToolSearch, "grep": agentrunner.ToolSearch, "lsp": agentrunner.ToolSearch,
	"list_mcp_resources": agentrunner.ToolSearch, "list_mcp_resource_templates": agentrunner.ToolSearch,
	"webfetch": agentrunner.ToolFetch, "websearch": agentrunner.ToolFetch,
	"todowrite": agentrunner.ToolInternal, "question": agentrunner.ToolInternal, "invalid": agentrunner.ToolInternal,
}

// toolCall is what the plugin and the ACP server know of a running call.
type toolCall struct {
	announced chan struct{}
	ready     bool // announced is closed
	request   agentrunner.PermissionRequest
	diffs     []agentrunner.Diff
}

func (p *process) call(id string) *toolCall {
	if p.calls[id] == nil {
		if len(p.calls) >= maxCalls {
			clear(p.calls)
		}
		p.calls[id] = &toolCall{announced: make(chan struct{})}
	}
	return p.calls[id]
}

type toolInput struct {
	Command     string          `json:"command"`
	Workdir     string          `json:"workdir"`
	FilePath    string          `json:"filePath"`
	Path        string          `json:"path"`
	Pattern     string          `json:"pattern"`
	URL         string          `json:"url"`
	Query       string          `json:"query"`
	Description string          `json:"description"`
	OldString   *string         `json:"oldString"`
	PatchText   string          `json:"patchText"`
	Todos       []acp.PlanEntry `json:"todos"`
}

// describe fills in req from its name and input, and returns the input.
func (p *process) describe(req *agentrunner.PermissionRequest) (input toolInput) {
	req.Kind, req.Title, req.Command, req.Paths = toolKinds[req.Name], "", "", nil
	if req.Kind == "" {
		if req.Kind, req.Server = agentrunner.ToolMCP, p.serverOf(req.Name); req.Server == "" {
			req.Kind = agentrunner.ToolOther
		}
		return input
	}
	_ = jsonl.Unmarshal(req.Input, &input) // there may be none yet
	if path := cmp.Or(input.FilePath, input.Path, input.Workdir); path != "" {
		req.Paths = []string{path}
	}
	req.Paths = append(req.Paths, adapter.PatchPaths(input.PatchText)...)
	if req.Kind == agentrunner.ToolExecute {
		req.Command = input.Command
	} else if subject := cmp.Or(input.Pattern, input.URL, input.Query, input.Description); subject != "" {
		req.Title = req.Name + " " + subject
	}
	return input
}

var notInToolName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// serverOf returns the MCP server of a tool named <server>_<tool>. If the name
// fits several, one whose tools need a decision goes first.
func (p *process) serverOf(tool string) (server string) {
	names := p.servers.Load()
	if names == nil {
		return ""
	}
	for _, name := range *names {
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
	if c.Replaying() && call.Kind != "" {
		t.Name = storedToolName(t, call.Kind)
	}
	input := p.describe(&t.PermissionRequest)
	t.Ready = t.Status != acp.StatusPending // until then the input is {} or only the folder
	known := p.call(t.ID)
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

// storedToolName works out the name of a replayed call, which has only a title.
func storedToolName(t *acp.Tool, kind string) string {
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

type permitReply struct {
	Allow   bool   `json:"allow"`
	Stopped bool   `json:"stopped,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// permit answers the plugin, which holds every call before it runs.
func (p *process) permit(c *acp.Conversation, m *pluginMessage) acp.Responder {
	req := agentrunner.PermissionRequest{ID: m.ID, ParentID: m.Parent, Name: m.Name, Input: m.Input}
	p.describe(&req)
	if req.Kind == agentrunner.ToolEdit { // judged by the paths as OpenCode resolves them
		req.Paths, req.Diffs = nil, adapter.Diffs(m.Changes)
		for _, change := range m.Changes {
			req.Paths = append(req.Paths, change.Path)
		}
	}
	turn, call := c.Turn(), p.call(m.ID)
	call.request = req
	// A call that trails its turn must not be allowed in the background.
	orphan := turn == c.Host.Background
	return func(ctx context.Context) (any, error) {
		if orphan {
			return permitReply{Reason: "the turn has ended"}, nil
		}
		select {
		case <-call.announced:
		case <-time.After(announceWait):
		case <-turn.Interrupted():
		case <-ctx.Done():
		}
		decision := turn.Permit(ctx, req)
		return permitReply{Allow: decision.Allow, Stopped: turn.Stopped(), Reason: decision.Reason}, nil
	}
}

// permission answers OpenCode's own requests.
func (p *process) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	decide := p.confirm(c, req.ToolCall.ID, req.ToolCall.Kind == "read")
	turn := c.Turn()
	return func(ctx context.Context) (any, error) {
		switch allow := decide(ctx); {
		case turn.Stopped():
			return acp.PermissionResult{}, nil
		case allow:
			return req.Pick(acp.AllowOnce), nil
		}
		return req.Pick(acp.RejectOnce), nil
	}
}

// confirm decides what OpenCode's own rules ask about. The call has been
// allowed already, and nobody is asked twice. But a read was allowed unseen, and
// one that these rules guard, as they do .env, needs a decision. A request with
// no call is about the model repeating itself; its calls are each decided.
func (p *process) confirm(c *acp.Conversation, id string, read bool) func(context.Context) bool {
	turn := c.Turn()
	if !read || turn == c.Host.Background {
		allow := turn != c.Host.Background
		return func(context.Context) bool { return allow }
	}
	req := p.call(id).request
	req.ID, req.Kind = id, agentrunner.ToolOther
	return func(ctx context.Context) bool { return turn.Permit(ctx, req).Allow }
}
