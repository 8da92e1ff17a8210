package codexcli

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	return scratch.Setup{
		Files: map[string]string{".codex/config.toml": `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "` + url + `/v1"
wire_api = "responses"
request_max_retries = 1
stream_max_retries = 1
`},
		Tools: scratch.Tools{
			Shell: "exec_command",
			Plan:  "update_plan", Subagent: "spawn_agent", Question: "request_user_input",
		},
		Models: [2]string{"gpt-5.5", "gpt-6.3-astra"},
	}
}
