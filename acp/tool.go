package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/diff"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// maxTools bounds the calls that are remembered, running or ended.
const maxTools = 4096

// inputWait is how long a running call's start waits for its input.
const inputWait = 250 * time.Millisecond

// Tool is a tool call, put together from all that the agent has said of it. A
// field keeps its value until a message changes it.
type Tool struct {
	// PermissionRequest describes the call, in its events as well. Name is the
	// protocol's, or else the first title.
	agentrunner.PermissionRequest
	Status string
	// Output is all the output so far. More is for an agent that sends only what
	// is new: it is passed on and cleared.
	Output, More string
	ExitCode     *int
	// IsError marks a failure that Status does not show.
	IsError bool
	// Ready means that the input is known, so that the call can be announced.
	// One that asks for permission or ends is announced in any case.
	Ready bool
	// Hidden keeps a call that has not been announced out of the events.
	Hidden bool
	// Confined means that the agent runs the call in a sandbox where it can change
	// nothing, so that it need not ask first.
	Confined bool
	// Asking is true while the message at hand is a permission request.
	Asking bool

	order     int
	announced bool
	withdraw  context.CancelFunc // ends its open permission requests
	life      context.Context
	// line is the command in the input, whatever the kind.
	line string
	// changes means that the protocol's kind is one that changes something, and
	// customized that a command has its own environment, shell or arguments.
	changes, customized bool
	asked, beganAtFull  bool
	// switchesMode means that the call would change the agent's mode.
	switchesMode bool
	// draft is the input so far, while drafting, of an agent that streams it as content.
	draft    string
	drafting bool
	// description is the text that came before the call ran.
	description string
	streamed    []byte // the latest deltas of the output
	// overdue announces a running call whose input does not come.
	overdue *time.Timer
	// isEcho means that the call seems only to repeat one that was denied, whose
	// input was echoOf. It is then kept out of the events.
	isEcho bool
	echoOf json.RawMessage
	// allowed is the request as it was allowed. It is set without the mutex.
	allowed atomic.Pointer[agentrunner.PermissionRequest]
}

// Ended reports whether the call has completed or failed.
func (t *Tool) Ended() bool { return t.Status == StatusCompleted || t.Status == StatusFailed }

// Denied reports whether the call has asked for permission and not been given it.
func (t *Tool) Denied() bool { return t.asked && t.allowed.Load() == nil }

// Tool returns the running call with an id, or nil.
func (c *Conversation) Tool(id string) *Tool { return c.tools[id] }

func (c *Conversation) toolUpdateLocked(u *Update) {
	if u.ID == "" || u.Type == UpdateTool && c.ended[u.ID] {
		return
	}
	t := c.trackLocked(&u.ToolCall, false)
	hasOutput := t.More != "" || t.Output != "" && t.overdue != nil
	if t.Ready || t.Ended() || hasOutput {
		c.announceLocked(t)
	}
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventToolUpdate, ID: t.ID, ParentID: t.ParentID}
	if t.announced && t.More != "" {
		e.Output = t.More
		c.Emit(e)
	}
	t.More = ""
	e.Output = t.Output
	switch {
	case t.Ended():
		c.forgetLocked(t)
		c.noteChangeLocked(t)
		if t.announced {
			e.Type, e.ExitCode, e.Diffs = agentrunner.EventToolEnd, t.ExitCode, t.Diffs
			e.IsError = t.IsError || t.Status == StatusFailed
			c.Emit(e)
		}
	case t.announced && t.Output != "" && (u.Content != nil || u.RawOutput != nil):
		e.Replace = true
		c.Emit(e)
	}
}

// trackLocked adds what a message says to the call that it is about.
func (c *Conversation) trackLocked(call *ToolCall, asking bool) *Tool {
	t := c.tools[call.ID]
	if t == nil {
		if len(c.tools) >= maxTools {
			c.forgetToolsLocked()
		}
		t = &Tool{order: len(c.tools) + len(c.ended), beganAtFull: c.Host.Access() == agentrunner.AccessFull}
		t.ID = call.ID
		if call.ID != "" {
			c.tools[call.ID] = t
			t.echoOf, t.isEcho = c.refused[call.ID]
			delete(c.refused, call.ID)
			delete(c.ended, call.ID)
			delete(c.cutOff, call.ID)
		}
	}
	t.Asking = asking
	t.merge(call, c.Host.Options.Dir)
	isRunning := t.Status == StatusInProgress && !t.drafting
	if c.dialect.Tool != nil {
		t.Ready = t.Ready || isRunning
		c.dialect.Tool(c, t, call)
	} else if isRunning && !t.Ready && t.overdue == nil && c.prompted {
		t.overdue = time.AfterFunc(inputWait, func() { c.announceOverdue(t) })
	}
	succeeded := t.Status == StatusCompleted && !t.IsError || t.ExitCode != nil
	if asking || succeeded || t.Input != nil && !bytes.Equal(t.Input, t.echoOf) {
		t.isEcho = false
	}
	return t
}

