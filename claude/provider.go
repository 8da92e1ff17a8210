package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/probe"
)

// Provider runs Claude Code. The zero value is ready for use.
type Provider struct {
	// Deny holds permission rules in Claude Code's syntax, such as "WebSearch"
	// or "Bash(git push:*)". They hold at every access level.
	Deny []string
	// MaxTurns limits the model calls for one prompt, which then ends with
	// [agentrunner.StopMaxTurns]. Zero is no limit.
	MaxTurns int
	// IgnoreUserSettings leaves out the user's settings.json, with its hooks,
	// plugins and deny rules, and all MCP servers but the host's.
	IgnoreUserSettings bool
	// Settings are those of a settings.json, which must encode as JSON. They outrank
	// the user's and the project's, and their lists are added to theirs. They cannot
	// loosen the access level or an untrusted project's restrictions.
	Settings map[string]any
}

// Info describes the provider "claude".
func (Provider) Info() agentrunner.ProviderInfo {
	return agentrunner.ProviderInfo{
		ID: "claude", Name: "Claude Code", Command: "claude",
		Install: "npm install -g @anthropic-ai/claude-code", Login: "claude auth login",
	}
}

// Capabilities returns what Claude Code can do.
func (Provider) Capabilities() agentrunner.Capabilities {
	return agentrunner.Capabilities{
		Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
		ListModels: true, SetModel: true, Effort: true, Steer: true, Images: true, Commands: true,
		MCPStdio: true, MCPHTTP: true, Questions: true, Subagents: true, LiveOutput: true,
		Plan: true, Retract: true, Usage: true, Cost: true, NativeSchema: true,
		RenameSession: true, DeleteSession: true, Rewind: true, HistoryTimes: true, Account: true, Call: true,
		RetryTimeout: true, TokenBudget: true, CostBudget: true, CacheWrites: true, UsageByModel: true, OwnTurns: true,
	}
}

