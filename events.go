package agentrunner

import (
	"encoding/json"
	"time"
)

// CodingAgentEvent is one thing that an agent said or did. Type says which of
// the other fields are set. It round-trips through JSON.
type CodingAgentEvent struct {
	Type EventType `json:"type"`

	// ID names the message, thought or tool call that the event belongs to.
	ID string `json:"id,omitempty"`
	// ParentID is set on all that a subagent does: it is the ID of the tool
	// call that started the subagent.
	ParentID string `json:"parentId,omitempty"`
	// Text is the new text of a delta, the words of a notice or a user's
	// message, or the reason for a permission decision.
	Text string `json:"text,omitempty"`

	// SessionID is set on session, done and error events.
	SessionID string `json:"sessionId,omitempty"`
	// Provider, Cwd, Timestamp, Model and AgentVersion describe a session. In a
	// [History], each event has the Timestamp that the agent stored, if any.
	Provider     string    `json:"provider,omitempty"`
	Cwd          string    `json:"cwd,omitempty"`
	Timestamp    time.Time `json:"timestamp,omitzero"`
	Model        string    `json:"model,omitempty"`
	AgentVersion string    `json:"agentVersion,omitempty"`

	// Name is the agent's own name for a tool, and Kind what the tool does.
	Name string   `json:"name,omitempty"`
	Kind ToolKind `json:"kind,omitempty"`
	// Title is one line for people about a tool call.
	Title string `json:"title,omitempty"`
	// Input is the tool's input, in the agent's own shape.
	Input json.RawMessage `json:"input,omitempty"`
	// Command is the shell command of an execute tool.
	Command string `json:"command,omitempty"`
	// Paths are the absolute paths that the tool reads or changes.
	Paths []string `json:"paths,omitempty"`

	// Output is what is new in a tool_update, all of the tool's output in a
	// tool_end, and the turn's last assistant message in done and error.
	Output string `json:"output,omitempty"`
	// Replace means that a tool_update's Output replaces the output so far.
	Replace bool `json:"replace,omitempty"`
	// IsError means that the tool failed, exited non-zero, was denied or was
	// cut off.
	IsError bool `json:"isError,omitempty"`
	// ExitCode is a command's exit status, or nil if it is not known.
	ExitCode *int `json:"exitCode,omitempty"`
	// Diffs are the changes that the tool made to files.
	Diffs []Diff `json:"diffs,omitempty"`

	// Allowed is the decision of a permission event, and nil on all others.
	Allowed *bool `json:"allowed,omitempty"`
	// Plan is the whole list of a plan event.
	Plan []PlanStep `json:"plan,omitempty"`
	// Usage is what this turn has used so far, or nil if that is not known.
	Usage *Usage `json:"usage,omitempty"`
	// UsageByModel divides the Usage of done and error among the models that the
	// turn called, if the agent tells them apart.
	UsageByModel map[string]Usage `json:"usageByModel,omitempty"`
	// Account has all the limits of a limits event.
	Account *Account `json:"account,omitempty"`
	// Code says what a notice is about.
	Code NoticeCode `json:"code,omitempty"`

	// StopReason says why a turn is done.
	StopReason StopReason `json:"stopReason,omitempty"`
	// Structured is the answer, valid against [Options.OutputSchema].
	Structured json.RawMessage `json:"structured,omitempty"`
	// Undelivered lists, on done and error, the texts given to [Runner.Steer]
	// that never reached the model.
	Undelivered []string `json:"undelivered,omitempty"`
	// Error is why a turn failed.
	Error *Error `json:"error,omitempty"`
}

// EventType says what a [CodingAgentEvent] is. New types may be added.
type EventType string

// The event types.
const (
	EventSession       EventType = "session" // opens a runner's first turn; again if the id changes
	EventTextDelta     EventType = "text_delta"
	EventThinkingStart EventType = "thinking_start"
	EventThinkingDelta EventType = "thinking_delta"
	EventThinkingEnd   EventType = "thinking_end"
	EventToolStart     EventType = "tool_start" // sent once the input is known
	EventToolUpdate    EventType = "tool_update"
	EventToolEnd       EventType = "tool_end"
	EventPermission    EventType = "permission" // a tool call was denied, or the host allowed it
	EventPlan          EventType = "plan"
	EventUsage         EventType = "usage"
	EventLimits        EventType = "limits"  // the account's limits have changed
	EventRetract       EventType = "retract" // the agent abandoned the message with this ID
	EventNotice        EventType = "notice"
	EventDone          EventType = "done"
	EventError         EventType = "error"
	EventUserMessage   EventType = "user_message" // a prompt; only in [History]
)

// ToolKind says what a tool does, whatever its agent calls it.
type ToolKind string

// The tool kinds.
const (
	ToolRead    ToolKind = "read"
	ToolEdit    ToolKind = "edit" // creates, changes, moves or deletes files
	ToolExecute ToolKind = "execute"
	ToolSearch  ToolKind = "search" // searches files; a web search is a fetch
	ToolFetch   ToolKind = "fetch"
	ToolMCP     ToolKind = "mcp"
	ToolTask    ToolKind = "task" // runs a subagent
	ToolOther   ToolKind = "other"
)

// NoticeCode says what a notice is about.
type NoticeCode string

// The notice codes.
const (
	NoticeRetry      NoticeCode = "retry"      // a model call failed and is tried again
	NoticeCompaction NoticeCode = "compaction" // the history was summarized to fit the context
	NoticeMCPFailed  NoticeCode = "mcp_failed" // an MCP server did not start
	NoticeStalled    NoticeCode = "stalled"    // the agent has been silent for a while
	NoticeOwnTurn    NoticeCode = "own_turn"   // opens a turn that the agent has started by itself
	NoticeWarning    NoticeCode = "warning"
)

// StopReason says why a turn is done.
type StopReason string

// The stop reasons.
const (
	StopCompleted   StopReason = "completed"
	StopInterrupted StopReason = "interrupted"
	StopMaxTokens   StopReason = "max_tokens"
	StopMaxTurns    StopReason = "max_turns"
	StopBudget      StopReason = "budget" // it has spent [Options.Budget]
	StopRefusal     StopReason = "refusal"
	StopEmpty       StopReason = "empty" // the agent said and did nothing
)

// Diff is a change to one file.
type Diff struct {
	Path  string `json:"path"`  // absolute
	Patch string `json:"patch"` // a unified diff
}

// PlanStep is one item of an agent's to-do list.
type PlanStep struct {
	Text   string     `json:"text"`
	Status PlanStatus `json:"status"`
}

// PlanStatus says how far a [PlanStep] is.
type PlanStatus string

// The statuses of a plan step.
const (
	PlanPending    PlanStatus = "pending"
	PlanInProgress PlanStatus = "in_progress"
	PlanCompleted  PlanStatus = "completed"
)
