package codex

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/project"
)

const (
	// aliasSuffix marks a server of the host's whose name the user has taken. No
	// name that a host can choose has a "@".
	aliasSuffix = "@host"
	// toolTimeout is a year, in seconds. Codex has no setting for no limit.
	toolTimeout = 365 * 24 * 60 * 60

	defaultMode = "default_tools_approval_mode"
	toolMode    = "approval_mode"
)

// serverName returns the host's name for an MCP server.
func serverName(name string) string { return strings.TrimSuffix(name, aliasSuffix) }

// mcpSettings adds the host's servers. Below full access it has Codex ask about
// each tool of the user's servers, connectors and plugins.
func (a *agent) mcpSettings(config table, full bool) (settings table, err error) {
	if !full {
		if settings, err = a.askAboutAllTools(config); err != nil {
			return nil, err
		}
	}
	for _, s := range a.host.Options.MCPServers {
		server := table{defaultMode: "approve", "tool_timeout_sec": toolTimeout}
		if s.Ask {
			server[defaultMode] = "prompt"
		}
		if s.URL != "" {
			server["url"], server["http_headers"] = s.URL, stringTable(s.Headers)
		} else {
			server["command"], server["args"], server["env"] = s.Command, append([]string{}, s.Args...), stringTable(s.Env)
		}
		servers := table{s.Name: server}
		if taken := subtable(config, "mcp_servers", s.Name) != nil; taken { // Codex would mix the fields of the two
			servers = table{s.Name: table{"enabled": false}, s.Name + aliasSuffix: server}
		}
		settings = merge(settings, table{"mcp_servers": servers})
	}
	return settings, nil
}

func (a *agent) askAboutAllTools(config table) (table, error) {
	all := []table{nested(alwaysAsk(subtable(config, "apps", "_default")), "apps", "_default")}
	for _, kind := range []string{"mcp_servers", "apps"} {
		for name := range subtable(config, kind) {
			all = append(all, nested(alwaysAsk(subtable(config, kind, name)), kind, name))
		}
	}
	for id := range subtable(config, "plugins") {
		names, err := pluginServers(a.codexHome, id)
		if err != nil {
			return nil, cannotHold("the MCP servers of the plugin %s are not known: %w", id, err)
		}
		servers := subtable(config, "plugins", id, "mcp_servers")
		for _, name := range slices.AppendSeq(names, maps.Keys(servers)) {
			all = append(all, nested(alwaysAsk(subtable(servers, name)), "plugins", id, "mcp_servers", name))
		}
	}
	return merge(all...), nil
}

// alwaysAsk overrides each setting of a server or a connector by which a tool
// would run unasked, or somebody other than the host would be asked.
func alwaysAsk(server table) table {
	override := func(settings table, mode string) table {
		over := table{mode: "prompt"}
		if settings["approvals_reviewer"] != nil {
			over["approvals_reviewer"] = "user"
		}
		return over
	}
	over := override(server, defaultMode)
	for kind, mode := range map[string]string{"tools": toolMode, "links": defaultMode} {
		for name := range subtable(server, kind) {
			over = merge(over, nested(override(subtable(server, kind, name), mode), kind, name))
		}
	}
	return over
}

// pluginServers returns the names of an installed plugin's MCP servers. Codex
// would start them all to tell.
func pluginServers(codexHome, id string) (names []string, err error) {
	type manifest struct {
		Servers any `json:"mcpServers"` // a table, or the path of a file
	}
	name, marketplace, _ := strings.Cut(id, "@")
	cache := filepath.Join(codexHome, "plugins", "cache", marketplace, name)
	versions, err := project.ReadDir(cache)
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		root := filepath.Join(cache, version.Name())
		files := []string{".mcp.json", "mcp.json"}
		for _, folder := range []string{".codex-plugin", ".claude-plugin", "."} {
			m, err := project.ReadSettings[manifest](filepath.Join(root, folder, "plugin.json"))
			if err != nil {
				return nil, err
			}
			switch servers := m.Servers.(type) {
			case string:
				files = append(files, servers)
			case table:
				names = slices.AppendSeq(names, maps.Keys(servers))
			}
		}
		for _, file := range files {
			servers, err := project.ReadSettings[table](filepath.Join(root, file))
			if err != nil {
				return nil, err
			}
			if inner := subtable(servers, "mcpServers"); inner != nil {
				servers = inner
			}
			names = slices.AppendSeq(names, maps.Keys(servers))
		}
	}
	return names, nil
}

// toolRule names the setting that demands a decision about an MCP tool, if one does.
func toolRule(config table, p *requestParams) string {
	places := [][]string{{"mcp_servers", p.Server}}
	for _, id := range slices.Sorted(maps.Keys(subtable(config, "plugins"))) {
		places = append(places, []string{"plugins", id, "mcp_servers", p.Server})
	}
	if p.Meta.Connector != "" {
		places = [][]string{{"apps", p.Meta.Connector}, {"apps", "_default"}}
	}
	for _, keys := range places {
		server := subtable(config, keys...)
		switch mode := cmp.Or(subtable(server, "tools", p.Meta.Tool)[toolMode], server[defaultMode]); {
		case mode == "prompt", mode == "writes" && !p.Meta.Annotations.ReadOnly:
			return "the approval mode of " + strings.Join(keys, ".") + " in Codex's settings"
		case mode != nil:
			return ""
		}
	}
	return ""
}

// stringTable is never nil, as TOML has no null.
func stringTable(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}
