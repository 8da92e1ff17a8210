package copilot

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/paths"
)

const (
	// announceWait is how long a hook waits for its call to be announced over ACP.
	announceWait = 5 * time.Second
	// sameInputWait is how long it insists on the same input, which an earlier hook
	// of the user's may have rewritten.
	sameInputWait = 200 * time.Millisecond
	// abortWait is how long a call of a turn that is being stopped waits for Copilot
	// to take the cancel. A denial that came first would cost another model call.
	abortWait = 2 * time.Second
)

// A gate answers, for one conversation, the hook that Copilot calls before each tool.
// Copilot's own permission requests would not do: saved approvals skip them, and a
// denial ends the turn.
//
// The gate never answers "allow", which would skip Copilot's deny rules and the
// user's permissionRequest hooks. It stays silent, and the permission request that
// may follow is allowed.
type gate struct {
	host   *agentrunner.Host
	rules  rules
	nested *nestedInstructions
	// briefing is what each subagent is told first.
	briefing string
	heard    atomic.Bool // Copilot has loaded the hooks, and can reach us
	missed   atomic.Bool // it has called its model without that

	mu      sync.Mutex        // guards the fields below, and the calls
	turn    *agentrunner.Turn // nil between turns
	plan    *draft            // nil unless the turn only plans
	aborted chan struct{}     // closed when Copilot has given up the turn
	calls   []*toolCall       // the running ones, oldest first
	changed chan struct{}     // closed when one has been announced
}

type toolCall struct {
	agentrunner.PermissionRequest
	announced, hooked, allowed bool
	before                     []adapter.FileChange
}

func newGate(h *agentrunner.Host, r rules) *gate {
	return &gate{host: h, rules: r, nested: newNestedInstructions(h), changed: make(chan struct{})}
}

func (g *gate) hello(context.Context, hookRequest) hookReply {
	g.heard.Store(true)
	return hookReply{}
}

func (g *gate) brief(context.Context, hookRequest) hookReply { return hookReply{Context: g.briefing} }

func (g *gate) begin(turn *agentrunner.Turn, plan *draft) {
	g.noteAbort()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.turn, g.plan, g.calls = turn, plan, nil
	if turn != nil {
		g.aborted = make(chan struct{})
	}
}

func (g *gate) noteAbort() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.aborted != nil {
		close(g.aborted)
		g.aborted = nil
	}
}

// consult decides a call by the access level, which a plan's own file is exempt from.
func (g *gate) consult(ctx context.Context, turn *agentrunner.Turn, req agentrunner.PermissionRequest) agentrunner.Decision {
	g.mu.Lock()
	plan, aborted := g.plan, g.aborted
	g.mu.Unlock()
	if !turn.Stopped() && plan.admits(req) {
		return agentrunner.Decision{Allow: true}
	}
	decision := turn.Permit(ctx, req)
	if turn.Stopped() && aborted != nil {
		select {
		case <-aborted:
		case <-time.After(abortWait):
		case <-ctx.Done():
		}
	}
	return decision
}

func (g *gate) expect(req agentrunner.PermissionRequest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, &toolCall{PermissionRequest: req})
}

func (g *gate) indexLocked(id string) int {
	return slices.IndexFunc(g.calls, func(call *toolCall) bool { return call.ID == id })
}

func (g *gate) noteAllowed(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := g.indexLocked(id); i >= 0 {
		g.calls[i].allowed = true
	}
}

// hasAllowed reports whether a running call has passed the gate.
func (g *gate) hasAllowed(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := g.indexLocked(id)
	return i >= 0 && g.calls[i].allowed && g.turn != nil && !g.turn.Stopped()
}

