package acp_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func allow(context.Context, ar.PermissionRequest) (ar.Decision, error) {
	return ar.Decision{Allow: true}, nil
}

func TestUnknownAgentNeedsFullAccess(t *testing.T) {
	withDialect := speaking(acp.Dialect{})
	withDialect.AsksFirst = false
	for _, p := range []acp.Provider{{}, withDialect} {
		for _, access := range []ar.Access{"", ar.AccessAsk, ar.AccessEdit} {
			err := startError(t, nil, ar.Options{Provider: p, Access: access, OnPermission: allow})
			if wantKind(t, err, ar.ErrUnsupported); err != nil && !strings.Contains(err.Error(), "AsksFirst or --asks-first") {
				t.Errorf("the error does not say what to do: %v", err)
			}
		}
		_, r := start(t, turns(says("a")), ar.Options{Provider: p, Access: ar.AccessFull})
		fake.Want(t, r.Turn("go"), "text_delta a", "done completed")
	}
}

func TestReadingNeedsNoAsksFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := configurable()
		s["initialize"] = offers(`"loadSession":true,"sessionCapabilities":{"list":{}}`)
		s["session/load"], s["session/list"] = fake.Result(`{}`), fake.Result(`{"sessions":[]}`)
		_, opts := behind(s, ar.Options{Provider: acp.Provider{}})
		_, modelsErr := ar.ListModels(t.Context(), opts)
		_, listErr := ar.ListSessions(t.Context(), opts)
		opts.SessionID = "s"
		_, historyErr := ar.History(t.Context(), opts)
		equal(t, "the errors", []error{modelsErr, listErr, historyErr}, []error{nil, nil, nil})
	})
}

func TestChangeWithoutADecisionStopsTheTurn(t *testing.T) {
	const (
		remove    = `"kind":"execute","rawInput":{"command":"rm data"}`
		edit      = `"kind":"edit","locations":[{"path":"in"}]`
		completed = `"status":"completed"`
	)
	for name, c := range map[string]struct {
		access    ar.Access
		call, end string
		asks      bool // the host then allows, except under read-only
		want      string
	}{
		"a command":           {ar.AccessAsk, remove, completed, false, "(rm data) without asking"},
		"a failing command":   {ar.AccessAsk, remove, `"status":"failed","rawOutput":{"exitCode":1}`, false, "without asking"},
		"an edit":             {ar.AccessReadOnly, edit, completed, false, "(in) without asking"},
		"an edit outside":     {ar.AccessEdit, `"kind":"delete","locations":[{"path":"../out"}]`, completed, false, "without asking"},
		"a move":              {ar.AccessEdit, `"kind":"move"`, completed, false, "without asking"},
		"a fetch":             {ar.AccessEdit, `"kind":"fetch"`, completed, false, "without asking"},
		"a diff with no kind": {ar.AccessReadOnly, `"content":[{"type":"diff","path":"in","newText":"x"}]`, completed, false, "without asking"},
		"after a denial":      {ar.AccessReadOnly, remove, completed, true, "after it was denied"},
		"more than it asked":  {ar.AccessAsk, edit, completed + `,"locations":[{"path":"other"}]`, true, "(other) without asking"},

		"allowed":           {ar.AccessAsk, remove, completed, true, ""},
		"an allowed edit":   {ar.AccessAsk, edit, completed + `,"content":[{"type":"diff","path":"in","newText":"x"}]`, true, ""},
		"denied and failed": {ar.AccessReadOnly, remove, `"status":"failed"`, true, ""},
		"within the level":  {ar.AccessEdit, edit, completed, false, ""},
		"full access":       {ar.AccessFull, remove, completed, false, ""},
		"a read":            {ar.AccessReadOnly, `"kind":"read"`, completed, false, ""},
		"a to-do list":      {ar.AccessReadOnly, `"kind":"other"`, completed, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			stop := make(chan struct{}, 64)
			s := turns(func(agent *call) {
				agent.Update(toolCall + c.call)
				if c.asks {
					agent.Ask("session/request_permission", permission(`"title":"x"`, allOptions))
				}
				if agent.Update(toolUpdate + c.end); c.want != "" {
					<-stop
				}
				agent.Reply(fake.EndTurn)
			})
			s["session/cancel"] = func(*call) { stop <- struct{}{} }
			_, r := start(t, s, ar.Options{Access: c.access, Dir: t.TempDir(), OnPermission: allow})
			switch err := last(r.Turn("go")).Error; {
			case c.want == "":
				equal(t, "the error", err, nil)
			case err == nil || err.Kind != ar.ErrUnsupported || !strings.Contains(err.Message, c.want):
				t.Errorf("got error %v, want an unsupported one with %q", err, c.want)
			}
		})
	}
}

func TestCommandIsAskedWithItsFolder(t *testing.T) {
	var asked []string
	_, r := start(t, turns(func(c *call) {
		c.Ask("session/request_permission", permission(`"kind":"execute","rawInput":{"command":["rm","a b"],"cwd":"sub"}`, allOptions))
		c.Reply(fake.EndTurn)
	}), ar.Options{OnPermission: func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		asked = []string{req.Command, filepath.Base(req.Dir)}
		return ar.Decision{}, nil
	}})
	r.Turn("go")
	equal(t, "the request", asked, []string{"rm 'a b'", "sub"})
}

func TestRequestThatTrailsACancelledTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const command = `"kind":"execute","rawInput":{"command":"rm data"}`
		stop := make(chan struct{}, 64)
		s := turns(func(c *call) {
			c.Update(toolCall + command)
			<-stop
			c.Reply(`{"stopReason":"cancelled"}`)
		}, func(c *call) {
			says(c.Ask("session/request_permission", permission(command, allOptions)) + c.Ask("_acme/permit", `{}`))(c)
		})
		s["session/cancel"] = func(*call) { stop <- struct{}{} }
		agent, r := start(t, s, ar.Options{
			Provider: speaking(acp.Dialect{Extension: func(c *acp.Conversation, _ string, _ json.RawMessage) acp.Responder {
				turn := c.TurnFor("t")
				return func(ctx context.Context) (any, error) { return turn.Permit(ctx, ar.PermissionRequest{}).Allow, nil }
			}}),
			OnPermission: func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
				t.Error("the host was asked")
				return ar.Decision{Allow: true}, nil
			},
		})
		events, _ := r.Stream(t.Context(), "1")
		synctest.Wait()
		equal(t, "the error", r.Interrupt(t.Context()), nil)
		agenttest.Collect(t, events)
		equal(t, "between turns", agent.Ask("session/request_permission", permission(command, allOptions))+agent.Ask("_acme/permit", `{}`), cancelled+"false")
		equal(t, "in the next turn", last(r.Turn("2")).Output, cancelled+"false")
	})
}