var uuidForm = regexp.MustCompile(`^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// checkSessionID refuses what Claude Code would look up as a title or a path.
func checkSessionID(id string) error {
	if !uuidForm.MatchString(id) {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "there is no conversation %q: Claude Code's ids are UUIDs", id)
	}
	return nil
}

// Detection says how providers.Detect examines the command.
func (Provider) Detection() probe.Spec { return claudecode.Probe() }

// Launch says how to start Claude Code for h.Options.
func (p Provider) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	o := &h.Options
	if p.MaxTurns < 0 {
		return agentrunner.Launch{}, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "MaxTurns is negative")
	}
	if err := p.checkArgs(h); err != nil {
		return agentrunner.Launch{}, err
	}
	setup, err := claudecode.NewSetup(h, p.Settings, p.Deny, p.IgnoreUserSettings)
	if err != nil {
		return agentrunner.Launch{}, err
	}
	holdAccess(setup.Settings)
	adapter.Skipped(h, setup.Skipped)
	h.AllowReads(claudecode.UserFiles(h)...)
	if setup.Text != nil {
		h.AllowReads(setup.Text.Readable...)
	}
	sessionID, flags := o.SessionID, p.flags(h)
	if o.SessionID != "" {
		if err := checkSessionID(o.SessionID); err != nil {
			return agentrunner.Launch{}, err
		}
		flags = append(flags, "--resume="+o.SessionID)
	}
	if o.Fork {
		flags = append(flags, "--fork-session")
	}
	if o.SessionID == "" || o.Fork {
		sessionID = newUUID() // Claude Code would name its own only after a prompt
		flags = append(flags, "--session-id="+sessionID)
	}
	return agentrunner.Launch{
		Flags: flags,
		Env: []string{
			// Left by a Claude Code that runs the host.
			"CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT",
			// It outranks the flag and later changes; flags passes it on as the default.
			effortVariable,
			claudecode.NeverSet,
			"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS=1",
			"CLAUDE_CODE_STARTUP_FAILURE_RESULTS=1",
			"CLAUDE_CODE_NO_MODEL_FALLBACK=1",
			"CLAUDE_CODE_ENABLE_APPEND_SUBAGENT_PROMPT=1",
			// Every model gets TodoWrite, which sends the whole plan each time.
			"CLAUDE_CODE_ENABLE_TODO_TOOLS=1", "CLAUDE_CODE_ENABLE_TASKS=0",
		},
		Connect: func(ctx context.Context, conn io.ReadWriteCloser) (agentrunner.Agent, error) {
			return connect(ctx, conn, h, sessionID, setup)
		},
	}, nil
}

const effortVariable = "CLAUDE_CODE_EFFORT_LEVEL"

func (p Provider) flags(h *agentrunner.Host) []string {
	o := &h.Options
	flags := []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
		"--include-partial-messages", "--forward-subagent-text", "--include-hook-events", "--thinking-display=summarized",
		"--permission-prompt-tool", "stdio", "--permission-mode", "default",
		"--await-initialize", "--initialize-fields=settings",
		// Naming them puts them on offer, so that a search needs no shell.
		"--allowedTools=Glob,Grep",
	}
	var sources []string
	if p.IgnoreUserSettings {
		flags = append(flags, "--strict-mcp-config")
	} else {
		sources = append(sources, "user")
	}
	if o.TrustProject {
		sources = append(sources, "project", "local")
	}
	flags = append(flags, "--setting-sources="+strings.Join(sources, ","))
	if o.Model != "" {
		flags = append(flags, "--model="+o.Model)
	}
	if effort := cmp.Or(o.Effort, h.Getenv(effortVariable)); effort != "" {
		flags = append(flags, "--effort="+effort)
	}
	if p.MaxTurns > 0 {
		flags = append(flags, "--max-turns="+strconv.Itoa(p.MaxTurns))
	}
	return flags
}

// initializeRequest carries all that must stay out of the arguments.
type initializeRequest struct {
	Subtype              string                         `json:"subtype"`
	AppendSystemPrompt   string                         `json:"appendSystemPrompt,omitempty"`
	AppendSubagentPrompt string                         `json:"appendSubagentSystemPrompt,omitempty"`
	SystemPromptSnapshot *bool                          `json:"systemPromptSnapshot,omitempty"`
	JSONSchema           json.RawMessage                `json:"jsonSchema,omitempty"`
	MCPServers           map[string]mcpServer           `json:"mcpServers,omitempty"`
	Subagents            map[string]claudecode.Subagent `json:"agents,omitempty"`
	Hooks                map[string][]hookMatcher       `json:"hooks,omitempty"`
	Settings             claudecode.Settings            `json:"settings"`
}

func newInitializeRequest(h *agentrunner.Host, setup *claudecode.Setup) initializeRequest {
	o := &h.Options
	req := initializeRequest{
		Subtype: "initialize", AppendSystemPrompt: h.Instructions(), JSONSchema: nativeSchema(o.OutputSchema),
		MCPServers: map[string]mcpServer{}, Hooks: ourHooks(setup.Text != nil, hasBudget(h)), Settings: setup.Settings,
	}
	for name, server := range claudecode.MCPFormat.Servers(o.MCPServers) {
		req.MCPServers[name] = mcpServer{MCPServer: server, TimeoutMS: hookSeconds * 1000}
	}
	if o.SessionID != "" {
		req.SystemPromptSnapshot = new(false) // or the stored prompt is used again
	}
	if text := setup.Text; text != nil {
		req.AppendSystemPrompt = text.AtStart + req.AppendSystemPrompt
		req.AppendSubagentPrompt, req.Subagents = text.AtStart, text.Subagents
	}
	return req
}

// holdAccess adds the settings that bring each call to the access level. They are the
// same at every level, so that it can change at any time.
func holdAccess(settings claudecode.Settings) {
	settings.Add("useAutoModeDuringPlan", false) // or a classifier decides commands in plan mode
	settings.Add("sandbox.autoAllowBashIfSandboxed", false)
	settings.Add("permissions.ask", []string{everyTool})
}

type mcpServer struct {
	adapter.MCPServer
	// TimeoutMS bounds a call, and also one that sends no progress.
	TimeoutMS int `json:"timeout"`
}
