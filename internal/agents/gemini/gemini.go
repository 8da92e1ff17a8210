// Package gemini holds all that is known of Gemini CLI.
package gemini

import (
	"cmp"
	"context"
	"embed"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
	"github.com/agentrunner/agentrunner/internal/environ"
)

//go:embed shim.mjs tools.mjs rules.mjs history.mjs archive.mjs commands.mjs status.mjs sessions.mjs instructions.mjs retention.mjs
var modules embed.FS

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "gemini", Name: "Gemini CLI", Command: "gemini", Args: []string{"--acp"},
		Install: "npm install -g @google/gemini-cli", Login: "gemini",
		Probe: detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, ListSessions: true, History: true, RenameSession: true, DeleteSession: true, Rewind: true,
			ListModels: true, SetModel: true, Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
			Account: true, RetryTimeout: true, TokenBudget: true, Call: true,
			Subagents: true, LiveOutput: true, Plan: true, Usage: true, UsageByModel: true, HistoryTimes: true,
		},
		Dialect: dialect,
	}
}

// commandSign matches the start of what Gemini would take for a command.
var commandSign = regexp.MustCompile(`^[\s\v\pZ\x{FEFF}]*[/$]`)

func markText(text string) string {
	if commandSign.MatchString(text) {
		return geminicore.TextMark + text
	}
	return text
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	home := cmp.Or(h.Getenv("GEMINI_CLI_HOME"), environ.Home(h.Getenv))
	own := func(name string) string { return filepath.Join(home, ".gemini", name) }
	system, defaults := systemNames.Paths(h)
	cli := geminicore.CLI{
		Modules: modules, NoRelaunch: "GEMINI_CLI_NO_RELAUNCH", SandboxVariable: "GEMINI_SANDBOX",
		Home: home, UserSettings: own("settings.json"), SystemSettings: []string{system, defaults}, Unshared: unsharedSettings,
		StartFiles: []string{filepath.Join(home, ".env"), own(".env"), own("google_accounts.json")}, Login: own("oauth_creds.json"),
		Folder: ".gemini", Settings: heldSettings, Runs: []string{".env", ".gemini/.env", ".gemini/agents", ".gemini/commands"},
		Overridden: []string{"--skip-trust", "--session-file"}, Mark: markText,
	}
	d, err := cli.Dialect(h)
	// The bare names are unset: with either, Gemini takes itself for nested and refuses to start.
	d.Env = append(d.Env, "GEMINI_CLI_TRUST_WORKSPACE="+strconv.FormatBool(h.Options.TrustProject), "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NESTED_SESSION")
	d.Flags = []string{"--approval-mode=default"}
	// Gemini takes more models than it lists, and leaves it to the API to refuse one.
	d.Configure = func(ctx context.Context, c *acp.Conversation, model, _ string) error {
		return c.Client.Call(ctx, "session/set_model", struct {
			Session string `json:"sessionId"`
			Model   string `json:"modelId"`
		}{c.Session().ID, model}, nil)
	}
	d.OwnPlan, d.Prepare = true, planSwitch()
	d.Commands, d.Account = commands, account
	d.Sessions, d.Rename, d.Delete = sessions, rename, remove
	d.TakesFile = func(_ *acp.Conversation, mediaType string) bool { return mediaType == geminicore.PDF }
	return d, err
}
