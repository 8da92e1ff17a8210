package agentrunner

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
)

const (
	maxMessage = 64 << 20 // bytes in one assistant message
	maxOpen    = 4096     // tool calls, or subagents, running at once
	maxTitle   = 200      // characters
)

// A sequencer turns what an agent reports into events that keep the rules: each
// start has one end, and nothing comes outside the two. [Turn.Emit] lists what
// it mends.
type sequencer struct {
	dir, home string // empty if the paths are another machine's
	send      func(CodingAgentEvent)
	// active means that the agent has said or done something.
	active bool
	// skipOutput means that nobody will ask for the output.
	skipOutput bool

	tools    map[string]*runningTool
	ended    map[string]bool
	speakers map[string]*speaker // by ParentID
	messages []*message          // the main agent's, the one last written to at the end
	kept     int                 // the bytes in them
	halves   jsonl.Joiner
	prefix   string
	count    int
}

type runningTool struct {
	call     PermissionRequest
	order    int
	denied   bool
	streamed bool   // an update has been sent
	snapshot string // all the output sent, if the last update was a snapshot
}

// A speaker is the main agent or a subagent, with the IDs of what it has open.
type speaker struct{ thought, message string }

type message struct {
	id   string
	text strings.Builder
}

func newSequencer(dir, home string, send func(CodingAgentEvent)) sequencer {
	return sequencer{
		dir: dir, home: home, send: send,
		tools: map[string]*runningTool{}, ended: map[string]bool{}, speakers: map[string]*speaker{},
	}
}

// add takes one event. An error means that the agent has passed a limit.
func (s *sequencer) add(e CodingAgentEvent) *Error {
	if deltaText(&e) == nil || e.Replace { // only a delta has another that can complete it
		e.Text, e.Output = strings.ToValidUTF8(e.Text, "\uFFFD"), strings.ToValidUTF8(e.Output, "\uFFFD")
	}
	switch e.Type {
	case EventTextDelta:
		return s.text(e)
	case EventThinkingStart: // a thought starts with its first words
	case EventThinkingDelta:
		return s.think(e)
	case EventThinkingEnd:
		if who := s.speakers[e.ParentID]; who != nil && (e.ID == "" || e.ID == who.thought) {
			s.endThought(e.ParentID, who)
		}
	case EventToolStart, EventToolUpdate, EventToolEnd, EventPermission:
		return s.tool(e)
	case EventRetract:
		s.retract(e)
	case EventUserMessage:
		s.closeAll()
		s.send(e)
	default:
		s.send(e)
	}
	return nil
}

// newID returns an ID that no other turn has.
func (s *sequencer) newID() string {
	if s.prefix == "" {
		s.prefix = strings.ToLower(rand.Text()[:10]) + "-"
	}
	s.count++
	return s.prefix + strconv.Itoa(s.count)
}

func (s *sequencer) speaker(parentID string) *speaker {
	who := s.speakers[parentID]
	if who == nil {
		if len(s.speakers) >= maxOpen {
			s.endAllMessages()
		}
		who = &speaker{}
		s.speakers[parentID] = who
	}
	return who
}

func (s *sequencer) text(e CodingAgentEvent) *Error {
	if e.Text = s.halves.Join(e.ParentID, e.Text); e.Text == "" {
		return nil
	}
	who := s.speaker(e.ParentID)
	s.endThought(e.ParentID, who)
	if e.ID = cmp.Or(e.ID, who.message); e.ID == "" {
		e.ID = s.newID()
	}
	who.message = e.ID
	if e.ParentID == "" && !s.skipOutput {
		m := s.message(e.ID)
		if m.text.Len()+len(e.Text) > maxMessage {
			return Errorf(ErrProtocol, "the agent's message is longer than %d MiB", maxMessage>>20)
		}
		m.text.WriteString(e.Text)
		// Earlier ones are kept in case they go on, or later ones are retracted.
		for s.kept += len(e.Text); s.kept > maxMessage || len(s.messages) > maxOpen; {
			s.takeMessage(s.messages[0].id)
		}
	}
	s.active = s.active || strings.TrimSpace(e.Text) != ""
	s.send(e)
	return nil
}

