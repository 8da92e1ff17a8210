// Package copilot holds all that is known of GitHub Copilot CLI.
package copilot

import (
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
	if p.plugin, err = newPlugin(h); err != nil {
		return acp.Dialect{}, err
	}
	d := acp.Dialect{
		Command: nativeBinary(h),
		Flags:   append(rules.flags(), "--plugin-dir", p.plugin.folder, "--no-remote"),
		Env: []string{
			dollarVariable + "=$", "COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL",
			"COPILOT_HOOK_ALLOW_LOCALHOST=1", "COPILOT_HOOK_ALLOW_HTTP_AUTH_HOOKS=1",
		},
		Sharing:    newSharing(h, rules, p.plugin),
		ClientMeta: map[string]map[string][]string{"github.com/copilot": {"events": subscribedEvents}},
		OwnMCP:     true, Orderly: true, Anchored: true, StopPrompt: stopPrompt,

		Initialized: p.initialized, Opening: p.opening, Opened: p.opened, Leave: p.leave,
		SetAccess: p.setAccess, Commands: commands, Account: p.account.read,
		Rename: renameSession, Delete: deleteSession, Prompts: storedPrompts, Forget: forget,
		Prompt: p.prompt, Stoppable: p.stoppable, Finish: p.finish, Update: p.update, Tool: p.tool,
		Permission: p.permission, Extension: p.extension,
		Closed: func() { p.closed(h) }, StoredDir: func() string { return storedDir(h) },
	}
	switch {
	case h.Instructions() == "" && len(h.Options.MCPServers) == 0:
	case d.Sharing != nil && canHavePersona(h, rules):
		p.persona, d.OwnInstructions, d.CheckCall = newPersona(), true, keepPersona
		p.gate.briefing = h.Instructions() // a subagent inherits only the servers
	default:
		err = giveToProcess(h, &d)
	}
	return d, err
}

// giveToProcess has the launch give the host's instructions and MCP servers to all
// the conversations of the process.
func giveToProcess(h *agentrunner.Host, d *acp.Dialect) error {
	instructions, err := hostInstructions(h)
	d.OwnInstructions = instructions != ""
	if d.OwnInstructions {
		d.Env = append(d.Env, instructions)
	}
	var serversPath string
	if err == nil && len(h.Options.MCPServers) > 0 {
		serversPath, err = adapter.WriteJSON(h, "mcp.json", map[string]map[string]mcpServer{"mcpServers": mcpServers(h.Options.MCPServers)})
		d.Flags = append(d.Flags, "--additional-mcp-config", "@"+serversPath)
	}
	if d.Sharing != nil {
		d.Sharing.Key += project.Digest(serversPath) + h.Instructions()
	}
	return err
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

// dollarVariable holds "$": Copilot expands $NAME in every value of a server, once,
// and has no escape.
const dollarVariable = "AGENTRUNNER_DOLLAR"

// mcpServers returns the host's servers as a file has them, since Copilot takes no
// stdio server over ACP.
func mcpServers(servers []agentrunner.MCPServer) map[string]mcpServer {
	literal := strings.NewReplacer("$", "${"+dollarVariable+"}").Replace
	format := adapter.MCPFormat{
		Stdio:  adapter.MCPServer{Type: "local", Args: []string{}, Tools: []string{"*"}},
		HTTP:   adapter.MCPServer{Type: "http", Args: []string{}, Tools: []string{"*"}},
		Escape: literal, EscapeEnv: literal, EscapeHeader: literal,
	}
	byName := map[string]mcpServer{}
	for name, server := range format.Servers(servers) {
		byName[name] = mcpServer{server, math.MaxInt32}
	}
	return byName
}
