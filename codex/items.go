package codex

import (
	"cmp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

type event = agentrunner.CodingAgentEvent

// wholeText returns a message or a thought as one delta.
func wholeText(it *Item) (e event, ok bool) {
	switch it.Type {
	case "agentMessage", "plan":
		return event{Type: agentrunner.EventTextDelta, ID: it.ID, Text: it.Text}, true
	case "reasoning":
		parts := it.Summary
		if len(parts) == 0 {
			_ = jsonl.Unmarshal(it.Content, &parts) // most thoughts have no content
		}
		return event{Type: agentrunner.EventThinkingDelta, ID: it.ID, Text: strings.Join(parts, "\n\n")}, true
	}
	return e, false
}

// isSpawn reports whether an item starts a subagent. Codex has two families of
// tools for that, and the model decides which it gets.
func isSpawn(it *Item) bool {
	return it.Type == "collabAgentToolCall" && it.Tool == "spawnAgent" || it.Type == "subAgentActivity" && it.Kind == "started"
}

// toolStart describes an item that is a tool call.
func toolStart(it *Item) (e event, ok bool) {
	type input struct {
		Command string       `json:"command,omitempty"`
		Cwd     string       `json:"cwd,omitempty"`
		Changes []FileChange `json:"changes,omitempty"`
		Prompt  string       `json:"prompt,omitempty"`
		Query   string       `json:"query,omitempty"`
		Path    string       `json:"path,omitempty"`
	}
	e = event{Type: agentrunner.EventToolStart, ID: it.ID, Name: it.Type, Kind: agentrunner.ToolOther}
	switch {
	case it.Type == "commandExecution":
		e.Command = scriptOf(it.Command)
		e.Kind, e.Paths = commandKind(it)
		e.Input = asJSON(input{Command: e.Command, Cwd: it.Cwd})
	case it.Type == "fileChange":
		e.Kind, e.Input = agentrunner.ToolEdit, asJSON(input{Changes: it.Changes})
		for _, c := range it.Changes {
			if e.Paths = append(e.Paths, c.Path); c.Kind.MovePath != "" {
				e.Paths = append(e.Paths, c.Kind.MovePath)
			}
		}
	case it.Type == "mcpToolCall":
		e.Kind, e.Name, e.Input = agentrunner.ToolMCP, mcpToolName(it.Server, it.Tool), it.Arguments
		e.Title = serverName(it.Server) + ": " + it.Tool
	case it.Type == "dynamicToolCall" && it.Tool == pictureTool:
		e.Kind, e.Name, e.Input = agentrunner.ToolRead, it.Tool, it.Arguments
		e.Paths = []string{jsonl.Decode[pathParams](it.Arguments).Path}
	case it.Type == "dynamicToolCall":
		e.Name, e.Input = it.Tool, it.Arguments
	case isSpawn(it):
		e.Kind, e.Name, e.Title = agentrunner.ToolTask, "spawnAgent", cmp.Or(it.Prompt, it.AgentPath)
		e.Input = asJSON(input{Prompt: it.Prompt, Path: it.AgentPath})
	case it.Type == "collabAgentToolCall":
		e.Name, e.Input = it.Tool, asJSON(input{Prompt: it.Prompt})
	case it.Type == "webSearch":
		e.Kind, e.Title, e.Input = agentrunner.ToolFetch, it.Query, asJSON(input{Query: it.Query})
	case it.Type == "imageView":
		e.Kind, e.Paths, e.Input = agentrunner.ToolRead, []string{it.Path}, asJSON(input{Path: it.Path})
	case it.Type == "imageGeneration", it.Type == "sleep":
	default:
		return e, false
	}
	return e, true
}

func mcpToolName(server, tool string) string { return "mcp__" + serverName(server) + "__" + tool }

// toolEnd gives the result of a tool call.
func toolEnd(it *Item, changes []agentrunner.Diff) event {
	e := event{Type: agentrunner.EventToolEnd, ID: it.ID, Output: it.AggregatedOutput, ExitCode: it.ExitCode, Diffs: changes}
	switch it.Status {
	case "declined":
		e.IsError, e.ExitCode, e.Output = true, nil, cmp.Or(e.Output, "The call was denied.")
	case "failed", "interrupted":
		e.IsError = true
	}
	if it.Type == "mcpToolCall" {
		var texts []string
		for _, block := range it.Result.Content {
			if block.Text != "" {
				texts = append(texts, block.Text)
			}
		}
		e.Output = cmp.Or(strings.Join(texts, "\n"), it.Error.Message)
		if structured := string(it.Result.Structured); e.Output == "" && structured != "null" {
			e.Output = structured
		}
	}
	return e
}

// diffs returns changes as unified diffs. Codex reports a file that is written
// over as added; replaced has, by path, what such files held.
func diffs(changes []FileChange, replaced map[string]string) (all []agentrunner.Diff) {
	for _, c := range changes {
		before, existed := replaced[c.Path]
		switch {
		case c.Kind.Type == "add" && existed:
			all = append(all, adapter.Changed(c.Path, before, c.Diff)...)
		case c.Kind.Type == "add":
			all = append(all, adapter.Created(c.Path, c.Diff)...)
		case c.Kind.Type == "delete":
			all = append(all, adapter.Diffs([]adapter.FileChange{{Path: c.Path, Before: &c.Diff}})...)
		case c.Kind.MovePath != "":
			all = append(all, adapter.Patched(c.Path, c.Kind.MovePath, strings.TrimSuffix(c.Diff, "\n\nMoved to: "+c.Kind.MovePath))...)
		default:
			all = append(all, adapter.Patched(c.Path, c.Path, c.Diff)...)
		}
	}
	return all
}

// replacedFiles reads the files that a patch is about to add over. Unless it
// waits for an approval, Codex may already be writing the new content.
func replacedFiles(changes []FileChange, waits bool) map[string]string {
	replaced := map[string]string{}
	for _, c := range changes {
		if c.Kind.Type != "add" {
			continue
		}
		if text := adapter.FileText(c.Path); text != nil && (waits || !strings.HasPrefix(c.Diff, *text)) {
			replaced[c.Path] = *text
		}
	}
	return replaced
}
