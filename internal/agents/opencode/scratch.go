package opencode

import "github.com/agentrunner/agentrunner/internal/scratch"

// Scratch points the agent at the scripted model at url.
func Scratch(url string) scratch.Setup {
	setup := upstream().Scratch(url)
	// With these, OpenCode does not load npm to install its plugins' library.
	setup.Files[".config/opencode/node_modules/.keep"] = ""
	setup.Files[".config/opencode/package-lock.json"] = `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`
	return setup
}

// Scratch points the edition at the scripted model at url.
func (e *Edition) Scratch(url string) scratch.Setup {
	const model = `{
        "reasoning": true,
        "attachment": true,
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
        "limit": {"context": 200000, "output": 8000},
        "cost": {"input": 1, "output": 2},
        "variants": {"low": {"reasoningEffort": "low"}, "high": {"reasoningEffort": "high"}}
      }`
	return scratch.Setup{
		Env: []string{
			e.variable("DISABLE_MODELS_FETCH=1"), e.variable("DISABLE_AUTOUPDATE=1"),
			e.variable("DISABLE_DEFAULT_PLUGINS=1"), e.variable("DISABLE_LSP_DOWNLOAD=1"),
		},
		Files: map[string]string{
			// The catalogue that is built in takes a second to go through.
			".cache/" + e.ID + "/models.json": "{}",
			".config/" + e.ID + "/" + e.ID + ".json": `{
  "$schema": "https://opencode.ai/config.json",
  "model": "scripted/one",
  "enabled_providers": ["scripted"],
  "autoupdate": false,
  "share": "disabled",
  "agent": {"general-purpose": {"mode": "subagent", "description": "Runs an errand."}},
  "provider": {"scripted": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "` + url + `/v1", "apiKey": "` + scratch.Key + `"},
    "models": {
      "one": ` + model + `,
      "two": ` + model + `
    }
  }}
}`,
		},
		Tools: scratch.Tools{
			Shell: "bash", WriteFile: "write", EditFile: "edit", ReadFile: "read",
			Plan: "todowrite", Subagent: "task", Question: "question",
		},
		Models: [2]string{"scripted/one", "scripted/two"},
	}
}
