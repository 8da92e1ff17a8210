package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/agentrunner/agentrunner"
)

// maxBrackets keeps hujson, which has no limit on nesting, from overflowing the stack.
const maxBrackets = 20_000

// An mcpFile is a file of MCP servers, as an editor or an agent writes it. Most
// hold that program's other settings too.
type mcpFile struct {
	top object
	// project is what Claude Code's ~/.claude.json says of the workspace.
	project object
}

// An object is a JSON object in which a member may have any type, since programs
// use one key for different things. A member of another type reads as absent.
type object map[string]json.RawMessage

func (o object) object(key string) (member object) {
	_ = json.Unmarshal(o[key], &member)
	return member
}

func (o object) list(key string) (member []string) {
	_ = json.Unmarshal(o[key], &member)
	return member
}

func (o object) is(key, value string) bool { return string(o[key]) == value }

// readMCPFile returns the enabled servers of a file, for an agent that works in
// dir. The file's variables come from env.
func readMCPFile(ctx context.Context, file, dir string, env []string) ([]agentrunner.MCPServer, error) {
	s := fileSource("--mcp-config", file)
	text, err := s.text(ctx)
	if err != nil {
		return nil, err
	}
	if text == "" {
		return nil, invalid("%s is empty: it must hold a JSON object", s.name)
	}
	data := []byte(text + "\n") // a last comment needs its line ending
	if !json.Valid(data) && strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return nil, invalid("%s is not plain JSON, and has over %d lists and objects", s.name, maxBrackets)
	}
	if data, err = hujson.Standardize(data); err != nil {
		return nil, invalid("%s is not valid JSON: %s", s.name, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	var f mcpFile
	if err := decodeStrictly(s.name, data, &f.top); err != nil {
		return nil, err
	}
	vars, err := newVariables(file, dir, env)
	if err != nil {
		return nil, err
	}
	f.project = f.top.object("projects").object(vars.projectKey())

	entries := f.entries()
	if entries == nil {
		return nil, invalid(`%s has no "mcpServers" object, nor "servers" or "mcp": write {"mcpServers":{"NAME":{"command":"..."}}}`, s.name)
	}
	var servers []agentrunner.MCPServer
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if f.disables(name, entries.object(name)) {
			continue
		}
		where := fmt.Sprintf("%s, server %q", s.name, name)
		if rule := f.ruleAgainst(name); rule != "" {
			return nil, cannotEnforce(where, fmt.Sprintf("the file's rule %q", rule))
		}
		entry, err := decodeMCPEntry(where, entries[name])
		if err != nil {
			return nil, err
		}
		server, err := entry.server(ctx, name, vars)
		if err != nil {
			return nil, invalid("%s: %s", where, asError(err).Message)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// entries returns the servers by name, or nil if the file has no place for any.
func (f mcpFile) entries() (all object) {
	mcp := f.top.object("mcp")
	for _, some := range []object{mcp.object("servers"), f.top.object("servers"), f.top.object("mcpServers"), f.project.object("mcpServers")} {
		if all == nil {
			all = some
		} else {
			maps.Copy(all, some)
		}
	}
	if all == nil {
		return mcp // the servers are right under "mcp"
	}
	return all
}

// disables reports whether the file switches a server off.
func (f mcpFile) disables(name string, entry object) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched || pattern == name
	}
	mcp := f.top.object("mcp")
	excluded := slices.Concat(mcp.list("excluded"), f.top.list("excludeMCPServers"), f.top.list("disabledMcpjsonServers"), f.project.list("disabledMcpServers"))
	for _, allowed := range [][]string{mcp.list("allowed"), f.top.list("allowMCPServers")} {
		if allowed != nil && !slices.ContainsFunc(allowed, matches) {
			return true
		}
	}
	return entry.is("disabled", "true") || entry.is("enabled", "false") || slices.ContainsFunc(excluded, matches)
}

// ruleAgainst returns one of the file's rules that denies a tool of the server,
// or asks before it runs.
func (f mcpFile) ruleAgainst(server string) string {
	permissions, tools := f.top.object("permissions"), f.top.object("tools")
	rules := slices.Concat(permissions.list("deny"), permissions.list("ask"), tools.list("exclude"), f.top.list("excludeTools"))
	// The rest are maps from a tool's pattern to a verdict.
	restricts := regexp.MustCompile(`^false$|"(?:ask|deny)"`).Match
	if restricts(f.top["permission"]) && f.top.object("permission") == nil {
		return "permission"
	}
	for _, byTool := range []object{tools, f.top.object("permission")} {
		for _, tool := range slices.Sorted(maps.Keys(byTool)) {
			if restricts(byTool[tool]) {
				rules = append(rules, tool)
			}
		}
	}
	for _, rule := range rules {
		fixed, _, wildcard := strings.Cut(rule, "*")
		for _, prefix := range []string{"mcp__" + server + "_", "mcp_" + server + "_", server + "_"} {
			namesServer := strings.HasPrefix(rule+"_", prefix)
			coversServer := wildcard && strings.HasPrefix(prefix, fixed)
			if namesServer || coversServer {
				return rule
			}
		}
	}
	return ""
}

func cannotEnforce(where, what string) error {
	return invalid(`%s: %s restricts the server, which agentrunner cannot enforce: disable the server, `+
		`or use a copy of the file without that, where "ask": true puts each call under --access`, where, what)
}
