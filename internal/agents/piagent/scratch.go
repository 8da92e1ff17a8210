package piagent

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	const model = `"reasoning": true, "input": ["text", "image"], "contextWindow": 200000, "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}`
	return scratch.Setup{
		Env: append(scratch.NodeCache(), "PI_OFFLINE=1", "PI_SKIP_VERSION_CHECK=1"),
		Files: map[string]string{
			".pi/agent/settings.json": `{"defaultProvider": "scripted", "defaultModel": "one", "retry": {"baseDelayMs": 300}}`,
			".pi/agent/models.json": `{"providers": {"scripted": {
  "baseUrl": "` + url + `/v1",
  "api": "openai-completions",
  "apiKey": "` + scratch.Key + `",
  "models": [{"id": "one", ` + model + `}, {"id": "two", ` + model + `}]
}}}`,
		},
		Tools: scratch.Tools{
			Shell: "bash", WriteFile: "write", EditFile: "edit", ReadFile: "read",
		},
		Models: [2]string{"scripted/one", "scripted/two"},
	}
}
