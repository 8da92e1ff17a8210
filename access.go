package agentrunner

import (
	"encoding/json"
	"slices"
)

// Access is what an agent may do. It means the same on every provider. It is a
// policy for the agent's tools and not a sandbox; see [Options.Wrapper].
type Access string

// The access levels. At each of them the agent may read and search in
// [Options.Dir] and [Options.ReadDirs], run Git's reading commands there, and use
// the host's own [MCPServer] tools. A level adds to the restrictions in the
// user's and the project's settings, and lifts none of them.
const (
	// AccessReadOnly denies everything else, without asking.
	AccessReadOnly Access = "read-only"
	// AccessAsk sends everything else to [Options.OnPermission].
	AccessAsk Access = "ask"
	// AccessEdit also allows edits of files inside [Options.Dir] and
	// [Options.WriteDirs], after links are resolved and apart from files that make
	// programs run, such as hooks. It asks for the rest.
	AccessEdit Access = "edit"
	// AccessFull allows anything.
	AccessFull Access = "full"
)

// rank orders the levels from read-only up. It is negative for any other value.
func (a Access) rank() int {
	return slices.Index([]Access{AccessReadOnly, AccessAsk, AccessEdit, AccessFull}, a)
}

func (a Access) check() error {
	if a.rank() < 0 {
		return Errorf(ErrInvalidOptions, "unknown access %q: use read-only, ask, edit or full", a)
	}
	return nil
}

// PermissionRequest is a tool call that waits for a decision. Its fields mean
// the same as in [CodingAgentEvent].
type PermissionRequest struct {
	ID       string          `json:"id"`
	ParentID string          `json:"parentId,omitempty"`
	Name     string          `json:"name"`
	Kind     ToolKind        `json:"kind"`
	Title    string          `json:"title"`
	Input    json.RawMessage `json:"input,omitempty"`
	Command  string          `json:"command,omitempty"`
	Paths    []string        `json:"paths,omitempty"`
	// Diffs are the changes that an edit would make.
	Diffs []Diff `json:"diffs,omitempty"`
	// Server is the MCP server that the tool belongs to.
	Server string `json:"server,omitempty"`
	// Dir is the folder that a command runs in.
	Dir string `json:"dir,omitempty"`
	// LeavesSandbox means that the call would run outside a sandbox that the
	// user or the project has set up for the agent.
	LeavesSandbox bool `json:"leavesSandbox,omitempty"`
	// Rule, if set, names the setting of the user or the project that demands a
	// decision for this call. No access level allows such a call unasked.
	Rule string `json:"rule,omitempty"`
}

// Decision answers a [PermissionRequest]. The zero value denies.
type Decision struct {
	// Allow lets the call run, once.
	Allow bool `json:"allow"`
	// Remember, with Allow, also allows the like of it for the rest of this
	// runner's life: the same command in the same folder, reads or edits of the
	// same files, the same MCP tool, or any other tool with the same input.
	// LeavesSandbox and Rule must be the same too. Nothing is stored.
	Remember bool `json:"remember,omitempty"`
	// Reason shows in the permission event. The model is told why it was denied
	// where the agent has a way to tell it.
	Reason string `json:"reason,omitempty"`
}

// start returns the tool_start event of the call that req is about.
func (req PermissionRequest) start() CodingAgentEvent {
	if req.Kind == ToolInternal {
		req.Kind = ToolOther
	}
	return CodingAgentEvent{
		Type: EventToolStart, ID: req.ID, ParentID: req.ParentID, Name: req.Name, Kind: req.Kind,
		Title: req.Title, Input: req.Input, Command: req.Command, Paths: req.Paths,
	}
}
