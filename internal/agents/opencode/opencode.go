// Package opencode holds all that is known of OpenCode.
package opencode

import (
	"cmp"
	"crypto/rand"
	"embed"
	"encoding/json"
	"path/filepath"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed plugin.mjs config.mjs edits.mjs reporter.mjs untrusted.mjs usage.mjs
var pluginModules embed.FS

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
	Instructions string `json:"instructions"`
	// Project is nil if it is trusted.
	Project *untrustedProject  `json:"project"`
	HostEnv map[string]*string `json:"hostEnv"`
	// HostVariables and HostServers are the names in Options.Env and Options.MCPServers.
	HostVariables []string `json:"hostVariables,omitempty"`
	HostServers   []string `json:"hostServers,omitempty"`
}

func writeSettings(h *agentrunner.Host, untrusted *untrustedProject, env []string) error {
	settings := pluginSettings{Instructions: h.Instructions(), Project: untrusted, HostEnv: shim.ReplacedEnv(h, env)}
	settings.HostVariables = environ.Names(h.Options.Env)
	for _, server := range h.Options.MCPServers {
		settings.HostServers = append(settings.HostServers, server.Name)
	}
	return shim.WriteChannel(h, settings)
}

func dialect(h *agentrunner.Host) (_ acp.Dialect, err error) {
	home := environ.Home(h.Getenv)
	data := filepath.Join(cmp.Or(h.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "opencode")
	p := &process{options: &h.Options, at: place{dir: h.Options.Dir, home: home, spill: filepath.Join(data, "tool-output")}}
	p.reset()
	p.setup.Store(&setup{at: p.at})
	h.AllowReads(p.at.spill, filepath.Join(data, "plans"))
	if h.Options.TrustProject {
		p.user, err = readUser(h, p.at)
	} else {
		p.project, err = readProject(h, p.at)
	}
	if err != nil {
		return acp.Dialect{}, err
	}
	if p.project != nil {
		adapter.Skipped(h, p.project.skipped)
	}
	env, err := pluginEnv(h)
	if err == nil {
		err = writeSettings(h, p.project, env)
	}
	return acp.Dialect{
		// No flag closes OpenCode's HTTP port, and the user's config could move
		// it to every interface.
		Flags: []string{"--hostname", "127.0.0.1", "--mdns=false"},
		Env:   env, OwnInstructions: true, Orderly: true,
		LockMessages: []string{"failed query:"},
		Opened:       p.opened, Models: listModels, Sessions: listSessions, Prompt: p.prompt, Steer: p.steer, Finish: p.finish,
		Update: p.update, Tool: p.tool, Permission: p.permission, Extension: p.extension, Error: explainError,
	}, err
}

func pluginEnv(h *agentrunner.Host) ([]string, error) {
	modules, err := shim.WriteModules(h, "agents/opencode/", pluginModules)
	if err != nil {
		return nil, err
	}
	config, err := withPlugin(h.Getenv("OPENCODE_CONFIG_CONTENT"), modules["plugin.mjs"])
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot add a plugin to OPENCODE_CONFIG_CONTENT: %w", err)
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
	text, err := project.ParseSettings("the value", []byte(config))
	if err != nil {
		return "", err
	}
	var sections map[string]json.RawMessage
	if err := json.Unmarshal(text, &sections); err != nil {
		return "", err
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
	text, err = json.Marshal(merged)
	return string(text), err
}
