package agenttest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Home is a scratch home folder whose settings point one agent CLI at a [Model].
type Home struct {
	// Dir is the folder.
	Dir string

	// Env is for Options.Env. It sets the home folder and a dummy key, and unsets
	// every variable of this process but a few such as PATH, so that the CLI
	// finds none of the user's accounts or settings.
	Env []string

	// Models holds two names for Options.Model. The first is the default.
	Models [2]string
}

// dummyKey is the API key of every home. A Model accepts any.
const dummyKey = "agenttest-dummy-key"

// homeSettings is what points one CLI at a model.
type homeSettings struct {
	env    []string
	files  map[string]string // by slash-separated path in the home
	models [2]string
}

var homes = map[string]func(url string) homeSettings{
	"claude":   claudeHome,
	"codex":    codexHome,
	"opencode": openCodeHome,
	"pi":       piHome,
	"pi-rpc":   piHome,
	"gemini":   geminiHome,
}

// NewHome fills dir with the settings that point a provider's CLI at m. The
// provider is an id, such as "claude" or "codex". The caller removes dir.
func NewHome(dir, provider string, m *Model) (*Home, error) {
	known := maps.Clone(homes)
	maps.Copy(known, familyHomes)
	if known[provider] == nil {
		return nil, fmt.Errorf("agenttest: cannot point provider %q at a scripted model; use one of %s",
			provider, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("agenttest: %w", err)
	}
	settings := known[provider](m.URL)
	tmp := filepath.Join(dir, "tmp")
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return nil, fmt.Errorf("agenttest: %w", err)
	}
	for name, text := range settings.files {
		if err := createFile(filepath.Join(dir, filepath.FromSlash(name)), text); err != nil {
			return nil, fmt.Errorf("agenttest: %w", err)
		}
	}
	set := append([]string{
		"HOME=" + dir, "USERPROFILE=" + dir,
		"APPDATA=" + filepath.Join(dir, "AppData", "Roaming"), "LOCALAPPDATA=" + filepath.Join(dir, "AppData", "Local"),
		"TMPDIR=" + tmp, "TEMP=" + tmp, "TMP=" + tmp,
		"npm_config_offline=true",
	}, settings.env...)
	return &Home{Dir: dir, Env: append(inherited(set), set...), Models: settings.models}, nil
}

// createFile never replaces a file, so that a real home given by mistake keeps
// its settings.
func createFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := f.WriteString(text); err != nil {
		f.Close()
		return err
	}
	return f.Close()
}

// inherited names the variables of this process that a CLI must not see. No list
// of credentials is ever complete, so it names all but the known harmless ones.
func inherited(set []string) []string {
	keep := []string{"PATH", "LANG", "LC_ALL", "SHELL", "TERM", "TZ", "USER", "LOGNAME", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES"}
	for _, entry := range set {
		name, _, _ := strings.Cut(entry, "=")
		keep = append(keep, strings.ToUpper(name))
	}
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name != "" && !slices.Contains(keep, strings.ToUpper(name)) && !strings.HasPrefix(name, "AGENTRUNNER_") {
			names = append(names, name)
		}
	}
	return names
}

func claudeHome(url string) homeSettings {
	return homeSettings{
		env: []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + dummyKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		files: map[string]string{
			".claude/settings.json": `{"model": "claude-sonnet-4-6"}`,
		},
		models: [2]string{"claude-sonnet-4-6", "claude-opus-4-6"},
	}
}

func codexHome(url string) homeSettings {
	return homeSettings{
		files: map[string]string{".codex/config.toml": `model = "gpt-5.5"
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
		models: [2]string{"gpt-5.5", "gpt-6.3-astra"},
	}
}

func openCodeHome(url string) homeSettings {
	const model = `{
        "reasoning": true,
        "attachment": true,
        "modalities": {"input": ["text", "image"], "output": ["text"]},
        "limit": {"context": 200000, "output": 8000},
        "cost": {"input": 1, "output": 2},
        "variants": {"low": {"reasoningEffort": "low"}, "high": {"reasoningEffort": "high"}}
      }`
	return homeSettings{
		env: []string{
			"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1",
			"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		},
		files: map[string]string{".config/opencode/opencode.json": `{
  "$schema": "https://opencode.ai/config.json",
  "model": "scripted/one",
  "enabled_providers": ["scripted"],
  "autoupdate": false,
  "share": "disabled",
  "agent": {"general-purpose": {"mode": "subagent", "description": "Runs an errand."}},
  "provider": {"scripted": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "` + url + `/v1", "apiKey": "` + dummyKey + `"},
    "models": {
      "one": ` + model + `,
      "two": ` + model + `
    }
  }}
}`},
		models: [2]string{"scripted/one", "scripted/two"},
	}
}

func piHome(url string) homeSettings {
	const model = `"reasoning": true, "input": ["text", "image"], "contextWindow": 200000, "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}`
	return homeSettings{
		env: []string{"PI_OFFLINE=1", "PI_SKIP_VERSION_CHECK=1"},
		files: map[string]string{
			".pi/agent/settings.json": `{"defaultProvider": "scripted", "defaultModel": "one"}`,
			".pi/agent/models.json": `{"providers": {"scripted": {
  "baseUrl": "` + url + `/v1",
  "api": "openai-completions",
  "apiKey": "` + dummyKey + `",
  "models": [{"id": "one", ` + model + `}, {"id": "two", ` + model + `}]
}}}`,
		},
		models: [2]string{"scripted/one", "scripted/two"},
	}
}

func geminiHome(url string) homeSettings {
	return homeSettings{
		env: []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + dummyKey},
		files: map[string]string{".gemini/settings.json": `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "model": {"name": "gemini-2.5-flash"},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false}
}`},
		models: [2]string{"gemini-2.5-flash", "gemini-2.5-pro"},
	}
}
