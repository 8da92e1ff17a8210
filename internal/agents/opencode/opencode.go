// Package opencode holds all that is known of OpenCode.
package opencode

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed plugin.mjs
var pluginSource []byte

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "opencode", Name: "OpenCode", Command: "opencode", Args: []string{"acp"},
		Install: "npm install -g opencode-ai", Login: "opencode auth login",
		Probe: detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
			ListModels: true, SetModel: true, Effort: true, Steer: true,
			Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
			Questions: true, Subagents: true, LiveOutput: true, Plan: true, Retract: true, Usage: true, Cost: true,
		},
		Dialect: dialect,
	}
}

// pluginSettings are the plugin's Settings. They travel in a file of their
// own, since OpenCode expands {env:..} and {file:..} anywhere in its config.
type pluginSettings struct {
	Instructions string             `json:"instructions"`
	TrustProject bool               `json:"trustProject"`
	HostEnv      map[string]*string `json:"hostEnv"`
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	if path := projectPlugins(h); path != "" && !h.Options.TrustProject {
		return acp.Dialect{}, agentrunner.Errorf(agentrunner.ErrUnsupported, "opencode cannot be kept from running the plugins of %s: trust the project, or remove them", path)
	}
	env, err := pluginEnv(h)
	if err != nil {
		return acp.Dialect{}, err
	}
	err = shim.WriteChannel(h, pluginSettings{h.Instructions(), h.Options.TrustProject, shim.ReplacedEnv(h, env)})
	p := &process{options: &h.Options}
	p.reset()
	return acp.Dialect{
		// No flag closes OpenCode's HTTP port, and the user's config could move
		// it to every interface.
		Flags: []string{"--hostname", "127.0.0.1", "--mdns=false"},
		Env:   env, OwnInstructions: true, Orderly: true,
		LockMessages: []string{"failed query:"},
		Opened:       p.opened, Models: listModels, Steer: p.steer, Finish: p.finish,
		Update: p.update, Tool: p.tool, Permission: p.permission, Extension: p.extension, Error: explainError,
	}, err
}

// These match a config that may name a plugin, also behind escapes or comments.
var (
	noPlugins    = regexp.MustCompile(`"plugins?"\s*:\s*\[\s*\]`)
	namesPlugins = regexp.MustCompile(`"plugins?"|\\u00[67]`)
)

// projectPlugins returns a file or folder of the project that has plugins,
// or "". OpenCode imports them even with OPENCODE_DISABLE_PROJECT_CONFIG.
func projectPlugins(h *agentrunner.Host) string {
	for _, dir := range project.Folders(h) {
		for _, name := range []string{".opencode/plugin", ".opencode/plugins"} {
			if entries, _ := os.ReadDir(filepath.Join(dir, name)); len(entries) > 0 {
				return filepath.Join(dir, name)
			}
		}
		for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
			path := filepath.Join(dir, name)
			if text, ok := project.ReadFile(path); project.Exists(path) && (!ok || namesPlugins.Match(noPlugins.ReplaceAll(text, nil))) {
				return path
			}
		}
	}
	return ""
}

func pluginEnv(h *agentrunner.Host) ([]string, error) {
	plugin, err := h.WriteFile("agents/opencode/agentrunner.mjs", pluginSource, false)
	if err != nil {
		return nil, err
	}
	config, err := withPlugin(h.Getenv("OPENCODE_CONFIG_CONTENT"), plugin)
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "OPENCODE_CONFIG_CONTENT must be plain JSON, so that a plugin can be added to it: %v", err)
	}
	env := []string{
		"OPENCODE_CONFIG_CONTENT=" + config,
		"OPENCODE_SERVER_USERNAME=opencode", "OPENCODE_SERVER_PASSWORD=" + rand.Text(),
		"OPENCODE_ENABLE_QUESTION_TOOL=1",
		// Before it loads any plugin, OpenCode waits for an npm install that
		// would retry for over a minute on a machine that is offline.
		"npm_config_fetch_retries=0", "npm_config_fetch_timeout=10000",
	}
	if !h.Options.TrustProject {
		env = append(env, "OPENCODE_DISABLE_PROJECT_CONFIG=1")
	}
	return env, nil
}

// withPlugin adds a plugin to a config, and keeps the order of the keys within
// its sections, which decides among permission rules.
func withPlugin(config, path string) (string, error) {
	sections := map[string]json.RawMessage{}
	if strings.TrimSpace(config) != "" {
		if err := json.Unmarshal([]byte(config), &sections); err != nil {
			return "", err
		}
	}
	var plugins []any
	if list, ok := sections["plugin"]; ok {
		if err := json.Unmarshal(list, &plugins); err != nil {
			return "", err
		}
	}
	merged := map[string]any{}
	for name, section := range sections {
		merged[name] = section
	}
	merged["plugin"] = append(plugins, shim.FileURL(path))
	text, err := json.Marshal(merged)
	return string(text), err
}

// explainError knows that OpenCode does not say when a session is missing.
func explainError(method string, err *acp.Error) *agentrunner.Error {
	resuming := method == "session/resume" || method == "session/load" || method == "session/fork"
	if resuming && strings.Contains(err.Message, "service failure") && strings.Contains(string(err.Data), `"session"`) {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "OpenCode has no such conversation (%s)", err.Message)
	}
	return nil
}
