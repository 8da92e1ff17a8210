package copilot

import (
	"os"
	"path/filepath"

	"github.com/agentrunner/agentrunner/internal/scratch"
)

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	const model = `"provider": "scripted", "capabilities": {"supports": {"vision": true}}`
	env := append(scratch.NodeCache(), "COPILOT_OFFLINE=true", "COPILOT_MODEL=scripted/one")
	// Copilot unpacks over 200 MB on its first start, so all scratch homes share the folder.
	if cache, err := os.UserCacheDir(); err == nil {
		env = append(env, "COPILOT_CACHE_HOME="+filepath.Join(cache, "agentrunner", "copilot"))
	}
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
