package cline

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// The variables that name Cline's settings files.
const (
	vendorsVar  = "CLINE_PROVIDER_SETTINGS_PATH"
	settingsVar = "CLINE_GLOBAL_SETTINGS_PATH"
	serversVar  = "CLINE_MCP_SETTINGS_PATH"
)

// An environment is the host's or a probe's.
type environment interface{ Getenv(key string) string }

func homeFolder(env environment) string { return cmp.Or(env.Getenv("HOME"), env.Getenv("USERPROFILE")) }

func ownFolder(env environment) string {
	return cmp.Or(env.Getenv("CLINE_DIR"), filepath.Join(homeFolder(env), ".cline"))
}

func dataFolder(env environment) string {
	return cmp.Or(env.Getenv("CLINE_DATA_DIR"), filepath.Join(ownFolder(env), "data"))
}

func settingsFile(env environment, variable string) string {
	name := map[string]string{vendorsVar: "providers.json", settingsVar: "global-settings.json", serversVar: "cline_mcp_settings.json"}[variable]
	return cmp.Or(env.Getenv(variable), filepath.Join(dataFolder(env), "settings", name))
}

func readSettings[T any](h *agentrunner.Host, variable string) (T, error) {
	settings, err := project.ReadSettings[T](settingsFile(h, variable))
	if err != nil {
		err = agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot read Cline's settings: %w", err)
	}
	return settings, err
}

// savedVendors is what "cline auth" has saved. Cline calls a vendor a provider.
type savedVendors struct {
	Last    string `json:"lastUsedProvider"`
	Vendors map[string]struct {
		Settings struct {
			Model string `json:"model"`
			Key   string `json:"apiKey"`
			Auth  struct {
				Token string `json:"accessToken"`
			} `json:"auth"`
			Reasoning struct {
				Enabled *bool  `json:"enabled"`
				Effort  string `json:"effort"`
			} `json:"reasoning"`
		} `json:"settings"`
	} `json:"providers"`
}

// A vendor is where the model comes from.
type vendor struct {
	model, effort string
	env           []string
}

// chooseVendor passes on what the user has saved. Over ACP, Cline on its own
// would take only a sign-in by browser, and that vendor's default model.
func chooseVendor(h *agentrunner.Host) (vendor, error) {
	saved, err := readSettings[savedVendors](h, vendorsVar)
	if err != nil {
		return vendor{}, err
	}
	id := cmp.Or(h.Getenv("CLINE_PROVIDER"), saved.Last, "cline")
	if slices.Contains([]string{"claude-code", "openai-codex-cli", "opencode"}, id) {
		return vendor{}, agentrunner.Errorf(agentrunner.ErrUnsupported,
			"Cline's provider %s is another agent, whose tools run without asking: use that agent itself, or set CLINE_PROVIDER", id)
	}
	settings := saved.Vendors[id].Settings
	v := vendor{model: cmp.Or(h.Options.Model, h.Getenv("CLINE_MODEL"), settings.Model)}
	if on := settings.Reasoning.Enabled; on == nil || *on {
		v.effort = settings.Reasoning.Effort
		if on != nil {
			v.effort = cmp.Or(v.effort, "medium")
		}
	}
	v.env = []string{"CLINE_PROVIDER=" + id, "CLINE_MODEL=" + v.model}

	isClines := id == "cline" || id == "cline-pass"
	switch {
	case h.Getenv("CLINE_API_KEY") != "" && (isClines || h.Getenv("CLINE_PROVIDER") != ""):
	case settings.Auth.Token != "":
		v.env = append(v.env, blankKey)
	case settings.Key != "":
		keyEnv, err := writeKey(h, settings.Key)
		v.env = append(v.env, keyEnv...)
		return v, err
	case isClines: // Cline looks for its sign-in
	default:
		v.env = append(v.env, blankKey)
	}
	return v, nil
}

// writeSettings copies the user's settings with the vendor's web search turned
// off. It runs without asking, and cannot be turned off once the level is lowered.
func writeSettings(h *agentrunner.Host) (env []string, err error) {
	saved, err := readSettings[map[string]json.RawMessage](h, settingsVar)
	if err != nil {
		return nil, err
	}
	tools := map[string]json.RawMessage{}
	maps.Copy(tools, jsonl.Decode[map[string]json.RawMessage](saved["tools"]))
	tools["web_search"] = json.RawMessage(`{"enabled": false}`)
	settings := map[string]any{}
	for key, value := range saved {
		settings[key] = value
	}
	settings["tools"] = tools
	path, err := adapter.WriteJSON(h, "settings.json", settings)
	return []string{settingsVar + "=" + path}, err
}

// An mcpServer has the longest timeout that Cline takes, in seconds.
type mcpServer struct {
	adapter.MCPServer
	Timeout int `json:"timeout"`
}

// writeServers adds the host's MCP servers to a copy of the user's, since Cline
// ignores those of the protocol. It returns the names of all.
func writeServers(h *agentrunner.Host) (names, env []string, err error) {
	saved, err := readSettings[struct {
		Servers map[string]map[string]any `json:"mcpServers"`
	}](h, serversVar)
	if len(h.Options.MCPServers) == 0 { // Cline goes on without a file that it cannot read
		return slices.Collect(maps.Keys(saved.Servers)), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	servers := map[string]any{}
	for name, server := range saved.Servers {
		if project.HasEntries(server["oauth"]) { // a token that is refreshed in the copy would be lost
			h.Notify(agentrunner.NoticeMCPFailed, "the MCP server "+name+" is left out: Cline cannot keep its sign-in beside the host's servers")
			continue
		}
		servers[name] = server
	}
	asIs := func(text string) string { return text }
	format := adapter.MCPFormat{
		Stdio: adapter.MCPServer{Type: "stdio"}, HTTP: adapter.MCPServer{Type: "streamableHttp"}, EscapeEnv: asIs, EscapeHeader: asIs,
	}
	for name, server := range format.Servers(h.Options.MCPServers) {
		servers[name] = mcpServer{server, 3600}
	}
	path, err := adapter.WriteJSON(h, "mcp.json", map[string]any{"mcpServers": servers})
	return slices.Collect(maps.Keys(servers)), []string{serversVar + "=" + path}, err
}
