package serve

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/diff"
)

// maxLiveOutput is how much of its end a running tool's output shows. The protocol
// can only replace a tool's content, so each update repeats that much.
const maxLiveOutput = 8 << 10

// A runningTool is what is kept of a call until it ends.
type runningTool struct {
	output string // the end of it
	denial string
}

// A toolCall is a tool_call, a tool_call_update, or the call that a permission
// request is about. What it leaves out is unchanged.
type toolCall struct {
	Type      string          `json:"sessionUpdate,omitempty"`
	ID        string          `json:"toolCallId"`
	Name      string          `json:"name,omitempty"`
	Title     string          `json:"title,omitempty"`
	Kind      string          `json:"kind,omitempty"`
	Status    string          `json:"status,omitempty"`
	Content   []toolContent   `json:"content,omitzero"`
	Locations []location      `json:"locations,omitempty"`
	RawInput  json.RawMessage `json:"rawInput,omitempty"`
	RawOutput *commandResult  `json:"rawOutput,omitempty"`
}

// toolContent has either Content, or the fields of a diff.
type toolContent struct {
	Type    string     `json:"type"`
	Content *textBlock `json:"content,omitempty"`
	Path    string     `json:"path,omitempty"`
	OldText *string    `json:"oldText,omitempty"` // nil for a new file
	NewText *string    `json:"newText,omitempty"`
}

type location struct {
	Path string `json:"path"`
}

type commandResult struct {
	ExitCode int `json:"exitCode"`
}

// describeTool words a tool_start.
func describeTool(e agentrunner.CodingAgentEvent) toolCall {
	call := toolCall{ID: e.ID, Name: e.Name, Title: cmp.Or(e.Title, e.Name, "Tool"), Kind: "other", RawInput: e.Input}
	switch e.Kind {
	case agentrunner.ToolRead, agentrunner.ToolEdit, agentrunner.ToolExecute, agentrunner.ToolSearch, agentrunner.ToolFetch:
		call.Kind = string(e.Kind)
	}
	for _, path := range e.Paths {
		call.Locations = append(call.Locations, location{path})
	}
	return call
}

func (t *plainConversation) showTool(e agentrunner.CodingAgentEvent) {
	if call, changed := t.followTool(e); changed {
		t.update(call)
	}
}

// followTool returns what an event changes about its call.
func (t *plainConversation) followTool(e agentrunner.CodingAgentEvent) (call toolCall, changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tool := t.tools[e.ID]
	call = toolCall{Type: "tool_call_update", ID: e.ID}
	switch {
	case e.Type == agentrunner.EventToolStart:
		t.tools[e.ID] = &runningTool{}
		call = describeTool(e)
		call.Type, call.Status = "tool_call", "in_progress"
	case tool == nil:
		return call, false
	case e.Type == agentrunner.EventToolUpdate:
		if e.Replace {
			tool.output = ""
		}
		tool.output = lastBytes(tool.output+e.Output, maxLiveOutput)
		call.Content = textContent(tool.output)
	case e.Type == agentrunner.EventToolEnd:
		delete(t.tools, e.ID)
		call.Status = "completed"
		if e.IsError {
			call.Status = "failed"
		}
		call.Content = append(textContent(cmp.Or(e.Output, tool.denial)), diffContent(e.Diffs)...)
		if e.ExitCode != nil {
			call.RawOutput = &commandResult{*e.ExitCode}
		}
	case e.Allowed != nil && *e.Allowed:
		call.Status = "in_progress" // the request had made it pending
	default:
		tool.denial = e.Text
		return call, false
	}
	return call, true
}

// lastBytes returns at most n bytes of whole characters, and holds on to no more.
func lastBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	start := len(text) - n
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return strings.Clone(text[start:])
}

// textContent is never nil, so that no text clears what the client shows.
func textContent(text string) []toolContent {
	if text == "" {
		return []toolContent{}
	}
	return []toolContent{{Type: "content", Content: &textBlock{"text", text}}}
}

// diffContent has an entry for each hunk, as the protocol has texts and no patches.
func diffContent(diffs []agentrunner.Diff) (content []toolContent) {
	for _, d := range diffs {
		hunks, created := diff.Hunks(d.Patch)
		for _, h := range hunks {
			entry := toolContent{Type: "diff", Path: d.Path, NewText: &h.After}
			if !created {
				entry.OldText = &h.Before
			}
			content = append(content, entry)
		}
	}
	return content
}
