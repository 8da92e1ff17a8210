// Package qwen holds all that is known of Qwen Code.
package qwen

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/policy"
)

//go:embed shim.mjs tools.mjs settings.mjs record.mjs retries.mjs sessions.mjs
var modules embed.FS

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "qwen", Name: "Qwen Code", Command: "qwen", Args: []string{"--acp"},
		Install: "npm install -g @qwen-code/qwen-code", Login: "qwen",
		Probe: detection(), Gated: true, PlanMode: "plan",
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, ListSessions: true, History: true, RenameSession: true, DeleteSession: true, Rewind: true,
			ListModels: true, SetModel: true, Effort: true,
			Images: true, Commands: true, MCPStdio: true, MCPHTTP: true, RetryTimeout: true, TokenBudget: true, Call: true,
			Questions: true, Subagents: true, LiveOutput: true, Plan: true, Usage: true, UsageByModel: true, HistoryTimes: true, OwnTurns: true,
		},
		Dialect: dialect,
	}
}

// mention matches what Qwen would attach to a prompt.
var mention = regexp.MustCompile(`(?i)@((?:ext|mcp):|(?:\\ |\S)+\.(?:avif|bmp|gif|hei[cf]|ico|jpe?g|png|svg|tiff?|webp)\b)`)

func markText(text string) string {
	if strings.HasPrefix(text, "/") {
		text = geminicore.TextMark + text
	}
	return mention.ReplaceAllString(text, "@"+geminicore.TextMark+"$1")
}

// gitPrograms names what Qwen's own "git status" would run for an untrusted project.
func gitPrograms(h *agentrunner.Host) (names []string) {
	if h.Options.TrustProject {
		return nil
	}
	programs, err := policy.RepositoryPrograms(h.Options.Dir, environ.ForAgent(h.Options.Env))
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return []string{"Qwen's summary of git status, since the repository's config cannot be read"}
	}
	for _, program := range programs {
		names = append(names, "Qwen's summary of git status, which could run "+program.String())
	}
	return names
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	home := environ.Home(h.Getenv)
	own := cmp.Or(h.Getenv("QWEN_HOME"), filepath.Join(home, ".qwen"))
	system, defaults := systemNames.Paths(h)
	cli := geminicore.CLI{
		Modules: modules, NoRelaunch: "QWEN_CODE_NO_RELAUNCH", SandboxVariable: "QWEN_SANDBOX",
		Home: home, UserSettings: filepath.Join(own, "settings.json"), SystemSettings: []string{system, defaults},
		StartFiles: []string{filepath.Join(own, ".env"), filepath.Join(home, ".qwen", ".env"), filepath.Join(home, ".env")},
		Folder:     ".qwen", Settings: heldSettings, Runs: []string{".env", ".mcp.json", ".qwen/.env", ".qwen/commands", ".qwen/workflows"},
		Overridden: []string{"--continue", "-c", "--fork-session", "--bare", "--safe-mode"}, GitPrograms: gitPrograms(h), Mark: markText,
	}
	d, err := cli.Dialect(h)
	env, envErr := settingsEnv(h)
	d.Env, d.Flags = append(d.Env, env...), []string{"--approval-mode=default"}
	d.Configure, d.Prepare, d.Commands, d.Rename, d.Delete = configure, prepare, commands, rename, remove
	d.TakesFile = takesFile
	watchWork(&d)
	return d, cmp.Or(err, envErr)
}

func configure(ctx context.Context, c *acp.Conversation, model, effort string) error {
	for _, choice := range c.Session().Option(acp.CategoryModel).Choices() {
		if strings.HasPrefix(choice.Value, model+"(") { // Qwen adds the kind of API
			return c.Configure(ctx, choice.Value, effort)
		}
	}
	return c.Configure(ctx, model, effort)
}
