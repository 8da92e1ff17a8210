package transcript

import (
	"encoding/json"
	"slices"

	"github.com/agentrunner/agentrunner"
)

// A Snapshot is a conversation at one moment. It shares nothing that can change
// with its [Transcript], and round-trips through JSON.
type Snapshot struct {
	// Revision grows with each change. It is the argument of [Transcript.Since].
	Revision int64   `json:"revision"`
	Session  Session `json:"session,omitzero"`
	Turns    []Turn  `json:"turns,omitempty"`
	// Plan is the agent's latest to-do list.
	Plan []agentrunner.PlanStep `json:"plan,omitempty"`
	// Usage is the sum over all turns, the running one included.
	Usage agentrunner.Usage `json:"usage,omitzero"`
	// Account is that of the latest limits event.
	Account agentrunner.Account `json:"account,omitzero"`
}

// Session says who the conversation is with.
type Session struct {
	ID           string `json:"id,omitempty"`
	Provider     string `json:"provider,omitempty"`
	Cwd          string `json:"cwd,omitempty"`
	Model        string `json:"model,omitempty"`
	AgentVersion string `json:"agentVersion,omitempty"`
}

// A Turn is a prompt and all that came of it.
type Turn struct {
	// Key is like [Item.Key].
	Key    int               `json:"key"`
	Status Status            `json:"status"`
	Items  []Item            `json:"items,omitempty"`
	Usage  agentrunner.Usage `json:"usage,omitzero"`

	// These come from the turn's done or error event.
	Output      string                 `json:"output,omitempty"`
	StopReason  agentrunner.StopReason `json:"stopReason,omitempty"`
	Structured  json.RawMessage        `json:"structured,omitempty"`
	Undelivered []string               `json:"undelivered,omitempty"`
	Error       *agentrunner.Error     `json:"error,omitempty"`
}

// An Item is one block of a conversation.
type Item struct {
	// Key is unique in the transcript and never changes, whereas an agent's own
	// ids can repeat. Later turns and items have greater keys.
	Key    int      `json:"key"`
	Type   ItemType `json:"type"`
	Status Status   `json:"status"`
	// Text is the words of a message, a thought or a notice.
	Text string `json:"text,omitempty"`
	// Code says what a notice is about.
	Code agentrunner.NoticeCode `json:"code,omitempty"`
	// Tool is set if Type is [ItemTool].
	Tool *Tool `json:"tool,omitempty"`
	// Items are what the subagent that a tool started has said and done.
	Items []Item `json:"items,omitempty"`
}

// ItemType says what an [Item] is.
type ItemType string

// The item types.
const (
	ItemUser      ItemType = "user" // a prompt or a steer
	ItemAssistant ItemType = "assistant"
	ItemThinking  ItemType = "thinking"
	ItemTool      ItemType = "tool"
	ItemNotice    ItemType = "notice"
)

// Status says how far a [Turn] or an [Item] is.
type Status string

// The statuses.
const (
	StatusRunning   Status = "running"
	StatusDone      Status = "done"
	StatusFailed    Status = "failed"    // a turn with an Error, or a tool that failed or was denied
	StatusRetracted Status = "retracted" // the agent abandoned the message, and its Text is gone
	StatusUnknown   Status = "unknown"   // a turn or a tool is over, but no event said how it ended
)

// Tool is a tool call. Its fields mean the same as in
// [agentrunner.CodingAgentEvent].
type Tool struct {
	ID      string               `json:"id"`
	Name    string               `json:"name,omitempty"`
	Kind    agentrunner.ToolKind `json:"kind,omitempty"`
	Title   string               `json:"title,omitempty"`
	Input   json.RawMessage      `json:"input,omitempty"`
	Command string               `json:"command,omitempty"`
	Paths   []string             `json:"paths,omitempty"`
	// Output is all the output so far.
	Output   string             `json:"output,omitempty"`
	ExitCode *int               `json:"exitCode,omitempty"`
	Diffs    []agentrunner.Diff `json:"diffs,omitempty"`
	// Permission is nil if the call needed no decision, or still waits for one.
	Permission *Permission `json:"permission,omitempty"`
	// Answers are what [Transcript.AddAnswer] was given, for a call that asks the user.
	Answers []Answer `json:"answers,omitempty"`
}

// An Answer is a question with what the user said to it.
type Answer struct {
	// Question is its text, or that of the plan or the form to approve.
	Question string `json:"question"`
	// Values are the choices or the words. They are empty for a secret.
	Values []string `json:"values,omitempty"`
	// Given is false if the user skipped the question, or declined.
	Given bool `json:"given"`
}

// Permission is the decision about a tool call.
type Permission struct {
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
}

// Snapshot returns the whole conversation.
func (t *Transcript) Snapshot() Snapshot { return t.Since(0) }

// Since is [Transcript.Snapshot] without the turns and items that have not
// changed after a revision. Nothing is ever removed or moved, so a client that
// has that revision catches up by key: it updates what it has, and appends what
// is new. An item that has changed comes with all its text.
func (t *Transcript) Since(revision int64) Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := Snapshot{Revision: t.revision, Session: t.session, Plan: slices.Clone(t.plan), Usage: t.spent}
	s.Account = agentrunner.Account{Plan: t.account.Plan, Limits: slices.Clone(t.account.Limits)}
	for _, l := range []lane{t.foreground, t.background} {
		if l.open != nil {
			s.Usage = s.Usage.Add(l.open.Usage)
		}
	}
	for _, turn := range t.turns {
		if turn.root.changed <= revision {
			continue
		}
		view := turn.clone()
		view.Items = turn.root.itemsSince(revision)
		s.Turns = append(s.Turns, view)
	}
	return s
}

func (n *node) itemsSince(revision int64) []Item {
	var items []Item
	for _, child := range n.children {
		if child.changed <= revision {
			continue
		}
		item := child.Item
		if item.Tool == nil {
			item.Text = child.text.String()
		} else {
			item.Tool = item.Tool.clone()
			item.Tool.Output = child.text.String()
		}
		item.Items = child.itemsSince(revision)
		items = append(items, item)
	}
	return items
}

func (t Turn) clone() Turn {
	t.Structured, t.Undelivered = slices.Clone(t.Structured), slices.Clone(t.Undelivered)
	if t.Error = clonePointer(t.Error); t.Error != nil {
		t.Error.ExitCode = clonePointer(t.Error.ExitCode)
	}
	return t
}

func (t Tool) clone() *Tool {
	t.Input, t.Paths, t.Diffs = slices.Clone(t.Input), slices.Clone(t.Paths), slices.Clone(t.Diffs)
	t.Answers = slices.Clone(t.Answers)
	for i := range t.Answers {
		t.Answers[i].Values = slices.Clone(t.Answers[i].Values)
	}
	t.ExitCode, t.Permission = clonePointer(t.ExitCode), clonePointer(t.Permission)
	return &t
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
