package acpadapters

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// claudeProvider has one mode for all levels, in which a rule of ours makes every call ask.
func claudeProvider() *acp.Provider {
	can := acp.Provider{}.Capabilities()
	can.Commands = false // the adapter can take all prompts as plain text, or none
	return &acp.Provider{Modes: map[agentrunner.Access]string{agentrunner.AccessReadOnly: "default"}, Can: &can, Dialect: claudeDialect}
}

// claudeOptions are those of the Claude Agent SDK, which the adapter passes on.
type claudeOptions struct {
	Sources    []string                       `json:"settingSources"`
	Settings   claudecode.Settings            `json:"settings"`
	Subagents  map[string]claudecode.Subagent `json:"agents,omitempty"`
	MCPServers map[string]adapter.MCPServer   `json:"mcpServers"`
	Tools      []string                       `json:"allowedTools"`
	Env        map[string]string              `json:"env"`
	Verbatim   bool                           `json:"verbatimPrompts"`
	MayBypass  bool                           `json:"allowDangerouslySkipPermissions"`
}

type claude struct {
	loaded        claudecode.Loaded
	failedServers adapter.FailedServers
	// held is a chunk that is an error's text, unless the agent goes on after it.
	held    *acp.Update
	message string // the id of the last chunk
}

func claudeDialect(h *agentrunner.Host) (acp.Dialect, error) {
	setup, err := claudecode.NewSetup(h, nil, nil, false)
	if err != nil {
		return acp.Dialect{}, err
	}
	loaded, err := setup.FromFiles(h)
	if err != nil {
		return acp.Dialect{}, err
	}
	options := claudeOptions{
		Sources: []string{"user", "project", "local"}, Settings: setup.Settings,
		MCPServers: claudecode.MCPFormat.Servers(h.Options.MCPServers), Verbatim: true,
		Tools: []string{"Glob", "Grep"}, // naming them puts them on offer
		// A request does not say in which folder its command would run.
		Env: map[string]string{"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"},
	}
	options.Settings.Add("permissions.ask", []string{"*"})
	options.Settings.Add("sandbox.autoAllowBashIfSandboxed", false)
	instructions := h.Instructions()
	h.AllowReads(claudecode.UserFiles(h)...)
	if text := setup.Text; text != nil {
		options.Sources, options.Subagents, instructions = []string{"user"}, text.Subagents, text.AtStart+instructions
		h.AllowReads(text.Readable...)
	}
	adapter.Skipped(h, setup.Skipped)

	subscribed := []map[string]string{{"type": "system", "subtype": "api_retry"}, {"type": "system", "subtype": "init"}}
	a := &claude{loaded: loaded, failedServers: adapter.FailedServers{}}
	d := acp.Dialect{
		OwnInstructions: true, OwnMCP: true,
		SessionMeta: map[string]any{
			"systemPrompt": map[string]string{"append": instructions},
			"claudeCode":   map[string]any{"options": options, "emitRawSDKMessages": subscribed},
		},
		Update: a.update, Tool: a.tool, Permission: a.permission, Extension: a.extension, Finish: a.finish, Error: claudeError,
	}
	if loaded.Answerer != "" {
		refuseBelowFull(&d, "hooks.PermissionRequest in "+loaded.Answerer, "claude")
	}
	return d, nil
}

type claudeMeta struct {
	Claude struct {
		Tool   string `json:"toolName"`
		Parent string `json:"parentToolUseId"`
		Server struct {
			Name string `json:"name"`
		} `json:"mcpServer"`
		Response struct {
			Hunks []claudeHunk `json:"structuredPatch"`
		} `json:"toolResponse"`
	} `json:"claudeCode"`
}

type claudeInput struct {
	Pattern         string `json:"pattern"`
	Glob            string `json:"glob"`
	Isolation       string `json:"isolation"`
	DisablesSandbox bool   `json:"dangerouslyDisableSandbox"`
}

func (a *claude) tool(c *acp.Conversation, t *acp.Tool, call *acp.ToolCall) {
	meta, in := jsonl.Decode[claudeMeta](call.Meta).Claude, jsonl.Decode[claudeInput](t.Input)
	t.Name, t.ParentID = cmp.Or(meta.Tool, t.Name), cmp.Or(meta.Parent, t.ParentID)
	known := claudecode.Describe(t.Name, t.Input, c.Host.Options.MCPServers)
	t.Kind, t.Command, t.Paths, t.Dir = known.Kind, known.Command, known.Paths, ""
	t.Server = cmp.Or(meta.Server.Name, t.Server, known.Server)
	t.Hidden = t.Name == "ToolSearch"
	t.Ready = false // every call asks, and its input is whole by then
	t.LeavesSandbox = a.loaded.Sandboxed && in.DisablesSandbox

	resolve := func(dir, path string) string {
		path = strings.TrimFunc(path, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		return paths.Absolute(dir, environ.Home(c.Host.Getenv), path)
	}
	if t.Kind == agentrunner.ToolSearch && len(t.Paths) == 0 {
		t.Paths = []string{"."}
	}
	for i, path := range t.Paths {
		t.Paths[i] = resolve(c.Host.Options.Dir, path)
	}
	switch glob := map[string]string{"Glob": in.Pattern, "Grep": in.Glob}[t.Name]; {
	case glob != "":
		t.Paths = append(t.Paths, resolve(t.Paths[0], glob))
	case t.Name == "Skill": // it reads what Claude Code has listed, and no named file
		t.Kind = agentrunner.ToolInternal
	case t.Name == "EnterPlanMode", t.Kind == agentrunner.ToolTask && in.Isolation != "":
		t.Kind = agentrunner.ToolOther // it changes the mode, or makes a git worktree
	}
	if patch := patchOf(meta.Response.Hunks); patch != "" && len(t.Paths) > 0 {
		t.Diffs = adapter.Patched(t.Paths[0], t.Paths[0], patch)
	}
	if t.Kind != agentrunner.ToolExecute { // the content has the same in a fence
		t.Output = cmp.Or(jsonl.Decode[string](call.RawOutput), t.Output)
	}
	if rule := a.loaded.Rules.Asking(ruleCall(t.PermissionRequest)); rule != "" {
		t.Rule = "the ask rule " + rule
	}
}

func ruleCall(req agentrunner.PermissionRequest) claudecode.Call {
	c := claudecode.Call{Tool: req.Name, Command: req.Command, Input: string(req.Input)}
	if len(req.Paths) > 0 && req.Kind != agentrunner.ToolSearch {
		c.File = filepath.Clean(req.Paths[0])
	}
	return c
}

// permission keeps a deny rule that Claude Code would turn into a question.
func (a *claude) permission(c *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	rule := a.loaded.Rules.DenyingGit(ruleCall(claudecode.Describe("Bash", req.ToolCall.RawInput, nil)))
	if rule == "" {
		return nil
	}
	c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventPermission, ID: req.ToolCall.ID, Allowed: new(false), Text: "denied by the rule " + rule})
	return func(context.Context) (any, error) { return req.Pick(acp.RejectOnce), nil }
}
