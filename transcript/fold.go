package transcript

import (
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// maxDepth bounds how far subagents nest, and so the work for one event. What is
// deeper is shown at this depth.
const maxDepth = 16

type turn struct {
	Turn
	root node // its children are the turn's items
}

// A node is an item that can still grow.
type node struct {
	Item
	text     strings.Builder // the item's Text, or its tool's Output
	changed  int64           // the revision in which it, or anything in it, last changed
	depth    int
	parent   *node
	children []*node
	speaking map[string]*node // the children that are messages being written, by ID
}

// An address finds a message or a thought: subagents choose ids on their own.
type address struct{ parentID, id string }

// A builder adds events to the running turn. Ids mean nothing beyond it.
type builder struct {
	*turn
	owner    *Transcript
	tools    map[string]*node
	thoughts map[address]*node
	parts    map[address][]*node // a message has several if tools came between its words
}

func newBuilder(owner *Transcript) *builder {
	b := &builder{
		turn: &turn{Turn: Turn{Key: owner.newKey(), Status: StatusRunning}}, owner: owner,
		tools: map[string]*node{}, thoughts: map[address]*node{}, parts: map[address][]*node{},
	}
	b.touch(&b.root)
	return b
}

func (b *builder) touch(n *node) {
	for ; n != nil; n = n.parent {
		n.changed = b.owner.revision
	}
}

// holder returns the node that an event's item goes in.
func (b *builder) holder(e agentrunner.CodingAgentEvent) *node {
	tool := b.tools[e.ParentID]
	switch {
	case e.ParentID == "" || tool == nil:
		return &b.root
	case tool.depth == maxDepth:
		return tool.parent
	}
	return tool
}

func (b *builder) append(parent *node, item Item) *node {
	item.Key = b.owner.newKey()
	n := &node{Item: item, parent: parent, depth: parent.depth + 1}
	parent.children = append(parent.children, n)
	b.touch(n)
	return n
}

// endMessages ends the messages being written in n, so that more text comes after
// whatever follows them.
func (b *builder) endMessages(n *node) {
	for _, message := range n.speaking {
		message.Status = StatusDone
		b.touch(message)
	}
	n.speaking = nil
}

// settle ends all that still runs in n.
func (b *builder) settle(n *node) {
	n.speaking = nil
	for _, child := range n.children {
		b.settle(child)
		if child.Status == StatusRunning {
			if child.Status = StatusDone; child.Tool != nil {
				child.Status = StatusUnknown
			}
			b.touch(child)
		}
	}
}

func (b *builder) user(text string) {
	b.append(&b.root, Item{Type: ItemUser, Status: StatusDone}).text.WriteString(text)
}

func (b *builder) notice(e agentrunner.CodingAgentEvent) {
	b.append(b.holder(e), Item{Type: ItemNotice, Status: StatusDone, Code: e.Code}).text.WriteString(e.Text)
}

func (b *builder) usage(e agentrunner.CodingAgentEvent) {
	if e.Usage != nil && e.ParentID == "" {
		b.Usage = *e.Usage
		b.touch(&b.root)
	}
}

func (b *builder) text(e agentrunner.CodingAgentEvent) {
	holder := b.holder(e)
	message := holder.speaking[e.ID]
	if message == nil {
		message = b.append(holder, Item{Type: ItemAssistant, Status: StatusRunning})
		if holder.speaking == nil {
			holder.speaking = map[string]*node{}
		}
		holder.speaking[e.ID] = message
		at := address{e.ParentID, e.ID}
		b.parts[at] = append(b.parts[at], message)
	}
	message.text.WriteString(e.Text)
	b.touch(message)
}

func (b *builder) retract(e agentrunner.CodingAgentEvent) {
	at := address{e.ParentID, e.ID}
	for _, part := range b.parts[at] {
		part.Status = StatusRetracted
		part.text.Reset()
		delete(part.parent.speaking, e.ID)
		b.touch(part)
	}
	delete(b.parts, at)
}

func (b *builder) thinking(e agentrunner.CodingAgentEvent) {
	at := address{e.ParentID, e.ID}
	thought := b.thoughts[at]
	if thought == nil {
		if e.Type == agentrunner.EventThinkingEnd {
			return
		}
		holder := b.holder(e)
		b.endMessages(holder)
		thought = b.append(holder, Item{Type: ItemThinking, Status: StatusRunning})
		b.thoughts[at] = thought
	}
	thought.text.WriteString(e.Text)
	if e.Type == agentrunner.EventThinkingEnd {
		thought.Status = StatusDone
		delete(b.thoughts, at)
	}
	b.touch(thought)
}

func (b *builder) tool(e agentrunner.CodingAgentEvent) {
	call := b.tools[e.ID]
	if call == nil || e.Type == agentrunner.EventToolStart {
		holder := b.holder(e)
		b.endMessages(holder)
		tool := Tool{ID: e.ID, Name: e.Name, Kind: e.Kind, Title: e.Title, Input: e.Input, Command: e.Command, Paths: e.Paths}
		call = b.append(holder, Item{Type: ItemTool, Status: StatusRunning, Tool: tool.clone()})
		b.tools[e.ID] = call
	}
	switch e.Type {
	case agentrunner.EventPermission:
		call.Tool.Permission = &Permission{Allowed: e.Allowed != nil && *e.Allowed, Reason: e.Text}
	case agentrunner.EventToolUpdate:
		if e.Replace {
			call.text.Reset()
		}
		call.text.WriteString(e.Output)
	case agentrunner.EventToolEnd:
		b.endMessages(call)
		call.endTool(e)
	}
	b.touch(call)
}

func (b *builder) answer(req agentrunner.QuestionRequest, answer agentrunner.Answer) {
	call := b.tools[req.ID]
	if call == nil {
		b.endMessages(&b.root)
		call = b.append(&b.root, Item{Type: ItemTool, Status: StatusDone, Tool: &Tool{ID: req.ID, Kind: agentrunner.ToolOther}})
	}
	if len(req.Questions) == 0 {
		call.Tool.Answers = append(call.Tool.Answers, Answer{Question: req.Text, Given: answer.Accept})
	}
	for _, q := range req.Questions {
		given := Answer{Question: q.Text, Given: len(answer.Values[q.ID]) > 0}
		if !q.Secret {
			given.Values = slices.Clone(answer.Values[q.ID])
		}
		call.Tool.Answers = append(call.Tool.Answers, given)
	}
	b.touch(call)
}

func (n *node) endTool(e agentrunner.CodingAgentEvent) {
	n.Tool.ExitCode, n.Tool.Diffs = clonePointer(e.ExitCode), slices.Clone(e.Diffs)
	if n.Status = StatusDone; e.IsError {
		n.Status = StatusFailed
	}
	streamed := n.text.String()
	switch {
	case e.Output == "":
	case e.IsError && !strings.Contains(e.Output, strings.TrimSpace(streamed)) && e.ExitCode == nil:
		// The end of a command that was cut off only says so. Keep what it printed.
		if !strings.HasSuffix(streamed, "\n") {
			n.text.WriteByte('\n')
		}
		n.text.WriteString(e.Output)
	default:
		n.text.Reset()
		n.text.WriteString(e.Output)
	}
}
