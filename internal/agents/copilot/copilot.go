// Package copilot holds all that is known of GitHub Copilot CLI.
package copilot

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/project"
)

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "copilot", Name: "GitHub Copilot CLI", Command: "copilot", Args: []string{"--acp"},
		Install: "npm install -g @github/copilot", Login: "copilot login",
		Probe: detection(), Gated: true,
		Modes: map[agentrunner.Access]string{agentrunner.AccessReadOnly: agentMode}, PlanMode: planMode,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, ListSessions: true, History: true,
			ListModels: true, SetModel: true, Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
			Subagents: true, LiveOutput: true, Retract: true, Usage: true,
			RenameSession: true, DeleteSession: true, Rewind: true, HistoryTimes: true, Call: true, OwnTurns: true,
			Account: true, RetryTimeout: true, TokenBudget: true, CacheWrites: true, UsageByModel: true,
		},
		Dialect: dialect,
	}
}

const (
	// agentMode is for every level. The third mode, autopilot, allows everything.
	agentMode = "https://agentclientprotocol.com/protocol/session-modes#agent"
	planMode  = "https://agentclientprotocol.com/protocol/session-modes#plan"
)

// ownFlags allow calls, or choose the mode, the folder, the conversation or the model.
var ownFlags = []string{
	"--allow-all", "--yolo", "--allow-all-tools", "--allow-all-paths", "--allow-all-urls", "--allow-tool", "--allow-url",
	"--assisted-approval", "--mode", "--autopilot", "--plan", "--remote", "--trust-folder", "-C", "--worktree", "-w",
	"--resume", "-r", "--continue", "--session-id", "--connect", "--model", "--prompt", "-p", "--interactive", "-i",
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	if err := adapter.RefuseFlags(h, ownFlags...); err != nil {
		return acp.Dialect{}, err
	}
	rules, err := readRules(h)
	if err != nil {
		return acp.Dialect{}, err
	}
	if !h.Options.TrustProject {
		projectServers, err := distrust(h, rules.subagents)
		if err != nil {
			return acp.Dialect{}, err
		}
		rules.servers = append(rules.servers, projectServers...)
	}
	p := newProcess(h, rules)
	if err := p.checkLevel(h); err != nil {
		return acp.Dialect{}, err
	}
	manifest, manifestErr := h.WriteFile("plugin/plugin.json", []byte(`{"name": "agentrunner", "hooks": "hooks.json"}`), false)
	plugin := filepath.Dir(manifest)
	servers, env := mcpConfig(h.Options.MCPServers)
	serversPath, serversErr := adapter.WriteJSON(h, "mcp.json", servers)
	instructions, instructionsErr := hostInstructions(h)
	if instructions != "" {
		env = append(env, instructions)
	}
	return acp.Dialect{
		Command: nativeBinary(h),
		Flags:   append(rules.flags(), "--plugin-dir", plugin, "--additional-mcp-config", "@"+serversPath, "--no-remote"),
		Env: append(env, "COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL",
			"COPILOT_HOOK_ALLOW_LOCALHOST=1", "COPILOT_HOOK_ALLOW_HTTP_AUTH_HOOKS=1"),
		ClientMeta:      map[string]map[string][]string{"github.com/copilot": {"events": subscribedEvents}},
		OwnInstructions: instructions != "", OwnMCP: true, Orderly: true, Anchored: true, StopPrompt: stopPrompt,
		Initialized: func(context.Context, *acp.Conversation) error {
			return p.gate.listen(filepath.Join(plugin, "hooks.json"))
		},
		Opened: func(_ context.Context, c *acp.Conversation) error {
			own := ownFolder(h)
			h.AllowReads(sessionFolder(h, c.Session().ID),
				filepath.Join(own, "skills"), filepath.Join(own, "installed-plugins"), "~/.agents/skills")
			return nil
		},
		SetAccess: p.setAccess, Commands: commands, Account: p.account.read,
		Rename: renameSession, Delete: deleteSession, Prompts: storedPrompts, Forget: forget,
		Closed: p.gate.close, StoredDir: func() string { return storedDir(h) },
		Prompt: p.prompt, Stoppable: p.stoppable, Finish: p.finish, Update: p.update, Tool: p.tool,
		Permission: p.permission, Extension: p.extension,
	}, cmp.Or(manifestErr, serversErr, instructionsErr)
}

// commands leaves out /cwd, which would move the tools from the folder that the level is about.
func commands(ctx context.Context, c *acp.Conversation) ([]agentrunner.Command, error) {
	listed, err := c.Commands(ctx)
	return slices.DeleteFunc(listed, func(command agentrunner.Command) bool { return command.Name == "cwd" }), err
}

// nativeBinary returns the program that npm's launcher would start, or "" if
// that is not plain. The launcher costs a start of Node, and hides how the program ends.
func nativeBinary(h *agentrunner.Host) string {
	if h.Options.Command != "" || len(h.Options.Wrapper) > 0 {
		return ""
	}
	launcher, err := h.LookPath("copilot")
	if err == nil {
		launcher, err = filepath.EvalSymlinks(launcher)
	}
	if err != nil || !strings.HasSuffix(launcher, "/@github/copilot/npm-loader.js") {
		return ""
	}
	root, arch := filepath.Dir(launcher), strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for _, scope := range []string{filepath.Join(root, "node_modules", "@github"), filepath.Dir(root)} {
		binary := filepath.Join(scope, "copilot-"+runtime.GOOS+"-"+arch, "copilot")
		if project.Exists(binary) && !project.Exists(filepath.Join(scope, "copilot-linuxmusl-"+arch)) {
			return binary
		}
	}
	return ""
}

// An mcpServer has the longest timeout that a JavaScript timer takes, in
// milliseconds. The default would end a call of a host's tool after minutes.
type mcpServer struct {
	adapter.MCPServer
	Timeout int `json:"timeout"`
}

// mcpConfig returns a config file of MCP servers, since Copilot takes no
// stdio server over ACP, and the variables that the file needs.
func mcpConfig(servers []agentrunner.MCPServer) (config map[string]map[string]mcpServer, env []string) {
	// Copilot expands $NAME in every value, once, and has no escape.
	const dollar = "AGENTRUNNER_DOLLAR"
	literal := strings.NewReplacer("$", "${"+dollar+"}").Replace
	format := adapter.MCPFormat{
		Stdio:  adapter.MCPServer{Type: "local", Args: []string{}, Tools: []string{"*"}},
		HTTP:   adapter.MCPServer{Type: "http", Args: []string{}, Tools: []string{"*"}},
		Escape: literal, EscapeEnv: literal, EscapeHeader: literal,
	}
	byName := map[string]mcpServer{}
	for name, server := range format.Servers(servers) {
		byName[name] = mcpServer{server, math.MaxInt32}
	}
	return map[string]map[string]mcpServer{"mcpServers": byName}, []string{dollar + "=$"}
}
