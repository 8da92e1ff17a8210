package claudecode

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	return scratch.Setup{
		Env: []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + scratch.Key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		Files: map[string]string{
			".claude/settings.json": `{"model": "claude-sonnet-4-6"}`,
		},
		Tools: scratch.Tools{
			Shell: "Bash", WriteFile: "Write", EditFile: "Edit", ReadFile: "Read",
			Plan: "TodoWrite", Subagent: "Agent", Question: "AskUserQuestion",
		},
		Models: [2]string{"claude-sonnet-4-6", "claude-opus-4-6"},
	}
}
