package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

// A new option must either cross or be named here.
func TestEveryOptionCrosses(t *testing.T) {
	staysOrIsTestedApart := []string{"Provider", "Skills", "SessionID", "Fork", "Pool", "SleepAfter", "OnPermission", "OnQuestion", "OnBackground", "OnRaw", "Logger"}
	agent := at.NewAgent(at.Structured("{}"))
	opts := ar.Options{
		Provider: pipeTo(t, agent), Dir: realTempDir(t), Model: "big", Effort: "high", SystemPrompt: "Be brief.",
		MCPServers: []ar.MCPServer{{Name: "notes", Command: "notes"}}, OutputSchema: json.RawMessage(`{"type":"object"}`),
		Access: ar.AccessEdit, ReadDirs: []string{realTempDir(t)}, WriteDirs: []string{realTempDir(t)}, TrustProject: true,
		Command: "agent", Args: []string{}, ExtraArgs: []string{"-v"}, Wrapper: []string{"nice"}, Env: []string{"A=1", "B"}, KeepDescendants: true,
		StartTimeout: time.Hour, IdleTimeout: 2 * time.Hour, RetryTimeout: 3 * time.Hour, Budget: ar.Budget{Tokens: 1000},
	}
	run(t, newRunner(t, opts), "go")
	got := reflect.ValueOf(agent.Received()[0].Options)
	for field, sent := range reflect.ValueOf(opts).Fields() {
		if slices.Contains(staysOrIsTestedApart, field.Name) {
			continue
		}
		if diff := cmp.Diff(sent.Interface(), got.FieldByName(field.Name).Interface()); sent.IsZero() || diff != "" {
			t.Errorf("%s is not set, or differs:\n%s", field.Name, diff)
		}
	}
}

func TestTheHostsOptionsGoOverTheDefaults(t *testing.T) {
	agent := at.NewAgent(at.Say("Done."))
	provider := pipeTo(t, agent)
	provider.defaults = ar.Options{Provider: agent, Dir: realTempDir(t), Model: "small", Effort: "low", Access: ar.AccessFull, Env: []string{"A=far"}}
	run(t, newRunner(t, ar.Options{Provider: provider, Model: "big", Env: []string{"A=host"}}), "go")
	got := agent.Received()[0].Options
	if got.Dir != provider.defaults.Dir || got.Model != "big" || got.Effort != "low" || got.Access != ar.AccessReadOnly || !slices.Equal(got.Env, []string{"A=far", "A=host"}) {
		t.Errorf("the agent got %+v", got)
	}
}

func TestTheHostsEnvironmentStaysAndSecretsAreNotLogged(t *testing.T) {
	t.Setenv("HOST_ONLY", "stays-at-home")
	_, opts := startFar(t, ar.Options{Provider: at.NewAgent(at.Say("Done."))})
	var wire, log bytes.Buffer
	opts.Env, opts.OnRaw = []string{"ANY=crosses-over"}, func(m ar.RawMessage) { wire.Write(m.Line) }
	opts.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	_, err := ar.Run(t.Context(), "a private prompt", opts)
	must(t, err)
	if !strings.Contains(wire.String(), "crosses-over") || strings.Contains(wire.String(), "stays-at-home") {
		t.Errorf("the connection carried %s", &wire)
	}
	if text := log.String(); !strings.Contains(text, "session/new") || strings.Contains(text, "crosses-over") || strings.Contains(text, "private prompt") {
		t.Errorf("the log holds %s", text)
	}
}

func TestOnlyTheFarSideLooksAtTheFolder(t *testing.T) {
	far, opts := startFar(t, ar.Options{Provider: at.NewAgent()})
	opts.Dir = filepath.Join(t.TempDir(), "missing")
	_, err := ar.NewRunner(t.Context(), opts)
	if failure := wantKind(t, err, ar.ErrInvalidOptions); far.connections() != 1 || !strings.Contains(failure.Message, "missing") {
		t.Errorf("got %v after %d connections", err, far.connections())
	}
}

func TestCapabilities(t *testing.T) {
	if got := (Provider{Agent: "claude-code"}); got.Info().ID != "claude" || got.Capabilities() != providers.Claude().Capabilities() {
		t.Errorf("a known agent is %+v, and can %+v", got.Info(), got.Capabilities())
	}
	_, err := ar.NewRunner(t.Context(), ar.Options{Provider: pipeTo(t, at.NewAgent()), Budget: ar.Budget{CostUSD: 1}})
	wantKind(t, err, ar.ErrUnsupported)
	_, err = ar.ListModels(t.Context(), ar.Options{Provider: pipeTo(t, at.NewAgent())})
	wantKind(t, err, ar.ErrUnsupported)
}

func TestRequests(t *testing.T) {
	agent := at.NewAgent()
	agent.OnCall = func(method string, params json.RawMessage) (any, error) {
		if method != "echo" {
			return nil, errors.New("no such method")
		}
		return params, nil
	}
	account := ar.Account{Plan: "pro", Limits: []ar.Limit{{Name: "week", Used: 0.5, ResetsAt: time.Unix(2e9, 0).UTC()}}}
	agent.SetAccount(account)
	r := newRunner(t, ar.Options{Provider: pipeTo(t, agent)})

	gotAccount, err := r.Account(t.Context())
	must(t, err)
	commands, err := r.Commands(t.Context())
	must(t, err)
	var echoed []int
	must(t, r.Call(t.Context(), "echo", []int{1, 2}, &echoed))
	must(t, r.Call(t.Context(), "echo", nil, nil))
	if diff := cmp.Diff([]any{account, agent.Commands, []int{1, 2}}, []any{gotAccount, commands, echoed}); diff != "" {
		t.Error(diff)
	}
	wantKind(t, r.Call(t.Context(), "other", nil, nil), ar.ErrProvider)
}

func TestArchive(t *testing.T) {
	opts := ar.Options{Provider: pipeTo(t, at.NewAgent(at.Say("Logged."))), Dir: realTempDir(t)}
	result, err := ar.Run(t.Context(), "Log the voyage", opts)
	must(t, err)
	opts.SessionID = result.SessionID
	if got := storedPrompts(t, opts); !slices.Equal(got, []string{"Log the voyage"}) {
		t.Errorf("the history has the prompts %q", got)
	}
	must(t, ar.RenameSession(t.Context(), opts, "Voyage"))
	if sessions, err := ar.ListSessions(t.Context(), opts); len(sessions) != 1 || sessions[0].Title != "Voyage" {
		t.Errorf("got %+v and %v", sessions, err)
	}
	must(t, ar.DeleteSession(t.Context(), opts))
	_, err = ar.History(t.Context(), opts)
	wantKind(t, err, ar.ErrSessionNotFound)
}

func TestDetect(t *testing.T) {
	far, _ := startFar(t, ar.Options{})
	opts := providers.DetectOptions{Env: []string{"PATH=" + t.TempDir()}, Providers: []string{"codex", "unheard-of"}}
	got, err := Detect(t.Context(), far.command, opts)
	must(t, err)
	if diff := cmp.Diff(providers.Detect(t.Context(), opts), got); diff != "" || far.connections() != 1 {
		t.Errorf("%d connections; -local +remote:\n%s", far.connections(), diff)
	}
	_, err = Detect(context.Background(), self(t, "complain", "sh: agentrunner: not found"), opts)
	wantKind(t, err, ar.ErrNotInstalled)
}
