package kimi

import (
	"fmt"

	"github.com/agentrunner/agentrunner/internal/scratch"
)

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	const model = `
[models.%[1]s]
provider = "scripted"
model = %[1]q
max_context_size = 200000
capabilities = ["tool_use", "thinking", "image_in"]
support_efforts = ["low", "high"]
`
	return scratch.Setup{
		Env: append(scratch.NodeCache(), "KIMI_DISABLE_TELEMETRY=1", "KIMI_CODE_NO_AUTO_UPDATE=1"),
		Files: map[string]string{".kimi-code/config.toml": `default_model = "one"

[providers.scripted]
type = "openai"
base_url = "` + url + `/v1"
api_key = "` + scratch.Key + `"
` + fmt.Sprintf(model, "one") + fmt.Sprintf(model, "two")},
		Tools: scratch.Tools{
			Shell: "Bash", WriteFile: "Write", EditFile: "Edit", ReadFile: "Read",
			Plan: "TodoList", Subagent: "Agent", Question: "AskUserQuestion",
		},
		Models: [2]string{"one", "two"},
	}
}
