package piagent

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// arguments are those of pi's own tools.
type arguments struct {
	Command string `json:"command"`
	Path    string `json:"path"`
	Pattern string `json:"pattern"`
	Content string `json:"content"`
	Edits   []struct {
		Old string `json:"oldText"`
		New string `json:"newText"`
	} `json:"edits"`
}

const readResource = "read_mcp_resource"

func kindOf(tool string) agentrunner.ToolKind {
	switch tool {
	case "read":
		return agentrunner.ToolRead
	case "grep", "find", "ls":
		return agentrunner.ToolSearch
	case "tool_search", "list_mcp_resources", "list_mcp_resource_templates":
		return agentrunner.ToolInternal
	case readResource:
		return agentrunner.ToolMCP
	case "edit", "write":
		return agentrunner.ToolEdit
	case "bash", "powershell":
		return agentrunner.ToolExecute
	}
	if strings.HasPrefix(tool, "mcp__") {
		return agentrunner.ToolMCP
	}
	return agentrunner.ToolOther
}

// describe returns the tool_start of a call.
func describe(id, tool string, input json.RawMessage) event {
	e := event{Type: agentrunner.EventToolStart, ID: id, Name: tool, Kind: kindOf(tool), Input: input}
	switch e.Kind {
	case agentrunner.ToolExecute:
		e.Command = jsonl.Decode[arguments](input).Command
	case agentrunner.ToolRead, agentrunner.ToolSearch, agentrunner.ToolEdit:
		args := jsonl.Decode[arguments](input)
		if args.Path != "" {
			e.Paths = []string{localPath(args.Path)}
		}
		if args.Pattern != "" {
			e.Title = tool + " " + args.Pattern
		}
	}
	return e
}

// localPath reads a path as pi does, for display. Decisions use the extension's
// reading, which also knows the similar names that pi falls back on.
func localPath(path string) string {
	if u, err := url.Parse(path); err == nil && strings.HasPrefix(path, "file://") {
		if path = u.Path; filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
			path = strings.TrimPrefix(path, "/")
		}
	}
	return filepath.Clean(path)
}

// A call is a tool call that the extension has asked about.
type call struct {
	request
	wanted   context.Context // ends when no decision is needed any more
	withdraw context.CancelFunc
}

func (r *Run) forget(id string) {
	if c := r.calls[id]; c != nil {
		c.withdraw()
		delete(r.calls, id)
	}
}

func (r *Run) endTool(l *Line) {
	res := cmp.Or(l.Result, &result{})
	end := event{Type: agentrunner.EventToolEnd, ID: l.ToolCallID, Name: l.ToolName, Kind: kindOf(l.ToolName), Output: text(res.Content), IsError: l.IsError}
	if end.Kind == agentrunner.ToolExecute && res.Structured.ExitCode != nil {
		end.Output, end.ExitCode = res.Structured.Output, res.Structured.ExitCode
	}
	if c := r.calls[l.ToolCallID]; c != nil && c.File != nil && end.Kind == agentrunner.ToolEdit && !l.IsError {
		if path := c.File.Path; c.Name == "edit" {
			end.Diffs = adapter.Patched(path, path, res.Details.Patch)
		} else {
			end.Diffs = c.preview()
			r.wrote(c)
		}
	}
	r.forget(l.ToolCallID)
	r.turn.Emit(end)
}

// wrote brings the calls that wait to write the same file up to date: pi asks
// about all the calls of a message before it runs the first.
func (r *Run) wrote(done *call) {
	for _, c := range r.calls {
		if c != done && c.File != nil && c.File.Path == done.File.Path {
			c.File = &file{Path: c.File.Path, Text: new(jsonl.Decode[arguments](done.Input).Content)}
		}
	}
}

// permission returns the host's form of req. Diffs are made only on demand.
func (req request) permission(withDiffs bool) agentrunner.PermissionRequest {
	start := describe(req.ID, req.Name, req.Input)
	p := agentrunner.PermissionRequest{
		ID: req.ID, ParentID: req.ParentID, Name: req.Name, Kind: start.Kind,
		Input: req.Input, Command: start.Command, Paths: start.Paths, Server: req.Server,
	}
	// A search's glob only picks among the files in its folder, so it is no path.
	if req.File != nil {
		if p.Paths = []string{req.File.Path}; withDiffs && p.Kind == agentrunner.ToolEdit {
			p.Diffs = req.preview()
		}
	}
	if req.Name == readResource && req.Server == "" {
		p.Kind = agentrunner.ToolOther // a remembered decision must not open every server
	}
	return p
}

// preview returns what an edit or a write would change.
func (req request) preview() []agentrunner.Diff {
	f, args := req.File, jsonl.Decode[arguments](req.Input)
	var before string
	if f.Text != nil {
		before = *f.Text
	}
	switch {
	case req.Name == "edit":
		before, after := args.apply(strings.ReplaceAll(before, "\r\n", "\n"))
		return adapter.Changed(f.Path, before, after)
	case f.New:
		return adapter.Created(f.Path, args.Content)
	case f.Text != nil:
		return adapter.Changed(f.Path, before, args.Content)
	}
	return nil
}

// apply returns a file's text before and after the edits. pi also matches
// loosely; where it would have to, only the edits' own texts are returned.
func (args arguments) apply(text string) (before, after string) {
	var pairs []string
	exact := true
	for _, e := range args.Edits {
		exact = exact && e.Old != "" && strings.Count(text, e.Old) == 1
		pairs = append(pairs, e.Old, e.New)
		before, after = before+e.Old+"\n", after+e.New+"\n"
	}
	if !exact {
		return before, after
	}
	return text, strings.NewReplacer(pairs...).Replace(text)
}