// correct gives a call its name and kind, and at its end the diffs of whole files.
func (g *gate) correct(t *acp.Tool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := g.indexLocked(t.ID)
	if i < 0 || t.Asking { // a request is judged by what it says itself
		return
	}
	call := g.calls[i]
	if t.Kind == agentrunner.ToolExecute {
		t.Title = ""
	}
	t.Name, t.Kind, t.Server, t.ParentID, t.Ready = call.Name, call.Kind, call.Server, call.ParentID, true
	if len(t.Paths) == 0 {
		t.Paths = call.Paths
	}
	if !call.announced {
		call.announced, call.Title = true, t.Title
		close(g.changed)
		g.changed = make(chan struct{})
	}
	if !t.Ended() {
		return
	}
	g.calls = slices.Delete(g.calls, i, i+1)
	for i := range call.before {
		call.before[i].After = adapter.FileText(call.before[i].Path)
	}
	if diffs := adapter.Diffs(call.before); diffs != nil || t.Status == acp.StatusFailed {
		t.Diffs = diffs
	}
}

// claim finds the call that a hook is about, which the hook gives no id for, and
// notes its files as they are. It returns nil if none is announced in time.
func (g *gate) claim(ctx context.Context, req agentrunner.PermissionRequest, before []adapter.FileChange) (*agentrunner.PermissionRequest, *agentrunner.Turn) {
	ctx, cancel := context.WithTimeout(ctx, announceWait)
	defer cancel()
	relax, anyInput := time.After(sameInputWait), false
	g.mu.Lock()
	defer g.mu.Unlock()
	turn := g.turn
	for ctx.Err() == nil && g.turn == turn && turn != nil {
		if call := g.unclaimedLocked(req, anyInput); call != nil {
			call.hooked, call.before = true, before
			return new(call.PermissionRequest), turn
		}
		changed := g.changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-relax:
			anyInput = true
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	return nil, turn
}

// unclaimedLocked returns the announced call of req's tool that has its input and
// no hook yet. Failing that, anyInput takes the oldest with another input.
func (g *gate) unclaimedLocked(req agentrunner.PermissionRequest, anyInput bool) (other *toolCall) {
	for _, call := range g.calls {
		switch {
		case !call.announced || call.hooked || call.Name != req.Name:
		case sameJSON(call.Input, req.Input):
			return call
		case anyInput && other == nil:
			other = call
		}
	}
	return other
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func (g *gate) decide(ctx context.Context, hook hookRequest) (verdict hookReply) {
	if hook.Tool == "" {
		return deny("the call names no tool")
	}
	dir := g.host.Options.Dir
	req, input := describe(hook.Tool, hook.Input)
	before, intended := input.changes(req, dir)
	req.Diffs = adapter.Diffs(intended)
	call, turn := g.claim(ctx, req, before)
	switch {
	case turn == nil:
		return deny("the turn is over")
	case call != nil:
		req.ID, req.ParentID, req.Title = call.ID, call.ParentID, call.Title
		if call.Server != "" {
			req.Kind, req.Server = call.Kind, call.Server
		}
		if !sameJSON(call.Input, req.Input) { // the title is of a call that will not run
			req.Title = cmp.Or(req.Command, strings.Join(req.Paths, ", "), req.Name)
		}
	}
	req.ID = cmp.Or(req.ID, rand.Text())
	if reason := g.rules.forbids(req, input); reason != "" {
		denial := adapter.ToolStart(req)
		denial.Type, denial.Allowed, denial.Text = agentrunner.EventPermission, new(false), reason
		turn.Emit(denial)
		return deny(reason)
	}
	for _, path := range req.Paths {
		if isScratchFile(g.host, path) {
			g.host.AllowReads(path)
		}
	}
	if decision := g.consult(ctx, turn, req); !decision.Allow {
		return deny(decision.Reason)
	}
	g.noteAllowed(req.ID)
	if hook.Tool == "view" {
		verdict.Context = g.nested.forFile(hook.Agent, paths.Absolute(dir, "", input.Path))
	}
	// The turn must wait for its subagents.
	if req.Kind == agentrunner.ToolTask && input.Mode == "background" && json.Unmarshal(hook.Input, &verdict.Input) == nil {
		verdict.Input["mode"] = "sync"
	}
	return verdict
}
