package copilot

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	// Copilot denies a call whose hook fails, but goes on after one that times out.
	// The gate therefore denies at decisionWait, before the template's timeout.
	decisionWait  = 23 * 24 * time.Hour
	hooksTemplate = `{"version": 1, "hooks": {
		"sessionStart": [{"type": "http", "url": "%[1]s/hello"}],
		"subagentStart": [{"type": "http", "url": "%[1]s/brief"}],
		"preToolUse": [{"type": "http", "url": "%[1]s/permit", "timeoutSec": 2000000}]}}`
	maxHookBytes = 64 << 20

	pluginName = "agentrunner"
	// anyConversation is the id of a gate that has the process to itself.
	anyConversation = ""
	// Copilot opens and closes conversations one at a time, in the order asked. No
	// more than maxOpenings are sent to it, so that a close is not long in that queue.
	maxOpenings = 4
)

// A plugin is ours in one process of Copilot. It serves the hooks on loopback, and
// passes each call to the gate of the conversation that it is about.
type plugin struct {
	folder string
	server http.Server
	served sync.WaitGroup
	// openings has a value for each conversation that is being opened.
	openings chan struct{}

	start    sync.Once
	startErr error

	mu    sync.Mutex       // guards gates
	gates map[string]*gate // by the id of a conversation or of its subagent
}

// newPlugin holds nothing but its file until it listens, so it may be dropped.
func newPlugin(h *agentrunner.Host) (*plugin, error) {
	manifest, err := h.WriteFile("plugin/plugin.json", fmt.Appendf(nil, `{"name": %q, "hooks": "hooks.json"}`, pluginName), false)
	return &plugin{folder: filepath.Dir(manifest), openings: make(chan struct{}, maxOpenings), gates: map[string]*gate{}}, err
}

// listen starts to serve, unless it has, and writes the secret address to the file of
// hooks. Copilot reads that as it opens a conversation.
func (p *plugin) listen() error {
	p.start.Do(func() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			p.startErr = err
			return
		}
		secret, mux := "/"+rand.Text(), http.NewServeMux()
		mux.Handle("POST "+secret+"/hello", p.handler((*gate).hello))
		mux.Handle("POST "+secret+"/brief", p.handler((*gate).brief))
		mux.Handle("POST "+secret+"/permit", p.handler((*gate).decide))
		p.server.Handler, p.server.ReadHeaderTimeout, p.server.ErrorLog = mux, time.Minute, log.New(io.Discard, "", 0)
		p.served.Go(func() { _ = p.server.Serve(listener) }) // it returns at Close
		hooks := fmt.Appendf(nil, hooksTemplate, "http://"+listener.Addr().String()+secret)
		p.startErr = os.WriteFile(filepath.Join(p.folder, "hooks.json"), hooks, 0o600)
	})
	if p.startErr != nil {
		return agentrunner.Errorf(agentrunner.ErrProvider, "cannot serve Copilot's hooks: %w", p.startErr)
	}
	return nil
}

// Close stops serving for good.
func (p *plugin) Close() error {
	p.start.Do(func() { p.startErr = net.ErrClosed })
	err := p.server.Close()
	p.served.Wait()
	return err
}

func (p *plugin) attach(conversation string, g *gate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gates[conversation] = g
}

// detach has all further calls of a gate's conversation and subagents denied.
func (p *plugin) detach(g *gate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.gates, func(_ string, other *gate) bool { return other == g })
}

// gateFor returns nil for a call that is about no open conversation. A subagent's
// call names only its parent, so each is remembered for its own subagents.
func (p *plugin) gateFor(hook hookRequest) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := cmp.Or(p.gates[anyConversation], p.gates[hook.Session], p.gates[hook.Parent])
	if g != nil && hook.Agent != "" {
		p.gates[hook.Agent] = g
	}
	return g
}

type hookRequest struct {
	Session string          `json:"sessionId"`
	Agent   string          `json:"agentId"`
	Parent  string          `json:"parentAgentId"`
	Tool    string          `json:"toolName"`
	Input   json.RawMessage `json:"toolArgs"`
}

type hookReply struct {
	Decision string         `json:"permissionDecision,omitempty"`
	Reason   string         `json:"permissionDecisionReason,omitempty"`
	Input    map[string]any `json:"modifiedArgs,omitempty"`
	Context  string         `json:"additionalContext,omitempty"`
}

func deny(reason string) hookReply { return hookReply{Decision: "deny", Reason: reason} }

func (p *plugin) handler(answer func(*gate, context.Context, hookRequest) hookReply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), decisionWait)
		defer cancel()
		var hook hookRequest
		var reply hookReply
		if body, err := io.ReadAll(io.LimitReader(r.Body, maxHookBytes)); err != nil || jsonl.Unmarshal(body, &hook) != nil {
			reply = deny("the call could not be read")
		} else if g := p.gateFor(hook); g == nil {
			reply = deny("the call is about no open conversation")
		} else {
			reply = answer(g, ctx, hook)
		}
		_ = json.NewEncoder(w).Encode(reply) // Copilot may have gone
	}
}
