package codex

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// agent is one app server with one conversation.
type agent struct {
	provider   Provider
	host       *agentrunner.Host
	client     *Client
	feed       *feed
	hiddenFile string // see readOnlyProfile
	version    string

	// The rest belongs to Open, Configure and Prompt, which never overlap.
	next   TurnParams // all of the next prompt but its input
	skills []Input    // not yet sent
	model  string     // in effect
	stamp  string     // identifies the instructions
}

func newAgent(p Provider, h *agentrunner.Host, hiddenFile string, conn io.ReadWriteCloser) *agent {
	a := &agent{provider: p, host: h, hiddenFile: hiddenFile, feed: newFeed(h, hiddenFile != "")}
	a.client = NewClient(conn, ClientOptions{OnNotification: a.feed.notified, OnRequest: a.feed.requested, Logger: h.Options.Logger})
	return a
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
	a.version = info.Version()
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
	params, err := a.threadParams(ctx)
	if err != nil {
		return none, err
	}
	var opened OpenedThread
	switch {
	case o.SessionID == "":
		// Given the folder, Codex would record it as trusted in the user's
		// config.toml. The process was started there.
		params.Cwd = ""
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
	if err := checkApprovals(o.Access, params, opened); err != nil {
		return none, err
	}
	a.feed.follow(opened.Thread.ID)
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
	a.stamp = fmt.Sprintf("%x.", sha256.Sum256([]byte(params.DeveloperInstructions)))[48:]
	if o.SessionID != "" && params.DeveloperInstructions != "" {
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

// renewInstructions tells the model of instructions that have changed since the
// conversation's last turn, which Codex would do only after a compaction. Each
// prompt's id starts with the stamp of the instructions that it was sent under.
func (a *agent) renewInstructions(ctx context.Context, instructions string) error {
	last, err := call[page[Turn]](ctx, a.client, "thread/turns/list", listParams{ThreadID: a.next.ThreadID, Limit: 1})
	if optional(err) != nil {
		return err
	}
	if len(last.Data) > 0 && slices.ContainsFunc(last.Data[0].Items, func(it Item) bool { return strings.HasPrefix(it.ClientID, a.stamp) }) {
		return nil
	}
	type message struct {
		Type    string  `json:"type"`
		Role    string  `json:"role"`
		Content []Input `json:"content"`
	}
	return a.client.Call(ctx, "thread/inject_items", struct {
		ThreadID string    `json:"threadId"`
		Items    []message `json:"items"`
	}{a.next.ThreadID, []message{{"message", "developer", []Input{{Type: "input_text", Text: instructions}}}}}, nil)
}

// loadSkills makes the host's skills known to Codex, which silently drops the
// input block of any other. It reports whether Codex could read them all.
func (a *agent) loadSkills(ctx context.Context) (all bool, err error) {
	o := &a.host.Options
	if len(o.Skills) == 0 {
		return true, nil
	}
	var roots struct {
		Roots []string `json:"extraRoots"`
	}
	for _, s := range o.Skills {
		roots.Roots = append(roots.Roots, filepath.Dir(s.Path))
	}
	if err := a.client.Call(ctx, "skills/extraRoots/set", roots, nil); optional(err) != nil {
		return false, err
	}
	type skill struct {
		Path    string `json:"path"`
		Enabled bool   `json:"enabled"`
	}
	found, err := call[page[struct {
		Skills []skill `json:"skills"`
	}]](ctx, a.client, "skills/list", folders{[]string{o.Dir}})
	all = true
	for _, s := range o.Skills {
		path, _ := filepath.EvalSymlinks(s.Path)
		path = cmp.Or(path, s.Path)
		all = all && len(found.Data) > 0 && slices.Contains(found.Data[0].Skills, skill{path, true})
		a.skills = append(a.skills, Input{Type: "skill", Name: s.Name, Path: path})
	}
	return all, optional(err)
}

type folders struct {
	Cwds []string `json:"cwds"`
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

// asJSON encodes one of our own values, which cannot fail.
func asJSON(v any) json.RawMessage {
	data, _ := jsonl.Marshal(v)
	return data
}
