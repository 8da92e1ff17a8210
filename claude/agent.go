package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/internal/project"
)

// An agent is one Claude Code process.
type agent struct {
	host    *agentrunner.Host
	client  *Client
	session agentrunner.Session
	models  []model
	// text has the instructions of an untrusted project; it is nil for a trusted one.
	text *claudecode.Text
	// effort is the one that was last set, if any.
	effort string
	// failStart ends the handshake with the reason that Claude Code gave.
	failStart context.CancelCauseFunc

	// relays are the goroutines that serve Claude Code's own turns.
	relays sync.WaitGroup

	// mu guards the fields below, and the turns and feeds that they lead to. It is
	// held while a message is handled.
	mu         sync.Mutex
	turn       *turn // the host's; nil between turns
	own        *turn // one that Claude Code has started, or nil
	background *feed
	// stopped is the feed of the last turn that was stopped, and resumedWork means
	// that Claude Code has begun another turn since.
	stopped     *feed
	resumedWork bool
	rules       claudecode.Rules
	runsHooks   bool // Claude Code has called one of ours
	// requestHooks are those that may still answer, with the id of their call.
	requestHooks map[*requestHooks]string
	sandboxed    bool // commands run in Claude Code's sandbox
	// Claude Code has shown that it reports each prompt's lifecycle, and its state.
	reportsLifecycle, reportsState bool
	idle                           bool
	detached                       int // subagents that run in the background
	work                           work
	ledger                         ledger
	failedServers                  adapter.FailedServers
	sessionID                      string            // which /clear changes
	lastPrompt                     string            // the uuid of the latest that Claude Code has taken up
	forkEnd                        string            // the first prompt of its source that a rewound fork lacks
	sentCommands                   map[string]string // by uuid
	commands                       []slashCommand
	account                        agentrunner.Account
}

type model struct {
	Value    string   `json:"value"`
	Resolved string   `json:"resolvedModel"`
	Name     string   `json:"displayName"`
	Efforts  []string `json:"supportedEffortLevels"`
}

// control is a control request other than initialize.
type control struct {
	Subtype      string         `json:"subtype"`
	CancelQueued bool           `json:"cancel_queued,omitempty"`
	TaskID       string         `json:"task_id,omitempty"`
	Model        string         `json:"model,omitempty"`
	Settings     map[string]any `json:"settings,omitzero"`
	Mode         string         `json:"mode,omitempty"`
	// SkipBehaviors spares get_usage a scan of all recent transcripts.
	SkipBehaviors bool `json:"skip_behaviors,omitempty"`
	// Detached keeps it from holding up an interrupt while it looks up limits.
	Detached bool `json:"detached,omitempty"`
}

func connect(ctx context.Context, conn io.ReadWriteCloser, h *agentrunner.Host, sessionID string, setup *claudecode.Setup) (agentrunner.Agent, error) {
	req := newInitializeRequest(h, setup)
	ctx, failStart := context.WithCancelCause(ctx)
	defer failStart(nil)
	a := &agent{
		host: h, failStart: failStart, background: newFeed(h.Background.Emit, h.Options.MCPServers),
		text: setup.Text, effort: cmp.Or(h.Options.Effort, h.Getenv(effortVariable)),
		session: agentrunner.Session{ID: sessionID, NativeSchema: req.JSONSchema != nil, NativePlan: true}, sessionID: sessionID,
		ledger: ledger{cost: adapter.CostMeter{Resumed: h.Options.SessionID != ""}}, failedServers: adapter.FailedServers{},
		requestHooks: map[*requestHooks]string{}, sentCommands: map[string]string{},
	}
	a.background.turn = h.Background
	a.mu.Lock()
	a.client = NewClient(conn, Handler{Message: a.handle, Request: a.serve, Logger: h.Options.Logger})
	a.mu.Unlock()
	if err := a.initialize(ctx, req, setup); err != nil {
		_ = a.Close()
		if cause, ok := errors.AsType[*agentrunner.Error](context.Cause(ctx)); ok {
			return nil, cause
		}
		return nil, err
	}
	return a, nil
}

func (a *agent) initialize(ctx context.Context, req initializeRequest, setup *claudecode.Setup) error {
	var reply struct {
		Models   []model        `json:"models"`
		Commands []slashCommand `json:"commands"`
		Account  struct {
			Plan string `json:"subscriptionType"`
		} `json:"account"`
		Version         string `json:"claude_code_version"`
		SettingsApplied bool   `json:"settings_applied"`
		ServersApplied  bool   `json:"mcp_servers_applied"`
	}
	initialized := a.client.Start(req)
	described, listed := a.client.Start(control{Subtype: "get_status"}), a.client.Start(control{Subtype: "list_permission_rules"})
	if err := initialized(ctx, &reply); err != nil {
		return refused(err, agentrunner.ErrProvider, "Claude Code did not start")
	}
	if !reply.SettingsApplied || len(req.MCPServers) > 0 && !reply.ServersApplied {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"Claude Code %s did not take the settings that hold the access level and the MCP servers; update it", reply.Version)
	}
	a.models, a.session.AgentVersion, a.session.Model = reply.Models, reply.Version, a.host.Options.Model
	var s status
	var list claudecode.RuleList
	for _, err := range []error{described(ctx, &s), listed(ctx, &list)} {
		if err != nil && !errors.As(err, new(*ControlError)) {
			return err
		}
	}
	a.session.Model = cmp.Or(a.session.Model, s.value("Model"))
	if cwd, dir := s.value("cwd"), a.host.Options.Dir; cwd != "" && !project.SameFolder(cwd, dir) {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "Claude Code started in %s, and not in %s: the wrapper must keep the folder", cwd, dir)
	}
	rules, err := setup.Rules(a.host, list)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rules, a.account.Plan = rules, planName(reply.Account.Plan)
	if a.commands == nil { // else a change has overtaken this list
		a.commands = reply.Commands
	}
	return err
}

