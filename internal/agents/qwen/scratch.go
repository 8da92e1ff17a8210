package qwen

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	model := func(id, modalities string) string {
		return `{"id": "` + id + `", "envKey": "OPENAI_API_KEY", "baseUrl": "` + url + `/v1", "generationConfig": {"modalities": ` + modalities + `}}`
	}
	return scratch.Setup{
		Env: append(scratch.NodeCache(), "OPENAI_API_KEY="+scratch.Key),
		Files: map[string]string{".qwen/settings.json": `{
  "$version": 4,
  "security": {"auth": {"selectedType": "openai"}},
  "model": {"name": "one"},
  "modelProviders": {"openai": [` + model("one", `{"image": true, "pdf": true}`) + `, ` + model("two", `{"image": true}`) + `]},
  "tools": {"todoWrite": {"enabled": true}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false}
}`},
		Tools: scratch.Tools{
			Shell: "run_shell_command", WriteFile: "write_file", EditFile: "edit", ReadFile: "read_file",
			Plan: "todo_write", Subagent: "agent", Question: "ask_user_question",
		},
		Models: [2]string{"one", "two"},
	}
}
