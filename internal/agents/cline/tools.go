package cline

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// inputFields are those that Cline tells the model of. It takes many other shapes,
// and in one with more fields it is not plain which of them counts.
var inputFields = map[string]string{"run_commands": "commands", "read_files": "files", "search_codebase": "queries"}

// describe corrects the protocol's account of a call. One whose effect is not
// plain gets the kind that always needs a decision.
func (p *process) describe(t *acp.Tool) {
	dir, input := p.host.Options.Dir, jsonl.Decode[map[string]any](t.Input)
	items, isList := input[inputFields[t.Name]].([]any)
	plain := inputFields[t.Name] == "" || isList && len(input) == 1
	t.Paths = nil
	switch t.Name {
	case "run_commands":
		t.Kind = agentrunner.ToolExecute
	case "read_files":
		t.Kind = agentrunner.ToolInternal
		for _, path := range textsIn(input) {
			if !strings.HasPrefix(path, "cline://") { // an earlier result
				path = absolute(dir, path)
				t.Kind, t.Paths = agentrunner.ToolRead, append(t.Paths, path)
				plain = plain && (project.Exists(path) || !respelled.MatchString(path))
			}
		}
	case "search_codebase":
		t.Kind = agentrunner.ToolSearch
		isFlag := func(query string) bool { return strings.HasPrefix(query, "-") } // to ripgrep
		plain = plain && !slices.ContainsFunc(textsIn(items), isFlag)
	case "editor", "apply_patch":
		t.Kind = agentrunner.ToolEdit
		for _, path := range editedPaths(t.Name, t.Input) {
			t.Paths = append(t.Paths, absolute(dir, path))
		}
	case "fetch_web_content":
		t.Kind = agentrunner.ToolFetch
	case "skills":
		t.Kind = agentrunner.ToolInternal
	default:
		t.Kind, t.Server = p.kindByName(t.Name)
	}
	if !plain {
		t.Kind = agentrunner.ToolOther
	}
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