// message returns the message with an id, which becomes the last.
func (s *sequencer) message(id string) *message {
	if n := len(s.messages); n > 0 && s.messages[n-1].id == id {
		return s.messages[n-1]
	}
	m := s.takeMessage(id)
	s.messages, s.kept = append(s.messages, m), s.kept+m.text.Len()
	return m
}

// takeMessage removes the message with an id and returns it, or else a new one.
func (s *sequencer) takeMessage(id string) *message {
	i := slices.IndexFunc(s.messages, func(m *message) bool { return m.id == id })
	if i < 0 {
		return &message{id: id}
	}
	m := s.messages[i]
	s.messages, s.kept = slices.Delete(s.messages, i, i+1), s.kept-m.text.Len()
	return m
}

// output returns the last message that has any words.
func (s *sequencer) output() string {
	for _, m := range slices.Backward(s.messages) {
		if text := m.text.String(); strings.TrimSpace(text) != "" {
			return text
		}
	}
	return ""
}

// retract drops the message e.ID, or the one being written if there is no ID.
func (s *sequencer) retract(e CodingAgentEvent) {
	who := s.speaker(e.ParentID)
	s.endThought(e.ParentID, who)
	if e.ID = cmp.Or(e.ID, who.message); e.ID == "" {
		return
	}
	who.message = ""
	s.takeMessage(e.ID)
	s.send(e)
}

func (s *sequencer) think(e CodingAgentEvent) *Error {
	if e.Text = s.halves.Join(e.ParentID, e.Text); e.Text == "" {
		return nil
	}
	who := s.speaker(e.ParentID)
	if e.ID != "" && e.ID != who.thought {
		s.endThought(e.ParentID, who)
	}
	if who.thought == "" {
		if who.thought, who.message = e.ID, ""; e.ID == "" {
			who.thought = s.newID()
		}
		s.send(CodingAgentEvent{Type: EventThinkingStart, ID: who.thought, ParentID: e.ParentID})
	}
	e.ID = who.thought
	s.send(e)
	return nil
}

func (s *sequencer) endThought(parentID string, who *speaker) {
	if who.thought != "" {
		s.send(CodingAgentEvent{Type: EventThinkingEnd, ID: who.thought, ParentID: parentID})
		who.thought = ""
	}
}

func (s *sequencer) tool(e CodingAgentEvent) *Error {
	tool, allowed := s.tools[e.ID], e.Allowed != nil && *e.Allowed
	if tool == nil {
		if s.ended[e.ID] && e.Type != EventToolStart {
			if e.Type == EventPermission {
				s.send(CodingAgentEvent{Type: e.Type, ID: e.ID, ParentID: e.ParentID, Name: e.Name, Allowed: new(allowed), Text: e.Text})
			}
			return nil
		}
		if len(s.tools) >= maxOpen {
			return Errorf(ErrProtocol, "the agent has more than %d tool calls running", maxOpen)
		}
		tool = s.startTool(e)
	}
	next := CodingAgentEvent{Type: e.Type, ID: tool.call.ID, ParentID: tool.call.ParentID, Name: tool.call.Name}
	switch e.Type {
	case EventPermission:
		tool.denied = !allowed
		next.Allowed, next.Text = new(allowed), e.Text
		s.send(next)
	case EventToolUpdate:
		if !e.Replace {
			e.Output = s.halves.Join(e.ID, e.Output)
		}
		if next.Output, next.Replace = tool.unseen(e.Output, e.Replace); next.Output != "" {
			s.send(next)
		}
	case EventToolEnd:
		s.endTool(tool, e)
	}
	return nil
}

// unseen returns what the consumer has not seen of an update.
func (t *runningTool) unseen(output string, snapshot bool) (text string, replace bool) {
	if output == "" {
		return "", false
	}
	seen, streamed := t.snapshot, t.streamed
	t.snapshot, t.streamed = "", true
	if !snapshot {
		return output, false
	}
	t.snapshot = output
	if rest, ok := strings.CutPrefix(output, seen); ok && (seen != "" || !streamed) {
		return rest, false
	}
	return output, true
}

