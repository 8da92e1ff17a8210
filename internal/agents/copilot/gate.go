package copilot

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	// announceWait is how long a hook waits for its call to be announced over ACP.
	announceWait = 5 * time.Second
	// hooksTemplate has a timeout of weeks: after it, Copilot's own rules would decide.
	hooksTemplate = `{"version": 1, "hooks": {
		"sessionStart": [{"type": "http", "url": "%[1]s/hello"}],
		"preToolUse": [{"type": "http", "url": "%[1]s/permit", "timeoutSec": 2000000}]}}`
	maxHookBytes = 64 << 20
)

// A gate serves the hook that Copilot calls before each tool. Copilot's own
// permission requests would not do: saved approvals skip them, and a denial ends
// the turn. They remain for a call whose hook has failed.
type gate struct {
	host   *agentrunner.Host
	server http.Server
	served sync.WaitGroup
	heard  atomic.Bool // Copilot has loaded the hooks, and can reach us

	mu      sync.Mutex        // guards the fields below, and the calls
	turn    *agentrunner.Turn // nil between turns
	calls   []*toolCall       // the running ones, oldest first
	changed chan struct{}     // closed when one has been announced
}

type toolCall struct {
	agentrunner.PermissionRequest
	announced, hooked bool
	before            []adapter.FileChange
}

func newGate(h *agentrunner.Host) *gate {
	return &gate{host: h, changed: make(chan struct{})}
}

// listen starts to serve on loopback, and writes the secret address to a file of hooks.
func (g *gate) listen(hooksFile string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		secret, mux := "/"+rand.Text(), http.NewServeMux()
		mux.HandleFunc("POST "+secret+"/hello", func(http.ResponseWriter, *http.Request) { g.heard.Store(true) })
		mux.HandleFunc("POST "+secret+"/permit", g.permit)
		g.server.Handler, g.server.ReadHeaderTimeout, g.server.ErrorLog = mux, time.Minute, log.New(io.Discard, "", 0)
		g.served.Go(func() { _ = g.server.Serve(listener) }) // it returns at close
		err = os.WriteFile(hooksFile, fmt.Appendf(nil, hooksTemplate, "http://"+listener.Addr().String()+secret), 0o600)
	}
	if err != nil {
		return agentrunner.Errorf(agentrunner.ErrProvider, "cannot serve Copilot's hooks: %v", err)
	}
	return nil
}

func (g *gate) close() {
	_ = g.server.Close()
	g.served.Wait()
}

func (g *gate) begin(turn *agentrunner.Turn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.turn, g.calls = turn, nil
}

func (g *gate) expect(req agentrunner.PermissionRequest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, &toolCall{PermissionRequest: req})
}

// correct gives a call its name and kind, and at its end the diffs of whole files.
func (g *gate) correct(t *acp.Tool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(g.calls, func(call *toolCall) bool { return call.ID == t.ID })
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
	g.mu.Lock()
	defer g.mu.Unlock()
	turn := g.turn
	for ctx.Err() == nil && g.turn == turn && turn != nil {
		for _, call := range g.calls {
			if call.announced && !call.hooked && call.Name == req.Name && sameJSON(call.Input, req.Input) {
				call.hooked, call.before = true, before
				return new(call.PermissionRequest), turn
			}
		}
		changed := g.changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	return nil, turn
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

type hookReply struct {
	Decision string         `json:"permissionDecision"`
	Reason   string         `json:"permissionDecisionReason,omitempty"`
	Input    map[string]any `json:"modifiedArgs,omitempty"`
}

func (g *gate) permit(w http.ResponseWriter, r *http.Request) {
	var hook struct {
		Tool  string          `json:"toolName"`
		Input json.RawMessage `json:"toolArgs"`
	}
	verdict := hookReply{Decision: "deny", Reason: "the call could not be read"}
	if body, err := io.ReadAll(io.LimitReader(r.Body, maxHookBytes)); err == nil && jsonl.Unmarshal(body, &hook) == nil {
		verdict = g.decide(r.Context(), hook.Tool, hook.Input)
	}
	_ = json.NewEncoder(w).Encode(verdict) // Copilot may have gone
}

func (g *gate) decide(ctx context.Context, tool string, arguments json.RawMessage) hookReply {
	req, input := describe(tool, arguments)
	before, intended := input.changes(req, g.host.Options.Dir)
	req.Diffs = adapter.Diffs(intended)
	call, turn := g.claim(ctx, req, before)
	switch {
	case turn == nil:
		return hookReply{Decision: "deny", Reason: "the turn is over"}
	case call != nil:
		req.ID, req.ParentID, req.Title, req.Kind, req.Server = call.ID, call.ParentID, call.Title, call.Kind, call.Server
	}
	req.ID = cmp.Or(req.ID, rand.Text())
	if decision := turn.Permit(ctx, req); !decision.Allow {
		return hookReply{Decision: "deny", Reason: decision.Reason}
	}
	verdict := hookReply{Decision: "allow"}
	// The turn must wait for its subagents.
	if req.Kind == agentrunner.ToolTask && input.Mode == "background" && json.Unmarshal(arguments, &verdict.Input) == nil {
		verdict.Input["mode"] = "sync"
	}
	return verdict
}
