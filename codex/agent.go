package codex

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// agent is one app server with one conversation.
type agent struct {
	provider Provider
	host     *agentrunner.Host
	client   *Client
	feed     *feed

	seal           string // an empty file for sandboxes to hide: see confine
	stopsGitStatus bool   // see gitEnvironment
	version        string
	codexHome      string

	// The rest belongs to Open, Configure and Prompt, which never overlap.
	next             TurnParams // all of the next prompt but its input
	model            string     // in effect
	stamp            string     // see stampOf
	userInstructions string     // from the user's settings
	skillNames       []string
	unsentSkills     []Input // the host's, until a turn has stored them
}

func (a *agent) connect(conn io.ReadWriteCloser) {
	a.feed = newFeed(a.host)
	a.client = NewClient(conn, ClientOptions{OnNotification: a.feed.notified, OnRequest: a.requested, Logger: a.host.Options.Logger})
}

func (a *agent) greet(ctx context.Context) error {
	info, err := a.client.Initialize(ctx, InitializeParams{
		ClientInfo: ClientInfo{Name: "agentrunner", Version: "1"},
		Capabilities: ClientCapabilities{ExperimentalAPI: true, OptOutNotificationMethods: []string{
			"account/rateLimits/updated", "deprecationNotice", "item/reasoning/summaryPartAdded",
			"remoteControl/status/changed", "thread/goal/cleared", "thread/readState/changed",
			"thread/settings/updated", "thread/started", "thread/status/changed", "turn/diff/updated",
		}},
	})
	a.version, a.codexHome = info.Version(), info.CodexHome
	return callError(err)
}

func (a *agent) Close() error { return a.client.Close() }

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
	params, held, err := a.threadParams(ctx)
	if err != nil {
		return none, err
	}
	var opened OpenedThread
	switch {
	case o.SessionID == "":
		// Given the folder, Codex would record it as trusted in the user's
		// config.toml. The process was started there.
		params.Cwd = ""
		if o.Access != agentrunner.AccessFull && held.allowsPictures() {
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
	if err := checkApprovals(params, opened); err != nil && held.asksAll {
		return none, err
	}
	a.feed.follow(opened.Thread.ID, held)
	a.next.ThreadID, a.model = opened.Thread.ID, cmp.Or(opened.Model, o.Model)
	if opened.Cwd != o.Dir { // as under a wrapper that changes the folder
		a.next.Cwd = o.Dir
	}
	if isStrict(o.OutputSchema) {
		a.next.OutputSchema = o.OutputSchema
	}
	if err := checkSignedIn(ctx, account); err != nil {
		return none, err
	}
	if err := a.Configure(ctx, "", o.Effort); err != nil {
		return none, err
	}
	a.stamp = stampOf(params.DeveloperInstructions)
	if o.SessionID != "" {
		err = a.renewInstructions(ctx, params.DeveloperInstructions)
	}
	return agentrunner.Session{ID: opened.Thread.ID, Model: a.model, AgentVersion: a.version, NativeSchema: a.next.OutputSchema != nil}, err
}

// checkSignedIn spares a user who is signed out the retries of a doomed turn.
func checkSignedIn(ctx context.Context, accountRead *rpc.Pending) error {
	var reply struct {
		Account  *struct{} `json:"account"`
		Required bool      `json:"requiresOpenaiAuth"`
	}
	if err := accountRead.Wait(ctx, &reply); err != nil {
		return optional(err)
	}
	if reply.Required && reply.Account == nil {
		return agentrunner.Errorf(agentrunner.ErrAuth, "codex is not signed in")
	}
	return nil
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
	a.model = cmp.Or(model, a.model)
	a.next.Model, a.next.Effort = cmp.Or(model, a.next.Model), cmp.Or(effort, a.next.Effort)
	return nil
}
