package cline

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A call is a tool call as the access level must see it.
type call struct {
	agentrunner.PermissionRequest
	commands []string // those that Command joins
}

// describe reads a call. Cline takes each input in many shapes, so one whose
// effect is not plain gets the kind that always needs a decision.
func (p *process) describe(name string, raw json.RawMessage) (c call) {
	input, plain := jsonl.Decode[any](raw), true
	c.Name = name
	switch name {
	case "run_commands":
		c.Kind, c.commands = agentrunner.ToolExecute, commandsIn(input)
		c.Command = strings.Join(c.commands, "\n")
		// Cline joins the commands that seem to be the lines of a here-document.
		plain = len(c.commands) == 1 || len(c.commands) > 1 && !strings.Contains(c.Command, "<<")
	case "read_files":
		c.Kind = agentrunner.ToolInternal
		for _, path := range textsIn(input) {
			if !strings.HasPrefix(path, "cline://") { // an earlier result
				path = absolute(p.host.Options.Dir, path)
				c.Kind, c.Paths = agentrunner.ToolRead, append(c.Paths, path)
				plain = plain && (project.Exists(path) || !respelled.MatchString(path))
			}
		}
	case "search_codebase":
		c.Kind = agentrunner.ToolSearch
		isFlag := func(query string) bool { return strings.HasPrefix(query, "-") } // to ripgrep
		plain = !slices.ContainsFunc(textsIn(input), isFlag)
	case "editor", "apply_patch":
		c.Kind = agentrunner.ToolEdit
		for _, path := range editedPaths(name, raw) {
			c.Paths = append(c.Paths, absolute(p.host.Options.Dir, path))
		}
	case "fetch_web_content":
		c.Kind = agentrunner.ToolFetch
	case "skills":
		c.Kind = agentrunner.ToolInternal
	default:
		c.Kind, c.Server = p.kindByName(name)
	}
	if !plain {
		c.Kind, c.commands = agentrunner.ToolOther, nil
	}
	return c
}

// respelled matches a path for which Cline, if there is no such file, reads one
// with other spaces, quotes or accents. That one may be a link to anywhere.
var respelled = regexp.MustCompile(`[^!-&(-~]`)

// notInName matches what Cline replaces in the name of an MCP tool.
var notInName = regexp.MustCompile(`[^\w-]+`)

// kindByName names no server for a tool that two servers could have.
func (p *process) kindByName(tool string) (kind agentrunner.ToolKind, server string) {
	owners := slices.DeleteFunc(slices.Clone(p.servers), func(name string) bool {
		return !strings.HasPrefix(tool, notInName.ReplaceAllString(name, "_")+"__")
	})
	switch {
	case len(owners) == 1:
		return agentrunner.ToolMCP, owners[0]
	case len(owners) > 1:
		return agentrunner.ToolMCP, ""
	case tool == "spawn_agent", tool == "ux_verifier", strings.HasPrefix(tool, "subagent_"):
		return agentrunner.ToolTask, ""
	}
	return agentrunner.ToolOther, ""
}

// absolute resolves a path as Cline does, to which "~" is a plain name.
func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// textsIn returns every text of an input, at any depth.
func textsIn(input any) (texts []string) {
	switch input := input.(type) {
	case string:
		return []string{input}
	case []any:
		for _, item := range input {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(input)) {
			if key != "start_line" && key != "end_line" {
				texts = append(texts, textsIn(input[key])...)
			}
		}
	}
	return texts
}

// commandsIn returns the command lines of an input, or nil if it can be read in
// more than one way.
func commandsIn(input any) (commands []string) {
	switch input := input.(type) {
	case string:
		return []string{input}
	case []any:
		for _, item := range input {
			more := commandsIn(item)
			if more == nil {
				return nil
			}
			commands = append(commands, more...)
		}
	case map[string]any:
		keys := slices.DeleteFunc([]string{"commands", "cmd", "command", "args"}, func(key string) bool { return input[key] == nil })
		program, isProgram := input["command"].(string)
		args, hasArgs := input["args"].([]any)
		if len(keys) == 1 && keys[0] != "args" {
			return commandsIn(input[keys[0]])
		}
		if len(keys) == 2 && isProgram && hasArgs {
			return commandOf(append([]any{program}, args...))
		}
	}
	return commands
}

// commandOf returns the one line that runs a program with arguments, or nil.
func commandOf(words []any) []string {
	line := make([]string, len(words))
	for i, word := range words {
		text, isText := word.(string)
		quoted, err := syntax.Quote(text, syntax.LangBash)
		if !isText || err != nil {
			return nil
		}
		line[i] = quoted
	}
	return []string{strings.Join(line, " ")}
}

func editedPaths(tool string, input json.RawMessage) []string {
	if tool == "apply_patch" {
		return adapter.PatchPaths(patchIn(input))
	}
	if path := field[string](input, "path"); path != "" {
		return []string{path}
	}
	return nil
}

// field matches the name exactly, as Cline does and a struct would not.
func field[T any](input json.RawMessage, name string) T {
	return jsonl.Decode[T](jsonl.Decode[map[string]json.RawMessage](input)[name])
}
