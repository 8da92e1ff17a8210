// Package kilo holds what Kilo has changed in OpenCode, of which it is a fork.
package kilo

import (
	"embed"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/opencode"
	"github.com/agentrunner/agentrunner/internal/scratch"
)

//go:embed plugin.mjs
var plugin embed.FS

// Provider describes the agent.
func Provider() agentrunner.Provider { return edition().Provider() }

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	setup := edition().Scratch(url)
	setup.Env = append(setup.Env, "KILO_TELEMETRY_LEVEL=off")
	// Without this, Kilo takes the config for an early user's, and lets it allow every command.
	setup.Files[".config/kilo/.bash-permission-migrated"] = ""
	return setup
}

func edition() *opencode.Edition {
	const readingCommands = `"bash": {"*": "ask", "git diff *": "allow", "git log *": "allow", "git show *": "allow", "git status *": "allow", "ls *": "allow"}`
	return &opencode.Edition{
		ID: "kilo", Name: "Kilo", Install: "npm install -g @kilocode/cli", OldestTested: "7.7.7",
		Configs: []string{"kilo", "opencode"}, Folders: hiddenFolders(),
		FolderConfigs: []string{"kilo.jsonc", "kilo.json", "opencode.jsonc", "opencode.json"},
		MainAgent:     "code", OtherAgents: []string{"plan", "ask", "debug", "orchestrator", "general", "explore", "scout"},
		Restraints: map[string]string{
			"plan": `{"edit": {"*": "deny", "*plans/*.md": "allow"}, ` + readingCommands + `}`,
			"ask":  `{"edit": "deny", "task": "deny", ` + readingCommands + `}`,
		},
		Routine: []string{"external_directory", "doom_loop", "bash", "recall", "kilo_memory_recall", "kilo_memory_save"},

		Env: []string{
			// Kilo sets this too late to withhold its tool "suggest", which waits for a screen.
			"KILO_CLIENT=acp",
			// Such a subagent outlives its turn, and then starts one that no client hears the end of.
			"KILO_EXPERIMENTAL_BACKGROUND_SUBAGENTS=false",
		},
		Plugin:        &plugin,
		InternalTools: []string{"board_post", "board_read", "goal_report", "plan_exit"},
		Unusable:      []string{"goal"},
		Guarded: `{"edit": {
			"AGENTS.md": "ask", "kilo.json": "ask", "kilo.jsonc": "ask", "opencode.json": "ask", "opencode.jsonc": "ask",
			".kilo/*": "ask", "*/.kilo/*": "ask", ".kilocode/*": "ask", "*/.kilocode/*": "ask",
			"*.kilo/plans/*": "allow", "*.kilocode/plans/*": "allow"}}`,
		HasSandbox: true, HangsOnEarlyCancel: true, Extras: extras{},
	}
}

func hiddenFolders() []string { return []string{".kilocode", ".kilo"} }
