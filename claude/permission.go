package claude

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// A call can come here twice. The PreToolUse hook decides it, because nothing in
// the user's or the project's settings can overrule a hook's denial, while a
// PermissionRequest hook can answer in the host's place. Then can_use_tool says
// whether a rule or a hook of theirs demands a decision. Our
// ask rule for all tools sends that for every call, which catches one whose input
// another hook has rewritten, or for which hooks did not run.

// everyTool is that rule.
const everyTool = "*"

// unaskedKinds are those that Claude Code does not ask about by default.
var unaskedKinds = []agentrunner.ToolKind{agentrunner.ToolRead, agentrunner.ToolSearch, agentrunner.ToolTask, agentrunner.ToolInternal}

// An approval identifies a call as it was when it was allowed.
type approval struct {
	call [sha256.Size]byte
	// byRule means that the host was told of a rule that demands a decision.
	byRule bool
	// level is the one that was in force.
	level agentrunner.Access
}

// A use is a tool call that waits for a decision.
type use struct {
	Event   string          `json:"hook_event_name"`
	ID      string          `json:"tool_use_id"`
	Name    string          `json:"tool_name"`
	Input   json.RawMessage `json:"tool_input"`
	AgentID string          `json:"agent_id"`
	Mode    string          `json:"permission_mode"`
	// Dir is the shell's current folder. Only a hook is told it.
	Dir        string `json:"cwd"`
	Transcript string `json:"transcript_path"`
	Server     struct {
		Name string `json:"name"`
	} `json:"mcp_server"`

	rule          string
	leavesSandbox bool
}

type permissionReply struct {
	Behavior     string `json:"behavior"`
	UpdatedInput any    `json:"updatedInput,omitempty"`
	Message      string `json:"message,omitempty"`
	// Interrupt ends the turn along with a denial.
	Interrupt bool `json:"interrupt,omitempty"`
}

func deny(reason string) permissionReply { return permissionReply{Behavior: "deny", Message: reason} }

// An empty hookReply leaves a call to the user's rules and hooks.
type hookReply struct {
	Output hookOutput `json:"hookSpecificOutput,omitzero"`
}

type hookOutput struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Context  string `json:"additionalContext,omitempty"`
}

