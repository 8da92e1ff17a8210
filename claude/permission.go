package claude

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// Below full access each call comes here twice. The PreToolUse hook decides it,
// because nothing in the user's or the project's settings can overrule a hook's
// denial, while a PermissionRequest hook can answer in the host's place. Then an
// ask rule for all tools sends can_use_tool, which catches a call whose input
// another hook has rewritten, or for which hooks did not run.

// An approval identifies a call as it was when it was allowed.
type approval [sha256.Size]byte

// A use is a tool call that waits for a decision.
type use struct {
	ID      string          `json:"tool_use_id"`
	Name    string          `json:"tool_name"`
	Input   json.RawMessage `json:"tool_input"`
	AgentID string          `json:"agent_id"`
	Mode    string          `json:"permission_mode"`
	Server  struct {
		Name string `json:"name"`
	} `json:"mcp_server"`
}

type permissionReply struct {
	Behavior     string `json:"behavior"`
	UpdatedInput any    `json:"updatedInput,omitempty"`
	Message      string `json:"message,omitempty"`
}

func deny(reason string) permissionReply { return permissionReply{Behavior: "deny", Message: reason} }

// hookReply leaves an allowed call to the user's deny rules and hooks.
type hookReply struct {
	Output struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision"`
		Reason   string `json:"permissionDecisionReason"`
	} `json:"hookSpecificOutput,omitzero"`
}

// serve picks the turn that a request belongs to, and returns what answers it.
func (a *agent) serve(req *Request) func(context.Context) any {
	u := use{ID: req.ToolUseID, Name: req.ToolName, Input: req.Input, AgentID: req.AgentID, Server: req.MCPServer}
	if req.Subtype == "hook_callback" {
		u = jsonl.Decode[use](req.Input)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	f := a.feedOfLocked(u.ID)
	if u.Name != "" && f.calls[u.ID] == nil { // a subagent's request can overtake its message
		var parentID string
		if u.AgentID != "" {
			f, parentID = a.parentOfLocked(u.AgentID)
		}
		f.startCall(&Block{ID: u.ID, Name: u.Name, Input: u.Input}, parentID)
	}
	c := cmp.Or(f.calls[u.ID], &call{})

	switch {
	case req.Subtype == "elicitation":
		return func(ctx context.Context) any { return fillForm(ctx, f.turn, req) }
	case req.Subtype == "hook_callback":
		return func(ctx context.Context) any {
			var reply hookReply
			if d := a.decide(ctx, f.turn, c, u); !d.Allow {
				reply.Output.Event, reply.Output.Decision, reply.Output.Reason = "PreToolUse", "deny", d.Reason
			}
			return reply
		}
	case req.Subtype != "can_use_tool":
		return nil
	case u.Name == "AskUserQuestion":
		return func(ctx context.Context) any { return askUser(ctx, f.turn, u) }
	case u.Name == "ExitPlanMode":
		return func(ctx context.Context) any { return approvePlan(ctx, f.turn, u) }
	}
	return func(ctx context.Context) any {
		if d := a.decide(ctx, f.turn, c, u); !d.Allow {
			return deny(d.Reason)
		}
		return permissionReply{Behavior: "allow"}
	}
}

// decide puts a call to the access level, unless it has already passed as it is.
func (a *agent) decide(ctx context.Context, t *agentrunner.Turn, c *call, u use) agentrunner.Decision {
	o := &a.host.Options
	req, in := describe(u.Name, u.Input, o.MCPServers)
	req.ID, req.Server = u.ID, cmp.Or(u.Server.Name, req.Server)
	if req.Kind == agentrunner.ToolTask && in.Isolation != "" {
		req.Kind = agentrunner.ToolOther // it makes a git worktree, or runs where no access level holds
	}
	fingerprint := a.approvalOf(req)
	a.mu.Lock()
	passed := c.approved == fingerprint
	a.mu.Unlock()

	d := agentrunner.Decision{Allow: true}
	draftsPlan := u.Mode == "plan" && req.Kind == agentrunner.ToolEdit && a.isPlanFile(in.FilePath)
	if !passed && !draftsPlan {
		if req.Kind == agentrunner.ToolEdit && (o.Access == agentrunner.AccessAsk || o.Access == agentrunner.AccessEdit) {
			req.Diffs = proposedDiffs(in)
		}
		d = t.Permit(ctx, req)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.denied = !d.Allow; d.Allow {
		c.approved = fingerprint
		if len(req.Paths) > 0 && in.FilePath != "" {
			c.input.FilePath = in.FilePath // as Claude Code has resolved it, after any cd
		}
	}
	return d
}

func (a *agent) approvalOf(req agentrunner.PermissionRequest) approval {
	input := jsontext.Value(bytes.Clone(req.Input))
	_ = input.Format(jsontext.ReorderRawObjects(true))
	// A tool's name can make another server pass for one of the host's.
	if !slices.ContainsFunc(a.host.Options.MCPServers, func(s agentrunner.MCPServer) bool { return s.Name == req.Server }) {
		req.Server = ""
	}
	return sha256.Sum256(append(input, "\x00"+req.Name+"\x00"+req.Server...))
}

// isPlanFile reports whether path is where Claude Code drafts a plan before it
// asks for approval. Like its transcript, that is part of the conversation.
func (a *agent) isPlanFile(path string) bool {
	config, err := filepath.EvalSymlinks(configDir(a.host))
	if err != nil || !filepath.IsAbs(path) || filepath.Ext(path) != ".md" {
		return false
	}
	_, inside := paths.Within(filepath.Join(config, "plans"), path)
	return inside
}
