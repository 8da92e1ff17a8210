package cline

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	const model = `{"contextWindow": 200000, "supportsReasoning": true, "inputPrice": 1, "outputPrice": 2}`
	return scratch.Setup{
		Env: []string{"CLINE_NO_AUTO_UPDATE=1", "CLINE_TELEMETRY_DISABLED=1"},
		Files: map[string]string{
			".cline/data/settings/providers.json": `{
  "version": 1,
  "lastUsedProvider": "scripted",
  "providers": {"scripted": {
    "updatedAt": "2026-01-01T00:00:00.000Z",
    "settings": {"provider": "scripted", "model": "one", "baseUrl": "` + url + `/v1", "apiKey": "` + scratch.Key + `"}
  }}
}`,
			".cline/data/settings/models.json": `{"version": 1, "providers": {"scripted": {
  "provider": {"name": "Scripted", "baseUrl": "` + url + `/v1"},
  "models": {"one": ` + model + `, "two": ` + model + `}
}}}`,
		},
		Tools:  scratch.Tools{Shell: "run_commands", WriteFile: "editor", EditFile: "editor", ReadFile: "read_files", Subagent: "spawn_agent"},
		Models: [2]string{"one", "two"},
	}
}