// announceOverdue gives up on the input of a call that is running.
func (c *Conversation) announceOverdue(t *Tool) {
	c.lock()
	defer c.unlock()
	if c.tools[t.ID] == t {
		c.announceLocked(t)
	}
}

func (t *Tool) merge(call *ToolCall, dir string) {
	t.ParentID = cmp.Or(call.ParentID, t.ParentID)
	t.Name = cmp.Or(call.Name, t.Name, call.Title)
	t.Title = cmp.Or(call.Title, t.Title)
	input, output := t.splitContent(call)
	if call.Kind != "" {
		if t.Kind == "" && input == nil {
			input = t.Input // it can be read only now
		}
		t.Kind, t.switchesMode = toolKind(call.Kind), call.Kind == kindSwitchMode
		t.changes = t.changes || isChange(t.Kind)
	}
	named := t.mergeInput(input)
	for _, l := range call.Locations {
		named = append(named, l.Path)
	}
	if diffs := contentDiffs(call.Content, dir); diffs != nil {
		t.Diffs = diffs
		for _, d := range diffs {
			named = append(named, d.Path)
		}
	}
	// Paths only add up: an edit is judged by every file that it has named.
	for _, path := range named {
		if path != "" && len(t.Paths) < maxTools && !slices.Contains(t.Paths, path) {
			t.Paths = append(t.Paths, path)
		}
	}
	if call.Kind == "move" && len(t.Paths) < 2 || len(t.Paths) == maxTools {
		t.Kind = agentrunner.ToolOther // it changes files that it has not named
	}
	if !t.Asking { // a request's content describes the call, and is no output
		t.Status = cmp.Or(call.Status, t.Status)
		t.mergeOutput(call, output)
	}
	t.Ready = t.Ready || t.hasWholeInput()
}

// hasWholeInput guesses, since an input can grow until the call runs.
func (t *Tool) hasWholeInput() bool {
	hasSome := t.Input != nil && string(t.Input) != "{}"
	switch t.Kind {
	case agentrunner.ToolExecute:
		return t.Command != ""
	case agentrunner.ToolEdit:
		return len(t.Diffs) > 0 || hasSome && t.Status == StatusInProgress
	}
	return hasSome
}

// lifetime returns a context that ends with the call.
func (t *Tool) lifetime() context.Context {
	if t.life == nil {
		t.life, t.withdraw = context.WithCancel(context.Background())
	}
	return t.life
}

func toolKind(kind string) agentrunner.ToolKind {
	switch kind {
	case "read", "edit", "search", "execute", "fetch":
		return agentrunner.ToolKind(kind)
	case "delete", "move":
		return agentrunner.ToolEdit
	case "think":
		return agentrunner.ToolInternal
	}
	return agentrunner.ToolOther
}

func contentDiffs(content Content, dir string) (diffs []agentrunner.Diff) {
	for _, b := range content {
		if b.Type != "diff" || b.Path == "" {
			continue
		}
		path := b.Path
		if !strings.HasPrefix(path, "~") { // the runner knows the agent's home
			path = paths.Absolute(dir, "", path)
		}
		oldPath, before := diff.Null, ""
		if b.OldText != nil {
			oldPath, before = path, *b.OldText
		}
		diffs = append(diffs, agentrunner.Diff{Path: path, Patch: diff.Unified(oldPath, path, before, b.NewText)})
	}
	return diffs
}

func (c *Conversation) announceLocked(t *Tool) {
	if t.announced || t.Hidden || t.isEcho || t.ID == "" {
		return
	}
	t.announced = true
	c.Emit(adapter.ToolStart(t.PermissionRequest))
}

func (c *Conversation) forgetLocked(t *Tool) {
	if t.withdraw != nil {
		t.withdraw()
	}
	if t.overdue != nil {
		t.overdue.Stop()
	}
	if len(c.ended) >= 2*maxTools {
		clear(c.ended)
		clear(c.refused)
	}
	if t.Denied() && t.Ended() {
		c.refused[t.ID] = t.Input
	}
	delete(c.tools, t.ID)
	c.ended[t.ID] = true
}

// forgetToolsLocked gives up on the running calls, which the runner reports as cut
// off. They are then the only ones known to have ended, since an agent may use
// an id again in its next turn.
func (c *Conversation) forgetToolsLocked() {
	clear(c.ended)
	clear(c.refused)
	for _, t := range slices.SortedFunc(maps.Values(c.tools), func(a, b *Tool) int { return a.order - b.order }) {
		c.announceLocked(t)
		c.forgetLocked(t)
	}
}