// serve picks the turn that a request belongs to, and returns what answers it.
func (a *agent) serve(req *Request) func(context.Context) any {
	u := use{ID: req.ToolUseID, Name: req.ToolName, Input: req.Input, AgentID: req.AgentID, Server: req.MCPServer}
	if req.Subtype == "hook_callback" {
		u = jsonl.Decode[use](req.Input)
	}
	if u.Event == afterTool {
		return func(context.Context) any { return a.dueInstructions(u) }
	}
	if u.Event == afterBatch || u.Event == afterSubagent {
		return a.holdToBudget
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.runsHooks = a.runsHooks || u.Event != ""
	if u.Event == onRequest {
		a.allHooksStartedLocked(req.ToolUseID)
		return func(context.Context) any { return hookReply{} }
	}
	f, c := a.callOfLocked(u)
	c.dir = cmp.Or(u.Dir, c.dir)
	u.Dir, u.rule = c.dir, req.demand()
	u.leavesSandbox = u.Name == "SandboxNetworkAccess" || req.ReasonType == "sandboxOverride"

	switch {
	case req.Subtype == "elicitation":
		return func(ctx context.Context) any { return fillForm(ctx, f.turn, req) }
	case req.Subtype == "hook_callback":
		return func(ctx context.Context) any {
			if d := a.decide(ctx, f.turn, c, u); !d.Allow {
				return hookReply{hookOutput{Event: beforeTool, Decision: "deny", Reason: d.Reason}}
			}
			return hookReply{}
		}
	case req.Subtype != "can_use_tool":
		return nil
	case u.Name == "AskUserQuestion":
		return func(ctx context.Context) any { return askUser(ctx, f.turn, u) }
	case u.Name == "ExitPlanMode" && a.turn != nil && a.turn.plans && f == a.turn.feed:
		reply := a.takePlanLocked(a.turn, u)
		return func(context.Context) any { return reply }
	case u.Name == "ExitPlanMode":
		return func(ctx context.Context) any { return approvePlan(ctx, f.turn, u) }
	}
	// The user's hooks have no say in a call that the bare CLI would not put to them.
	isOnlyOurAsking := req.isForOurRule() && slices.Contains(unaskedKinds, c.kind)
	hooksMayDeny := a.runsHooks && !isOnlyOurAsking
	hooks := a.watchHooksLocked(u.ID)
	return func(ctx context.Context) any {
		defer a.unwatchHooks(hooks)
		if d := a.decide(ctx, f.turn, c, u); !d.Allow {
			return deny(d.Reason)
		}
		if hooksMayDeny {
			a.awaitHooks(ctx, hooks)
		}
		return permissionReply{Behavior: "allow"}
	}
}

// callOfLocked returns the call that a request is about, and the feed whose turn decides it.
func (a *agent) callOfLocked(u use) (*feed, *call) {
	if a.trailsStopLocked(u) {
		return a.stopped, &call{}
	}
	f := a.feedOfLocked(u.ID)
	if u.Name != "" && f.calls[u.ID] == nil { // a subagent's request can overtake its message
		var parentID string
		if u.AgentID != "" {
			f, parentID = a.parentOfLocked(u.AgentID)
		}
		f.startCall(&Block{ID: u.ID, Name: u.Name, Input: u.Input}, parentID)
	}
	return f, cmp.Or(f.calls[u.ID], &call{})
}

// trailsStopLocked reports whether a request is left over from a turn that was stopped.
func (a *agent) trailsStopLocked(u use) bool {
	if a.stopped == nil {
		return false
	}
	for _, taskID := range a.stopped.subagents {
		if u.AgentID != "" && taskID == u.AgentID {
			return true
		}
	}
	return !a.resumedWork
}

// demand returns the setting of the user or the project for which Claude Code
// asks, or "" if it asks by default or for our own rule.
func (r *Request) demand() string {
	matched := r.MatchedRule
	matchedOurs := matched != nil && matched.Source == claudecode.OurSource && matched.Tool == everyTool
	switch {
	case r.HookAsked, r.ReasonType == "hook":
		return strings.TrimSuffix("a PreToolUse hook: "+cmp.Or(r.HookReason, r.Reason), ": ")
	case r.ReasonCode == "outside_reads_blocked":
		return "permissions.blockReadsOutsideWorkingDirectories"
	case r.ReasonType == "rule" && !r.isForOurRule():
		return askRuleIn(r.RuleSource)
	case matched != nil && !matchedOurs:
		return askRuleIn(matched.Source)
	}
	return ""
}

// isForOurRule reports whether our rule is the reason. It is then not listed beside
// the reason as well.
func (r *Request) isForOurRule() bool {
	return r.RuleSource == claudecode.OurSource && r.MatchedRule == nil
}

func askRuleIn(source string) string {
	switch source {
	case "userSettings":
		return "permissions.ask in the user's settings"
	case claudecode.OurSource:
		return "permissions.ask in the project's or the host's settings"
	case "projectSettings", "localSettings":
		return "permissions.ask in the project's settings"
	case "policySettings":
		return "permissions.ask in the managed settings"
	}
	return "permissions.ask"
}

// decide puts a call to the access level, unless it has already passed as it is.
func (a *agent) decide(ctx context.Context, t *agentrunner.Turn, c *call, u use) agentrunner.Decision {
	if u.Transcript != "" { // its folder has the long outputs of this conversation
		a.host.AllowReads(strings.TrimSuffix(u.Transcript, ".jsonl"))
	}
	req, in := a.request(u)
	wanted := approval{call: a.fingerprint(req), byRule: req.Rule != "", level: a.host.Access()}
	a.mu.Lock()
	passed := c.approved.call == wanted.call && c.approved.level == wanted.level && (c.approved.byRule || !wanted.byRule)
	rules := a.rules
	a.mu.Unlock()
	if passed {
		return agentrunner.Decision{Allow: true}
	}
	if rule := rules.DenyingGit(ruleCall(req)); rule != "" {
		return agentrunner.Decision{Reason: "denied by the rule " + rule}
	}

	d := agentrunner.Decision{Allow: true}
	draftsPlan := u.Mode == "plan" && req.Kind == agentrunner.ToolEdit && a.isPlanFile(in.FilePath)
	if !draftsPlan || wanted.byRule {
		if req.Kind == agentrunner.ToolEdit && a.host.Options.OnPermission != nil && !t.Allows(req) {
			req.Diffs = proposedDiffs(in)
		}
		d = t.Permit(ctx, req)
		wanted.level = a.host.Access() // the host may have changed it while it decided
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.denied = !d.Allow; d.Allow {
		c.approved = wanted
		if len(req.Paths) > 0 && in.FilePath != "" {
			c.input.FilePath = in.FilePath // as Claude Code has resolved it, after any cd
		}
	}
	return d
}

// request says all that the access level must know of a call.
func (a *agent) request(u use) (agentrunner.PermissionRequest, toolInput) {
	req, in := describe(u.Name, u.Input, a.host.Options.MCPServers)
	req.ID, req.Server, req.Rule = u.ID, cmp.Or(u.Server.Name, req.Server), u.rule
	a.mu.Lock()
	rules, sandboxed := a.rules, a.sandboxed
	a.mu.Unlock()
	req.LeavesSandbox = u.leavesSandbox || sandboxed && in.DisablesSandbox

	switch {
	case req.Kind == agentrunner.ToolTask && in.Isolation != "":
		req.Kind = agentrunner.ToolOther // it makes a git worktree, or runs where no access level holds
	case req.Kind == agentrunner.ToolExecute && u.Dir == "":
		req.Kind = agentrunner.ToolOther // no hook has said where it runs
	case req.Kind == agentrunner.ToolExecute:
		req.Dir = u.Dir
	case req.Kind == agentrunner.ToolSearch && len(req.Paths) == 0:
		req.Paths = []string{"."}
	}
	for i, path := range req.Paths {
		req.Paths[i] = a.resolve(u.Dir, path)
	}
	if glob := in.glob(u.Name); glob != "" {
		req.Paths = append(req.Paths, a.resolve(req.Paths[0], glob))
	}
	if rule := rules.Asking(ruleCall(req)); rule != "" {
		req.Rule = "the ask rule " + rule
	}
	return req, in
}

func ruleCall(req agentrunner.PermissionRequest) claudecode.Call {
	c := claudecode.Call{Tool: req.Name, Command: req.Command, Input: string(req.Input)}
	if len(req.Paths) > 0 && req.Kind != agentrunner.ToolSearch {
		c.File = filepath.Clean(req.Paths[0])
	}
	return c
}

// resolve returns a tool's path as Claude Code takes it in the folder dir.
func (a *agent) resolve(dir, path string) string {
	path = strings.TrimFunc(path, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	return paths.Absolute(cmp.Or(dir, a.host.Options.Dir), environ.Home(a.host.Getenv), path)
}

func (a *agent) fingerprint(req agentrunner.PermissionRequest) [sha256.Size]byte {
	input := jsontext.Value(bytes.Clone(req.Input))
	_ = input.Format(jsontext.ReorderRawObjects(true))
	// A tool's name can make another server pass for one of the host's.
	if !slices.ContainsFunc(a.host.Options.MCPServers, func(s agentrunner.MCPServer) bool { return s.Name == req.Server }) {
		req.Server = ""
	}
	return sha256.Sum256(fmt.Appendf(input, "\x00%s\x00%s\x00%v", req.Name, req.Server, req.LeavesSandbox))
}

// isPlanFile reports whether path is where Claude Code drafts a plan before it
// asks for approval. Like its transcript, that is part of the conversation.
func (a *agent) isPlanFile(path string) bool {
	config, err := filepath.EvalSymlinks(claudecode.ConfigDir(a.host))
	if err != nil || !filepath.IsAbs(path) || filepath.Ext(path) != ".md" {
		return false
	}
	return paths.Within(filepath.Join(config, "plans"), path)
}
