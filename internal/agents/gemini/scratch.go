package gemini

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	return scratch.Setup{
		Env: append(scratch.NodeCache(), "GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY="+scratch.Key),
		Files: map[string]string{".gemini/settings.json": `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "model": {"name": "gemini-2.5-flash"},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false}
}`},
		Tools: scratch.Tools{
			Shell: "run_shell_command", WriteFile: "write_file", EditFile: "replace", ReadFile: "read_file",
			Plan: "write_todos", Subagent: "invoke_agent", Question: "ask_user",
		},
		Models: [2]string{"gemini-2.5-flash", "gemini-2.5-pro"},
	}
}
