package agentrunner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// Access is what an agent may do. It means the same on every provider. It is a
// policy for the agent's tools and not a sandbox; see [Options.Wrapper].
type Access string

// The access levels. At each of them the agent may read and search, and may use
// the host's own [MCPServer] tools.
const (
	// AccessReadOnly denies everything else, without asking.
	AccessReadOnly Access = "read-only"
	// AccessAsk sends everything else to [Options.OnPermission].
	AccessAsk Access = "ask"
	// AccessEdit also allows edits of files inside [Options.Dir], after links
	// are resolved and apart from Git's and the agents' own settings. It asks for
	// the rest.
	AccessEdit Access = "edit"
	// AccessFull allows anything.
	AccessFull Access = "full"
)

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
	// runner's life: the same command, edits of the same files, the same MCP
	// tool, or any other tool with the same input. Nothing is stored.
	Remember bool `json:"remember,omitempty"`
	// Reason shows in the permission event. The model is told why it was denied
	// where the agent has a way to tell it.
	Reason string `json:"reason,omitempty"`
}

// Permit decides a tool call by the host's access level, asking the host where
// that calls for it, and reports the decision as an event. Fields that req
// lacks are taken from the tool_start with the same ID. The provider ends ctx if
// the agent withdraws the request. Permit denies as soon as ctx ends or the turn
// is interrupted.
//
// Permit trusts req.Kind: read, search and task are always allowed, so a task's
// own tools must come here too, and an edit must list all its Paths. An allowed
// call is allowed once; Permit itself does the remembering.
func (t *Turn) Permit(ctx context.Context, req PermissionRequest) Decision {
	if next := t.successor(); next != nil {
		return next.Permit(ctx, req)
	}
	t.mu.Lock()
	req = t.seq.describe(req)
	t.mu.Unlock()

	policy := t.runner.permissions
	var d Decision
	switch {
	case t.ctx.Err() != nil:
		d.Reason = "the turn was stopped"
	case policy.allows(req) && req.Rule == "" && !req.LeavesSandbox:
		return Decision{Allow: true}
	case policy.access == AccessReadOnly && !policy.allows(req):
		d.Reason = "access is read-only"
	case policy.remembers(req):
		d = Decision{Allow: true, Reason: "allowed earlier for this runner"}
	case policy.ask == nil:
		d.Reason = fmt.Sprintf("access is %s, and there is nobody to ask", policy.access)
	default:
		t.record(req.start())
		req.Kind = req.start().Kind
		var err error
		if d, err = consult(ctx, t, policy.ask, req); err != nil {
			d = Decision{Reason: err.Error()}
		} else if !d.Allow {
			d.Reason = cmp.Or(d.Reason, "denied by the user")
		} else if d.Remember {
			policy.remembered.Store(req.likeness(), true)
		}
	}
	verdict := req.start() // so that it can start a call that the agent never announced
	verdict.Type, verdict.Allowed, verdict.Text = EventPermission, &d.Allow, d.Reason
	t.record(verdict)
	return Decision{Allow: d.Allow, Reason: d.Reason}
}

// Allows reports whether the access level lets a call run with no decision. It
// asks nobody and reports nothing.
func (t *Turn) Allows(req PermissionRequest) bool {
	t.mu.Lock()
	req = t.seq.describe(req)
	t.mu.Unlock()
	return t.runner.permissions.allows(req)
}

// AllowReads makes files and folders of the agent's own readable at every access
// level, such as those that hold its plans or a command's long output. It may be
// called at any time.
func (h *Host) AllowReads(paths ...string) {
	p := h.runner.permissions
	p.mu.Lock()
	defer p.mu.Unlock()
	p.agentFiles = append(p.agentFiles, paths...)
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

// likeness is equal for the requests that one remembered decision covers.
func (req PermissionRequest) likeness() string {
	switch {
	case req.Kind == ToolExecute && req.Command != "":
		return fmt.Sprintf("execute %q %q", req.Command, req.Paths)
	case req.Kind == ToolEdit && len(req.Paths) > 0:
		return fmt.Sprintf("edit %q", req.Paths)
	case req.Kind == ToolMCP:
		return fmt.Sprintf("mcp %q %q", req.Server, req.Name)
	}
	return fmt.Sprintf("%s %q %q %s", req.Kind, req.Name, req.Title, req.Input)
}

// permissions are one runner's access level and what its host has allowed.
type permissions struct {
	access     Access
	dir        string
	servers    []MCPServer
	ask        func(context.Context, PermissionRequest) (Decision, error)
	remembered sync.Map // of likenesses

	mu           sync.Mutex // guards the fields below
	agentFiles   []string
	privateDir   string
	readsByShell bool
}

func newPermissions(o *Options, _ string) *permissions {
	return &permissions{access: o.Access, dir: o.Dir, servers: o.MCPServers, ask: o.OnPermission}
}

// setProcess tells p of the process whose calls it decides from now on.
func (p *permissions) setProcess(privateDir string, readsByShell bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.privateDir, p.readsByShell = privateDir, readsByShell
}

// allows reports whether req may run without anyone being asked.
func (p *permissions) allows(req PermissionRequest) bool {
	if p.access == AccessFull {
		return true
	}
	switch req.Kind {
	case ToolRead, ToolSearch, ToolTask, ToolInternal:
		return true
	case ToolMCP:
		return slices.ContainsFunc(p.servers, func(s MCPServer) bool { return s.Name == req.Server && !s.Ask })
	case ToolEdit:
		return p.access == AccessEdit && len(req.Paths) > 0 && !slices.ContainsFunc(req.Paths, p.protects)
	}
	return false
}

// runnable matches the places where Git and the agents look for hooks, plugins
// and servers to run, so that an edit there is a command. It has every agent's,
// since the user may open the project with any of them.
var runnable = regexp.MustCompile(`(?i)/(?:\.(?:git|claude|codex|copilot|cursor|gemini|opencode|pi|qwen|claude\.json|mcp\.json)|opencode\.jsonc?|\.github/(?:copilot|extensions|hooks|lsp\.json|mcp\.json))/`)

// protects reports whether an edit of path needs a decision under AccessEdit.
func (p *permissions) protects(path string) bool {
	elements, inside := paths.Within(p.dir, path)
	return !inside || runnable.MatchString("/"+strings.Join(elements, "/")+"/")
}

func (p *permissions) remembers(req PermissionRequest) bool {
	_, ok := p.remembered.Load(req.likeness())
	return ok
}
