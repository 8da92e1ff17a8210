package piagent

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/project"
)

var (
	standardTools = []string{"read", "bash", "edit", "write"}
	searchTools   = []string{"grep", "find", "ls"}
	builtinTools  = slices.Concat(standardTools, searchTools, []string{"powershell"})
)

// removedTools returns the built-in tools that a defaultTools setting takes away.
// The tools that search do no more than a shell could, so a list that does not
// name them takes them away only together with the shell, or with reading.
func removedTools(entries []string) (removed []string) {
	if entries == nil {
		return nil
	}
	enabled := map[string]bool{} // has no entry for a tool that nothing names
	replaces := len(entries) == 0
	for _, entry := range entries {
		if !strings.HasPrefix(entry, "+") && !strings.HasPrefix(entry, "-") {
			enabled[entry], replaces = true, true
		}
	}
	if !replaces {
		for _, name := range standardTools {
			enabled[name] = true
		}
	}
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry, "+"); ok {
			enabled[name] = true
		} else if name, ok := strings.CutPrefix(entry, "-"); ok {
			enabled[name] = false
		}
	}
	hasShell := enabled["bash"] || enabled["powershell"]
	for _, name := range builtinTools {
		on, named := enabled[name]
		implied := name == "powershell" && hasShell || slices.Contains(searchTools, name) && hasShell && enabled["read"]
		if !on && (named || !implied) {
			removed = append(removed, name)
		}
	}
	return removed
}

// restrictions are what a project's settings forbid. pi drops them together with
// the rest when it does not trust the project, and never looks above its folder.
type restrictions struct {
	tools       []string
	noMCP       bool
	blockImages bool
	servers     []serverRule
}

func (r *restrictions) add(s settings) {
	r.tools = append(r.tools, removedTools(s.DefaultTools)...)
	for extension, tool := range map[string]string{"builtin:codemode": "codemode", "builtin:tool-search": "tool_search"} {
		if s.Extensions.leavesOut(extension) {
			r.tools = append(r.tools, tool)
		}
	}
	r.noMCP = r.noMCP || s.Extensions.leavesOut("builtin:mcp")
	r.blockImages = r.blockImages || s.Images.Block
}

// flags returns what keeps the tools from the model. args are the host's own.
func (r *restrictions) flags(args []string) (flags []string) {
	if len(r.tools) > 0 {
		tools := slices.Compact(slices.Sorted(slices.Values(r.tools)))
		if own := flagValue(args, "--exclude-tools", "-xt"); own != "" {
			tools = append(tools, own)
		}
		flags = append(flags, "--exclude-tools", strings.Join(tools, ","))
	}
	if r.noMCP {
		flags = append(flags, "--no-mcp")
	}
	return flags
}

// forbidding returns the file that forbids a call to one of the user's MCP servers, or "".
func (r *restrictions) forbidding(server, tool string) (file string) {
	for _, rule := range r.servers {
		if identifier(rule.name) == identifier(server) && rule.hides(tool) {
			return rule.file
		}
	}
	return ""
}

// mcpSettings is an mcp.json.
type mcpSettings struct {
	Servers map[string]serverRule `json:"mcpServers"`
}

// A serverRule is what a project's mcp.json says of one server.
type serverRule struct {
	name, file string

	Command      string            `json:"command"`
	URL          string            `json:"url"`
	Enabled      *bool             `json:"enabled"`
	Exposure     string            `json:"exposure"`
	ToolExposure map[string]string `json:"toolExposure"`
}

// hashedName matches the name of a tool that pi has cut short or told from another.
var hashedName = regexp.MustCompile(`^(.*)_[0-9a-f]{8}$`)

// hides takes pi's name for a tool. Where several patterns match, any one hides it.
func (s serverRule) hides(tool string) bool {
	if s.Enabled != nil && !*s.Enabled {
		return true
	}
	name := strings.TrimPrefix(tool, "mcp__"+identifier(s.name)+"__")
	hashed := hashedName.FindStringSubmatch(name)
	var byName, byPattern string
	for key, exposure := range s.ToolExposure {
		key = identifier(key)
		switch {
		case key == name, hashed != nil && exposure == "hidden" && strings.HasPrefix(key, hashed[1]):
			if byName != "hidden" {
				byName = exposure
			}
		case project.MatchesGlob(key, name) && byPattern != "hidden":
			byPattern = exposure
		}
	}
	return cmp.Or(byName, byPattern, s.Exposure) == "hidden"
}

var notInIdentifier = regexp.MustCompile(`[^\w*]`)

// identifier returns a name or a pattern as it shows in pi's names for MCP tools.
func identifier(name string) string { return notInIdentifier.ReplaceAllString(name, "_") }
