package copilot

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// runsCode matches settings that may bring hooks, plugins or language
// servers, also behind escapes.
var runsCode = regexp.MustCompile(`"(?:hooks|enabledPlugins|lspServers)"|\\u00[4-7]`)

// distrustFlags returns the flags that keep a project's MCP servers from
// starting, as they would if the user has trusted the folder in Copilot. No flag
// stops its hooks, which over ACP run in any folder, so those are an error.
func distrustFlags(h *agentrunner.Host) (flags []string, err error) {
	refuse := func(path string) error {
		return agentrunner.Errorf(agentrunner.ErrUnsupported, "copilot cannot be kept from running what %s holds: trust the project, or remove it", path)
	}
	for _, dir := range project.Folders(h) {
		for _, name := range []string{".github/hooks", ".github/extensions"} {
			if entries, _ := os.ReadDir(filepath.Join(dir, name)); len(entries) > 0 {
				return nil, refuse(filepath.Join(dir, name))
			}
		}
		for _, name := range []string{
			".github/copilot/settings.json", ".github/copilot/settings.local.json", ".github/copilot/config.json",
			".github/lsp.json", ".claude/settings.json", ".claude/settings.local.json",
		} {
			path := filepath.Join(dir, name)
			if text, ok := project.ReadFile(path); project.Exists(path) && (!ok || runsCode.Match(text)) {
				return nil, refuse(path)
			}
		}
		for _, name := range []string{".mcp.json", ".github/mcp.json"} {
			path := filepath.Join(dir, name)
			servers, ok := mcpServerNames(path)
			if !ok || slices.ContainsFunc(h.Options.MCPServers, func(s agentrunner.MCPServer) bool { return slices.Contains(servers, s.Name) }) {
				return nil, refuse(path)
			}
			for _, server := range servers {
				flags = append(flags, "--disable-mcp-server="+server)
			}
		}
	}
	return flags, nil
}

// mcpServerNames returns every key of a file that Copilot might take for a server.
func mcpServerNames(path string) (names []string, ok bool) {
	var sections map[string]json.RawMessage
	if text, err := project.Settings(path); err != nil || json.Unmarshal(text, &sections) != nil {
		return nil, false
	}
	for key, section := range sections {
		var servers map[string]json.RawMessage
		if (key == "mcpServers" || key == "servers") && json.Unmarshal(section, &servers) == nil {
			names = slices.AppendSeq(names, maps.Keys(servers))
		}
		names = append(names, key)
	}
	slices.Sort(names)
	return names, true
}
