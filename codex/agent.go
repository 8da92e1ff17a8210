package codex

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
)

// agent is one conversation on an app server.
type agent struct {
	provider Provider
	host     *agentrunner.Host
	client   *Client
	feed     *feed
	ownTurns sync.WaitGroup // their goroutines

	seal           string // an empty file for sandboxes to hide: see confine
	stopsGitStatus bool   // see gitEnvironment
	version        string
	codexHome      string

	// The rest belongs to Open, Configure, Forget and Prompt, which never overlap.
	setup         *setup     // that the conversation was last opened with
	next          TurnParams // all of the next prompt but its input and mode
	model, effort string     // in effect
	sandbox       string     // the type of the policy in effect, of setup.sandboxes
	stamp         string     // see stampOf
	unstored      bool       // the conversation is new, and has completed no turn
	mustReopen    bool       // before the next prompt
	rewound       bool       // since the instructions were last renewed
	hasPlanned    bool       // so each prompt names its mode, which Codex would keep
	skillNames    []string
	unsentSkills  []Input // the host's, until a turn has stored them
	skillsTurn    string  // the id of the turn that first did
}

func (a *agent) connect(conn io.ReadWriteCloser) {
	a.feed = newFeed(a.host, a.superviseOwnTurn)
	a.client = NewClient(conn, ClientOptions{OnNotification: a.feed.notified, OnRequest: a.requested, Logger: a.host.Options.Logger})
}

func (a *agent) greet(ctx context.Context) error {
	info, err := a.client.Initialize(ctx, InitializeParams{
		ClientInfo: ClientInfo{Name: "agentrunner", Version: "1"},
		Capabilities: ClientCapabilities{ExperimentalAPI: true, OptOutNotificationMethods: []string{
			"deprecationNotice", "item/reasoning/summaryPartAdded",
			"remoteControl/status/changed", "thread/goal/cleared", "thread/readState/changed",
			"thread/settings/updated", "thread/started", "thread/status/changed", "turn/diff/updated",
		}},
	})
	a.version, a.codexHome = info.Version(), info.CodexHome
	return callError(err)
}

func (a *agent) Close() error {
	err := a.client.Close()
	a.ownTurns.Wait()
	return err
}

func (a *agent) Open(ctx context.Context) (agentrunner.Session, error) {
	session, err := a.open(ctx)
	return session, callError(err)
}

func (a *agent) open(ctx context.Context) (none agentrunner.Session, err error) {
	o := &a.host.Options
	account := a.client.conn.Start("account/read", struct{}{}, nil)
	if err := a.checkDotenv(ctx); err != nil {
		return none, err
	}
	skillList := a.startSkillList()
	s, err := a.setupFor(ctx, o.Access)
	if err != nil {
		return none, err
	}
	if err := a.checkFlags(s); err != nil {
		return none, err
	}
	if err := a.noteSkills(ctx, skillList); err != nil {
		return none, err
	}
	if err := a.addHostSkills(ctx, o.Skills); err != nil {
		return none, err
	}
	adapter.Skipped(a.host, s.skipped)

	params := s.params
	var opened OpenedThread
	switch {
	case o.SessionID == "":
		a.unstored = true
		// Given the folder, Codex would record it as trusted in the user's
		// config.toml. A process of its own was started there.
		if a.host.Seat() == nil {
			params.Cwd = ""
		}
		if s.held.allowsPictures() { // under full access too, which may be lowered
			params.DynamicTools = []DynamicTool{pictureToolSpec()}
		}
		opened, err = a.client.StartThread(ctx, params)
	case o.Fork:
		opened, err = a.client.ForkThread(ctx, o.SessionID, params)
	default:
		opened, err = a.client.ResumeThread(ctx, o.SessionID, params)
	}
	if err != nil {
		return none, err
	}
	if opened.Thread.ID == "" {
		return none, agentrunner.Errorf(agentrunner.ErrProtocol, "codex opened a conversation without an id")
	}
	if err := a.adopt(s, o.Access, opened); err != nil {
		return none, err
	}
	a.next.ThreadID, a.model, a.effort = opened.Thread.ID, cmp.Or(opened.Model, o.Model), opened.Effort
	a.feed.follow(opened.Thread.ID, a.model, s.held)
	if opened.Cwd != o.Dir { // as under a wrapper that changes the folder
		a.next.Cwd = o.Dir
	}
	if isStrict(o.OutputSchema) {
		a.next.OutputSchema = o.OutputSchema
	}
	if err := a.checkSignedIn(ctx, account); err != nil {
		return none, err
	}
	if err := a.Configure(ctx, "", o.Effort); err != nil {
		return none, err
	}
	if o.SessionID != "" {
		err = a.renewInstructions(ctx)
	}
	return agentrunner.Session{
		ID: opened.Thread.ID, Model: a.model, AgentVersion: a.version, NativeSchema: a.next.OutputSchema != nil, NativePlan: true,
	}, err
}

// adopt takes the conversation as it has been opened with s, at a level.
func (a *agent) adopt(s *setup, level agentrunner.Access, opened OpenedThread) error {
	if err := checkApprovals(s.params, opened); err != nil && s.held.asksAll {
		return err
	}
	a.setup, a.stamp, a.next.Summary = s, stampOf(s.params.DeveloperInstructions), s.summary
	a.sandbox, a.next.SandboxPolicy = s.sandboxes.at(level).Type, SandboxPolicy{}
	if s.params.Permissions == ownProfile {
		a.next.SandboxPolicy = s.sandboxes.at(level)
	}
	a.hasPlanned = a.hasPlanned || opened.Mode.Mode == "plan"
	return nil
}

// Call passes a request on as it is.
func (a *agent) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if params == nil {
		params = json.RawMessage("{}")
	}
	result, err := call[json.RawMessage](ctx, a.client, method, params)
	if refusal, ok := errors.AsType[*RPCError](err); ok {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "codex: %w", refusal)
	}
	return result, err
}

func (a *agent) Models(ctx context.Context) ([]agentrunner.Model, error) {
	catalogue, err := a.client.Models(ctx)
	var models []agentrunner.Model
	for _, m := range catalogue {
		model := agentrunner.Model{ID: m.ID, Name: m.DisplayName, Default: m.IsDefault}
		for _, e := range m.Efforts {
			model.Efforts = append(model.Efforts, e.Effort)
		}
		models = append(models, model)
	}
	return models, callError(err)
}

// Configure checks an effort against the catalogue. A model is left to its API,
// since the catalogue lacks those of other vendors and the newest ones.
func (a *agent) Configure(ctx context.Context, model, effort string) error {
	if effort != "" {
		models, err := a.Models(ctx)
		if err != nil {
			return err
		}
		for _, m := range models {
			if m.ID == cmp.Or(model, a.model) && len(m.Efforts) > 0 && !slices.Contains(m.Efforts, effort) {
				return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the model %s has no effort %q: use one of %s", m.ID, effort, strings.Join(m.Efforts, ", "))
			}
		}
	}
	a.model, a.effort = cmp.Or(model, a.model), cmp.Or(effort, a.effort)
	a.next.Model, a.next.Effort = cmp.Or(model, a.next.Model), cmp.Or(effort, a.next.Effort)
	return nil
}
