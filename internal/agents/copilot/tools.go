package copilot

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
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
	"report_intent": agentrunner.ToolInternal, "fetch_copilot_cli_documentation": agentrunner.ToolInternal,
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
	case toolKinds[tool] != "" && input.Path != "":
		req.Paths = []string{input.Path}
	}
	return req, input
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