// status is all that names the model and the folder before the first prompt.
type status struct {
	Sections []struct {
		Rows []struct {
			Label string `json:"label"`
			Value string `json:"value"`
		} `json:"rows"`
	} `json:"sections"`
}

func (s status) value(label string) string {
	for _, section := range s.Sections {
		for _, row := range section.Rows {
			if row.Label == label {
				return row.Value
			}
		}
	}
	return ""
}

// refused gives a kind to Claude Code's refusal, and leaves other errors alone.
func refused(err error, kind agentrunner.ErrorKind, what string) error {
	if refusal, ok := errors.AsType[*ControlError](err); ok {
		return agentrunner.Errorf(kind, "%s: %s", what, refusal.Message)
	}
	return err
}

func (a *agent) Open(ctx context.Context) (agentrunner.Session, error) {
	if err := a.openLedger(ctx); err != nil {
		return a.session, err
	}
	return a.session, a.checkEffort(a.session.Model, a.host.Options.Effort)
}

func (a *agent) Close() error {
	defer a.relays.Wait()
	return a.client.Close()
}

// Call sends a control request. The method is its subtype, and params has its other fields.
func (a *agent) Call(ctx context.Context, method string, params json.RawMessage) (reply json.RawMessage, err error) {
	var fields map[string]json.RawMessage
	if params != nil && json.Unmarshal(params, &fields) != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the parameters of %s must be a JSON object", method)
	}
	request := map[string]any{}
	for name, value := range fields {
		request[name] = value
	}
	request["subtype"] = method
	err = a.client.Call(ctx, request, &reply)
	return reply, refused(err, agentrunner.ErrProvider, "Claude Code refused "+method)
}

func (a *agent) Models(context.Context) ([]agentrunner.Model, error) {
	models := make([]agentrunner.Model, len(a.models))
	for i, m := range a.models {
		models[i] = agentrunner.Model{ID: m.Value, Name: m.Name, Default: m.Value == "default", Efforts: slices.Clone(m.Efforts)}
	}
	return models, nil
}

// checkEffort is needed because Claude Code ignores an effort that it does not
// know. For a model that it does not list, any model's efforts pass.
func (a *agent) checkEffort(name, effort string) error {
	var known []string
	for _, m := range a.models {
		if m.Value == name || m.Resolved == name {
			known = m.Efforts
			break
		}
		if len(m.Efforts) > len(known) {
			known = m.Efforts
		}
	}
	switch {
	case effort == "" || slices.Contains(known, effort):
		return nil
	case len(known) == 0:
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the model %q takes no effort, so not %q", name, effort)
	}
	return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "unknown effort %q: use one of %s", effort, strings.Join(known, ", "))
}

// Configure sets the effort first, since only that can be put back without the
// API's consent.
func (a *agent) Configure(ctx context.Context, model, effort string) error {
	model = cmp.Or(model, a.session.Model)
	if err := a.checkEffort(model, effort); err != nil {
		return err
	}
	earlier := a.effort
	if err := a.setEffort(ctx, cmp.Or(effort, earlier)); err != nil {
		return refused(err, agentrunner.ErrInvalidOptions, "cannot use the effort "+effort)
	}
	err := a.setModel(ctx, model)
	if err != nil {
		if stuck := a.setEffort(ctx, earlier); stuck != nil {
			return stuck // which ends the process, and the next starts as this one was
		}
	}
	return err
}

func (a *agent) setEffort(ctx context.Context, effort string) error {
	if effort == a.effort {
		return nil
	}
	var level any // null is the default
	if effort != "" {
		level = effort
	}
	err := a.client.Call(ctx, control{Subtype: "apply_flag_settings", Settings: map[string]any{"effortLevel": level}}, nil)
	if err == nil {
		a.effort = effort
	}
	return err
}

func (a *agent) setModel(ctx context.Context, model string) error {
	if model == a.session.Model {
		return nil
	}
	err := a.client.Call(ctx, control{Subtype: "set_model", Model: model}, nil)
	if refusal, ok := errors.AsType[*ControlError](err); ok && refusal.Code != "not_found" {
		// The call that checks a name can fail as any other does.
		cause := agentrunner.ModelError(0, "cannot use the model "+model+": "+refusal.Message)
		if cause.Kind != agentrunner.ErrProvider || cause.Retryable {
			return cause
		}
	}
	if err != nil {
		return refused(err, agentrunner.ErrInvalidOptions, "cannot use the model "+model)
	}
	a.session.Model = model
	return nil
}
