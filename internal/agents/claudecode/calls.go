package claudecode

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// subjects are the inputs of the built-in tools that say what a call is about.
type subjects struct {
	Command      string `json:"command"`
	Description  string `json:"description"`
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
	Path         string `json:"path"`
	Pattern      string `json:"pattern"`
	LSPPath      string `json:"filePath"`
	URL          string `json:"url"`
	Query        string `json:"query"`
	Skill        string `json:"skill"`
}

// Describe says what a call does. A tool that is not known here is of the kind
// "other", and so needs a decision.
func Describe(name string, input json.RawMessage, servers []agentrunner.MCPServer) agentrunner.PermissionRequest {
	req := agentrunner.PermissionRequest{Name: name, Kind: agentrunner.ToolOther, Input: input}
	if server, tool, ok := splitMCP(name, servers); ok {
		req.Kind, req.Server, req.Title = agentrunner.ToolMCP, server, server+": "+tool
		return req
	}
	in := jsonl.Decode[subjects](input)
	var path string
	switch name {
	case "Bash", "PowerShell", "Monitor":
		req.Kind, req.Command = agentrunner.ToolExecute, in.Command
	case "Read":
		req.Kind, path = agentrunner.ToolRead, in.FilePath
	case "Skill":
		req.Kind, req.Title = agentrunner.ToolRead, "Skill "+in.Skill
	case "Write", "Edit", "MultiEdit":
		req.Kind, path = agentrunner.ToolEdit, in.FilePath
	case "NotebookEdit":
		req.Kind, path = agentrunner.ToolEdit, in.NotebookPath
	case "Glob", "Grep":
		req.Kind, req.Title, path = agentrunner.ToolSearch, name+" "+in.Pattern, in.Path
	case "LSP":
		req.Kind, path = agentrunner.ToolSearch, in.LSPPath
	case "WebFetch", "WebSearch":
		req.Kind, req.Title = agentrunner.ToolFetch, name+" "+cmp.Or(in.URL, in.Query)
	case "Agent", "Task":
		req.Kind, req.Title = agentrunner.ToolTask, in.Description
	case "ToolSearch", "StructuredOutput", "TodoWrite", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ReportFindings",
		"ListAgents", "CronList", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop":
		req.Kind = agentrunner.ToolInternal
	}
	if path != "" {
		req.Paths = []string{path}
	}
	return req
}

// splitMCP takes "mcp__server__tool" apart. A server's name can hold "__".
func splitMCP(name string, servers []agentrunner.MCPServer) (server, tool string, ok bool) {
	name, ok = strings.CutPrefix(name, "mcp__")
	server, tool, _ = strings.Cut(name, "__")
	for _, s := range servers {
		if rest, found := strings.CutPrefix(name, s.Name+"__"); found && len(s.Name) > len(server) {
			server, tool = s.Name, rest
		}
	}
	return server, tool, ok
}
