package copilot

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/project"
)

// These are the files that Copilot reads in each of a project's folders.
var (
	projectSettings    = []string{".github/copilot/settings.json", ".github/copilot/settings.local.json", ".github/copilot/config.json"}
	otherSettings      = []string{".github/lsp.json", ".claude/settings.json", ".claude/settings.local.json"}
	projectServerFiles = []string{".mcp.json", ".github/mcp.json"}
)

// inProjectFolders returns the path of each name in each of the project's folders.
func inProjectFolders(h *agentrunner.Host, names []string) (files []string) {
	for _, dir := range project.Folders(h) {
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

// distrust keeps a project from running anything, and tells the host what that
// skips. It returns the names of the project's MCP servers, which would start
// if the user has trusted the folder in Copilot.
func distrust(h *agentrunner.Host, subagents []subagent) (names []string, err error) {
	var skipped []string
	for _, dir := range project.Folders(h) {
		if err := refuseCode(dir); err != nil {
			return nil, err
		}
		for _, name := range projectServerFiles {
			path := filepath.Join(dir, name)
			servers, err := mcpServerNames(path)
			if err != nil {
				return nil, unreadable(err)
			}
			for _, server := range servers {
				if !isHostServer(h, server) { // the host's takes its place
					names, skipped = append(names, server), append(skipped, "MCP servers in "+path)
				}
			}
		}
	}
	for _, s := range subagents {
		skipped = append(skipped, "the subagent with MCP servers or hooks in "+s.file)
	}
	adapter.Skipped(h, skipped)
	return names, nil
}

func isHostServer(h *agentrunner.Host, name string) bool {
	return slices.ContainsFunc(h.Options.MCPServers, func(s agentrunner.MCPServer) bool { return s.Name == name })
}

func cannotSkip(what, path string) error {
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "copilot cannot be kept from loading %s in %s: trust the project, or remove that", what, path)
}

func unreadable(err error) error {
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "cannot tell what copilot would run or must not do: %w", err)
}

// refuseCode refuses what no flag turns off. Over ACP, Copilot runs a project's
// hooks even in a folder that it does not trust.
func refuseCode(dir string) error {
	// Many projects keep Git's own hooks in that folder, and Copilot loads only JSON.
	for _, code := range []struct{ folder, ending string }{{"hooks", ".json"}, {"extensions", ""}} {
		files, err := project.FilesBelow(filepath.Join(dir, ".github", code.folder), code.ending)
		if err != nil {
			return unreadable(err)
		}
		if len(files) > 0 {
			return cannotSkip("the "+code.folder, files[0])
		}
	}
	for _, name := range slices.Concat(projectSettings, otherSettings) {
		path := filepath.Join(dir, name)
		settings, err := project.ReadSettings[map[string]any](path)
		if err != nil {
			return unreadable(err)
		}
		for _, key := range []string{"hooks", "enabledPlugins", "lspServers"} {
			if project.HasEntries(settings[key]) {
				return cannotSkip(key, path)
			}
		}
	}
	return nil
}

// refuseLinkedInstructions returns the error, for the levels below full, of a link by
// which Copilot would send the model a file that those keep from it.
func refuseLinkedInstructions(h *agentrunner.Host) error {
	if h.Options.TrustProject {
		return nil
	}
	var files []string
	for _, dir := range project.Folders(h) {
		found, err := instructionFiles(dir)
		if err != nil {
			return unreadable(err)
		}
		files = append(files, found...)
	}
	return project.RefuseLinks(h, "copilot", files)
}

// mcpServerNames returns every key of a file that Copilot might take for a server.
func mcpServerNames(path string) (names []string, err error) {
	sections, err := project.ReadSettings[map[string]any](path)
	for key, section := range sections {
		fields, isObject := section.(map[string]any)
		isList := key == "mcpServers" || key == "servers"
		if isList {
			names = slices.AppendSeq(names, maps.Keys(fields))
		}
		// A file may also be a bare map of servers, with any names.
		if isObject && !isList || fields["command"] != nil || fields["url"] != nil {
			names = append(names, key)
		}
	}
	slices.Sort(names)
	return names, err
}
