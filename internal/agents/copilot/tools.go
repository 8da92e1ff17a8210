package copilot

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// toolKinds has Copilot's own tools. Any tool that is not here needs a decision.
var toolKinds = map[string]agentrunner.ToolKind{
	"bash": agentrunner.ToolExecute, "powershell": agentrunner.ToolExecute, "task": agentrunner.ToolTask,
	"create": agentrunner.ToolEdit, "edit": agentrunner.ToolEdit, "apply_patch": agentrunner.ToolEdit,
	"view": agentrunner.ToolRead, "skill": agentrunner.ToolRead,
	"grep": agentrunner.ToolSearch, "rg": agentrunner.ToolSearch, "glob": agentrunner.ToolSearch,
	"web_fetch": agentrunner.ToolFetch, "web_search": agentrunner.ToolFetch,
	"read_bash": agentrunner.ToolInternal, "list_bash": agentrunner.ToolInternal, "stop_bash": agentrunner.ToolInternal,
	"read_powershell": agentrunner.ToolInternal, "list_powershell": agentrunner.ToolInternal, "stop_powershell": agentrunner.ToolInternal,
	"read_agent": agentrunner.ToolInternal, "list_agents": agentrunner.ToolInternal, "sql": agentrunner.ToolInternal,
	"report_intent": agentrunner.ToolInternal, "task_complete": agentrunner.ToolInternal, "fetch_copilot_cli_documentation": agentrunner.ToolInternal,
	"update_todo": agentrunner.ToolInternal, "tool_search_tool": agentrunner.ToolInternal,
}

type toolInput struct {
	Command string `json:"command"`
	Path    string `json:"path"`
	Text    string `json:"file_text"`
	Old     string `json:"old_str"`
	New     string `json:"new_str"`
	Query   string `json:"query"`
	Mode    string `json:"mode"`
	Patch   string `json:"input"`
	URL     string `json:"url"`
	Skill   string `json:"skill"`
	Agent   string `json:"agent_type"`
	// Paths is one path or a list. Pattern is a glob only for the tool of that name.
	Paths   json.RawMessage `json:"paths"`
	Pattern string          `json:"pattern"`
	Glob    string          `json:"glob"`
}

func describe(tool string, arguments json.RawMessage) (req agentrunner.PermissionRequest, input toolInput) {
	req = agentrunner.PermissionRequest{Name: tool, Kind: cmp.Or(toolKinds[tool], agentrunner.ToolOther), Input: arguments}
	if json.Unmarshal(arguments, &input.Patch) != nil { // a patch may be all of the input
		_ = jsonl.Unmarshal(arguments, &input)
	}
	switch {
	case req.Kind == agentrunner.ToolExecute:
		req.Command = input.Command
	case req.Kind == agentrunner.ToolInternal && sqlWithFiles.MatchString(input.Query):
		req.Kind = agentrunner.ToolOther
	case tool == "apply_patch":
		req.Paths = adapter.PatchPaths(input.Patch)
	case req.Kind == agentrunner.ToolSearch:
		req.Paths = input.searched(tool)
	case toolKinds[tool] != "" && input.Path != "":
		req.Paths = []string{input.Path}
	}
	for _, path := range req.Paths {
		if strings.HasPrefix(path, "~") { // some of the tools take it for a plain name
			req.Paths = append(req.Paths, "./"+path)
		}
	}
	return req, input
}

// searched returns the folders of a search, and its glob in each.
func (input toolInput) searched(tool string) (named []string) {
	folders := append(jsonl.Decode[[]string](input.Paths), jsonl.Decode[string](input.Paths), input.Path)
	if folders = slices.DeleteFunc(folders, func(folder string) bool { return folder == "" }); len(folders) == 0 {
		folders = []string{"."}
	}
	glob := input.Glob
	if tool == "glob" {
		glob = input.Pattern
	}
	for _, folder := range folders {
		named = append(named, folder)
		if filepath.IsAbs(glob) {
			named = append(named, glob)
		} else if glob != "" {
			named = append(named, folder+"/"+glob)
		}
	}
	return named
}

// scratchName matches the files in which Copilot leaves a long output or an
// attachment. The random part is known only to the conversation that was told it.
var scratchName = regexp.MustCompile(`^(?:\d+-copilot-tool-output-[\w-]+\.txt|acp-resource-[0-9a-f]{32}\.\w+)$`)

// isScratchFile reports whether a path is such a file in the temporary folder.
func isScratchFile(h *agentrunner.Host, path string) bool {
	if !scratchName.MatchString(filepath.Base(path)) {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && project.SameFolder(filepath.Dir(path), cmp.Or(h.Getenv("TMPDIR"), os.TempDir()))
}

// sqlWithFiles matches what takes a query beyond the conversation's database.
var sqlWithFiles = regexp.MustCompile(`(?i)\b(?:attach|vacuum|load_extension)\b`)

// changes returns the files of an edit as they are, and as the edit would leave
// them if that can be told.
func (input toolInput) changes(req agentrunner.PermissionRequest, dir string) (before, intended []adapter.FileChange) {
	if req.Kind != agentrunner.ToolEdit {
		return nil, nil
	}
	for _, path := range req.Paths {
		path = paths.Absolute(dir, "", path)
		change := adapter.FileChange{Path: path, Before: adapter.FileText(path)}
		before = append(before, change)
		switch {
		case req.Name == "create":
			change.After = &input.Text
		case req.Name == "edit" && change.Before != nil:
			change.After = new(strings.Replace(*change.Before, input.Old, input.New, 1))
		default:
			continue
		}
		intended = append(intended, change)
	}
	return before, intended
}
