package copilot

import (
	"slices"

	"github.com/agentrunner/agentrunner/internal/scratch"
)

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	const model = `"provider": "scripted", "capabilities": {"supports": {"vision": true}}`
	// Copilot unpacks over 200 MB on its first start, and compiles its JavaScript.
	env := slices.Concat([]string{"COPILOT_OFFLINE=true", "COPILOT_MODEL=scripted/one"},
		scratch.SharedCache("COPILOT_CACHE_HOME", "copilot"), scratch.SharedCache("NODE_COMPILE_CACHE", "node"))
	return scratch.Setup{
		Env: env,
		Files: map[string]string{".copilot/providers.json": `{
  "providers": [{"name": "scripted", "type": "openai", "baseUrl": "` + url + `/v1", "apiKey": "` + scratch.Key + `"}],
  "models": [{"id": "one", ` + model + `}, {"id": "two", ` + model + `}]
}`},
		Tools: scratch.Tools{
			Shell: "bash", WriteFile: "create", EditFile: "edit", ReadFile: "view",
			Plan: "update_todo", Subagent: "task", Question: "ask_user",
		},
		Models: [2]string{"scripted/one", "scripted/two"},
	}
}