func (s *sequencer) startTool(e CodingAgentEvent) *runningTool {
	who := s.speaker(e.ParentID)
	s.endThought(e.ParentID, who)
	who.message = ""
	s.count++
	s.active = true
	call := s.describe(PermissionRequest{
		ID: e.ID, ParentID: e.ParentID, Name: e.Name, Kind: e.Kind,
		Title: e.Title, Input: e.Input, Command: e.Command, Paths: e.Paths,
	})
	tool := &runningTool{call: call, order: s.count}
	s.tools[call.ID] = tool
	start := call.start()
	start.Paths = slices.Clone(start.Paths) // the consumer's copy must not reach a decision
	s.send(start)
	return tool
}

// describe completes what is known of a tool call.
func (s *sequencer) describe(req PermissionRequest) PermissionRequest {
	if req.ID == "" {
		req.ID = s.newID()
	}
	if !json.Valid(req.Input) {
		req.Input = nil
	}
	if tool := s.tools[req.ID]; tool != nil {
		known := tool.call
		req.ParentID, req.Name = cmp.Or(req.ParentID, known.ParentID), cmp.Or(req.Name, known.Name)
		req.Kind, req.Command = cmp.Or(req.Kind, known.Kind), cmp.Or(req.Command, known.Command)
		req.Title = cmp.Or(req.Title, known.Title)
		if req.Input == nil {
			req.Input = known.Input
		}
		if len(req.Paths) == 0 {
			req.Paths = known.Paths
		}
	}
	req.Diffs = s.absoluteDiffs(req.Diffs)
	named := slices.Clone(req.Paths)
	for _, d := range req.Diffs {
		named = append(named, d.Path)
	}
	req.Paths = nil
	for _, path := range named {
		if abs := s.absolute(path); path != "" && !slices.Contains(req.Paths, abs) {
			req.Paths = append(req.Paths, abs)
		}
	}
	req.Kind = cmp.Or(req.Kind, ToolOther)
	req.Name = cmp.Or(req.Name, string(req.Kind))
	if req.Title = cmp.Or(req.Title, req.Command); req.Title == "" {
		req.Title = req.Name
		if len(req.Paths) > 0 {
			req.Title += " " + paths.Short(s.dir, req.Paths[0])
		}
	}
	req.Title = oneLine(req.Title)
	return req
}

// oneLine cuts a title down to a short line, and shows that it did.
func oneLine(title string) string {
	line, _, cut := strings.Cut(strings.TrimSpace(title), "\n")
	characters := 0
	for i := range line {
		if characters++; characters > maxTitle {
			line, cut = line[:i], true
			break
		}
	}
	if cut {
		return strings.TrimSpace(line) + "…"
	}
	return line
}

func (s *sequencer) absolute(path string) string {
	if s.dir == "" {
		return path
	}
	return paths.Absolute(s.dir, s.home, path)
}

func (s *sequencer) absoluteDiffs(diffs []Diff) []Diff {
	diffs = slices.Clone(diffs)
	for i := range diffs {
		diffs[i].Path = s.absolute(diffs[i].Path)
	}
	return diffs
}

func (s *sequencer) endTool(tool *runningTool, e CodingAgentEvent) {
	start := tool.call.start()
	delete(s.tools, start.ID)
	if len(s.ended) >= maxOpen {
		clear(s.ended)
	}
	s.ended[start.ID] = true
	if who := s.speakers[start.ID]; who != nil {
		s.endThought(start.ID, who)
	}
	end := CodingAgentEvent{
		Type: EventToolEnd, ID: start.ID, ParentID: start.ParentID, Name: start.Name, Kind: start.Kind,
		Output: e.Output, ExitCode: e.ExitCode,
		IsError: e.IsError || tool.denied || e.ExitCode != nil && *e.ExitCode != 0,
	}
	if !end.IsError {
		end.Diffs = s.absoluteDiffs(e.Diffs)
	}
	s.send(end)
}

func (s *sequencer) endAllMessages() {
	for _, parentID := range slices.Sorted(maps.Keys(s.speakers)) {
		s.endThought(parentID, s.speakers[parentID])
	}
	clear(s.speakers)
}

// closeAll ends every thought, and cuts off every tool, the newest first so
// that a subagent's tools end before the subagent.
func (s *sequencer) closeAll() {
	s.endAllMessages()
	for _, tool := range slices.SortedFunc(maps.Values(s.tools), func(a, b *runningTool) int { return b.order - a.order }) {
		s.endTool(tool, CodingAgentEvent{IsError: true, Output: "The turn ended before this tool did."})
	}
}
