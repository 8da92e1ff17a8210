package agenttest

import (
	"os"
	"path/filepath"
)

// familyHomes holds the settings of further ACP agents, by provider id.
var familyHomes = map[string]func(url string) homeSettings{"copilot": copilotHome, "qwen": qwenHome}

// familyToolsets holds those agents' names for their tools.
var familyToolsets = []toolset{
	{ // GitHub Copilot CLI
		stepShell: "bash", stepWriteFile: "create", stepEditFile: "edit", stepReadFile: "view",
		stepPlan: "update_todo", stepSubagent: "task", stepQuestion: "ask_user",
	},
	{ // Qwen Code
		stepShell: "run_shell_command", stepWriteFile: "write_file", stepEditFile: "edit", stepReadFile: "read_file",
		stepPlan: "todo_write", stepSubagent: "agent", stepQuestion: "ask_user_question",
	},
}

func copilotHome(url string) homeSettings {
	const model = `"provider": "scripted", "capabilities": {"supports": {"vision": true}}`
	env := []string{"COPILOT_OFFLINE=true", "COPILOT_MODEL=scripted/one"}
	// Copilot unpacks over 200 MB on its first start, so the homes share that.
	if cache, err := os.UserCacheDir(); err == nil {
		env = append(env, "COPILOT_CACHE_HOME="+filepath.Join(cache, "agentrunner", "copilot"))
	}
	return homeSettings{
		env: env,
		files: map[string]string{".copilot/providers.json": `{
  "providers": [{"name": "scripted", "type": "openai", "baseUrl": "` + url + `/v1", "apiKey": "` + dummyKey + `"}],
  "models": [{"id": "one", ` + model + `}, {"id": "two", ` + model + `}]
}`},
		models: [2]string{"scripted/one", "scripted/two"},
	}
}

func qwenHome(url string) homeSettings {
	model := `"envKey": "OPENAI_API_KEY", "baseUrl": "` + url + `/v1", "generationConfig": {"modalities": {"image": true}}`
	return homeSettings{
		env: []string{"OPENAI_API_KEY=" + dummyKey},
		files: map[string]string{".qwen/settings.json": `{
  "$version": 4,
  "security": {"auth": {"selectedType": "openai"}},
  "model": {"name": "one"},
  "modelProviders": {"openai": [{"id": "one", ` + model + `}, {"id": "two", ` + model + `}]},
  "tools": {"todoWrite": {"enabled": true}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false}
}`},
		models: [2]string{"one", "two"},
	}
}
