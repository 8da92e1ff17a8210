package agentrunner_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

// neverStarts fails the test if anything tries to launch it.
type neverStarts struct {
	agentFunc
	t *testing.T
}

func (p neverStarts) Launch(*ar.Host) (ar.Launch, error) {
	p.t.Error("the agent was launched")
	return ar.Launch{}, errors.New("launched")
}

func TestBadOptionsFailBeforeAnythingStarts(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	servers := func(s ...ar.MCPServer) ar.Options { return ar.Options{MCPServers: s} }
	for kind, cases := range map[ar.ErrorKind]map[string]ar.Options{
		ar.ErrInvalidOptions: {
			"cannot use the folder": {Dir: filepath.Join(dir, "gone")},
			"is not a folder":       {Dir: file},
			"no skill at":           {Skills: []ar.Skill{{Path: dir}}},
			"unknown access":        {Access: "readonly"},
			"a fork needs":          {Fork: true},
			"negative":              {IdleTimeout: -1},
			"has no name":           {Env: []string{"=x"}},
			"NUL":                   {Args: []string{"a\x00"}},
			"not valid UTF-8":       {SystemPrompt: "\xff"},
			"not a JSON Schema":     {OutputSchema: json.RawMessage("{")},
			"cannot be used":        {OutputSchema: json.RawMessage(`{"$schema":"http://json-schema.org/draft-03/schema#"}`)},
			`unknown type "int"`:    {OutputSchema: json.RawMessage(`{"properties":{"a":{"items":{"type":"int"}}}}`)},
			"needs a name":          servers(ar.MCPServer{Name: "a b", Command: "x"}),
			"given twice":           servers(ar.MCPServer{Name: "a", Command: "x"}, ar.MCPServer{Name: "a", Command: "y"}),
			"either a command":      servers(ar.MCPServer{Name: "a"}),
			"starts with http":      servers(ar.MCPServer{Name: "a", URL: "localhost:1"}),
		},
		ar.ErrUnsupported: {
			"choosing a model": {Model: "m"},
			"forking":          {SessionID: "s", Fork: true},
			"HTTP MCP":         servers(ar.MCPServer{Name: "a", URL: "http://127.0.0.1:1"}),
		},
	} {
		for words, opts := range cases {
			opts.Provider = neverStarts{t: t}
			_, err := ar.Run(t.Context(), "go", opts)
			wantKind(t, err, kind, words)
		}
	}

	opts := ar.Options{Provider: neverStarts{t: t}}
	_, err := ar.Run(t.Context(), "go", ar.Options{})
	wantKind(t, err, ar.ErrInvalidOptions, "no provider")
	_, err = ar.Run(t.Context(), " \n", opts)
	wantKind(t, err, ar.ErrInvalidOptions, "prompt is empty")
	_, err = ar.Run(t.Context(), "go", opts, ar.WithImage([]byte("text")))
	wantKind(t, err, ar.ErrInvalidOptions, "not PNG")
	_, err = ar.Run(t.Context(), "go", opts, ar.WithImage([]byte("GIF89a")))
	wantKind(t, err, ar.ErrUnsupported, "images")
	_, err = ar.ListModels(t.Context(), opts)
	wantKind(t, err, ar.ErrUnsupported, "listing models")
	_, err = ar.ListSessions(t.Context(), opts)
	wantKind(t, err, ar.ErrUnsupported, "listing conversations")
}

func TestOneTurnAtATime(t *testing.T) {
	r := newRunner(t, ar.Options{Provider: agenttest.NewAgent(agenttest.Say("first"), agenttest.Stall(), agenttest.Say("second"))})
	ctx, cancel := context.WithCancel(t.Context())
	for e := range stream(t, ctx, r) {
		if e.Type == ar.EventTextDelta {
			break
		}
	}
	_, err := r.Run(t.Context(), "too soon")
	wantKind(t, err, ar.ErrSessionBusy, "still running")
	wantKind(t, r.SetModel(t.Context(), "m"), ar.ErrSessionBusy, "still running")

	cancel() // the next turn waits for this one to stop, and has no session event
	if got := outline(agenttest.Collect(t, stream(t, t.Context(), r))); got != "text_delta(second) usage done(second completed)" {
		t.Error(got)
	}
	r.Close()
	_, err = r.Run(t.Context(), "too late")
	wantKind(t, err, ar.ErrCanceled, "closed")
}

func TestControlFromInsideTheLoop(t *testing.T) {
	for want, control := range map[string]func(*ar.Runner) error{
		"done(a interrupted)": func(r *ar.Runner) error { return r.Interrupt(t.Context()) },
		"error(a)":            (*ar.Runner).Close,
	} {
		r := newRunner(t, ar.Options{Provider: agenttest.NewAgent(agenttest.Say("a"), agenttest.Stall())})
		var events []event
		for e := range stream(t, t.Context(), r) {
			if events = append(events, e); e.Type == ar.EventTextDelta {
				if err := control(r); err != nil {
					t.Error(err)
				}
			}
		}
		if got := outline(events); !strings.HasSuffix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSteerThatComesTooLateIsSentAsAPrompt(t *testing.T) {
	var r *ar.Runner
	var prompts []string
	r = newRunner(t, ar.Options{Provider: acting(func(turn *ar.Turn, prompt string) {
		if prompts = append(prompts, prompt); len(prompts) == 1 {
			if err := errors.Join(r.Steer(t.Context(), "taken"), r.Steer(t.Context(), "missed")); err != nil {
				t.Error(err)
			}
			(<-turn.Steers()).Delivered()
		}
		turn.Emit(text(prompt))
		turn.Emit(event{Type: ar.EventUsage, Usage: &ar.Usage{InputTokens: 10, ContextUsed: int64(len(prompts))}})
	})})
	got, err := r.Run(t.Context(), "go")
	want := ar.Result{Output: "missed", SessionID: "s1", StopReason: ar.StopCompleted, Usage: ar.Usage{InputTokens: 20, ContextUsed: 2}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil || !slices.Equal(prompts, []string{"go", "missed"}) {
		t.Errorf("%v, %q\n%s", err, prompts, diff)
	}
	if err := r.Steer(t.Context(), "idle"); !errors.Is(err, ar.ErrNotDelivered) {
		t.Errorf("with no turn: %v", err)
	}
}

func TestSteerLostToAFailureIsReported(t *testing.T) {
	var r *ar.Runner
	r = newRunner(t, ar.Options{Provider: agentFunc(func(ctx context.Context, _ *ar.Turn, _ ar.Prompt) (ar.Outcome, error) {
		return ar.Outcome{}, errors.Join(r.Steer(ctx, "lost"), ar.ModelError(401, "bad key"))
	})})
	result, err := r.Run(t.Context(), "go")
	wantKind(t, err, ar.ErrAuth, "sign in with: test login")
	if !slices.Equal(result.Undelivered, []string{"lost"}) {
		t.Errorf("got %+v", result)
	}
}

func TestIdleTimeoutPausesForToolsAndDecisions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		r := newRunner(t, ar.Options{
			OnQuestion: func(context.Context, ar.QuestionRequest) (ar.Answer, error) {
				time.Sleep(2 * time.Hour)
				return ar.Answer{}, nil
			},
			Provider: acting(func(turn *ar.Turn, _ string) {
				turn.Emit(event{Type: ar.EventToolStart, ID: "t"})
				time.Sleep(2 * time.Hour)
				turn.Emit(event{Type: ar.EventToolEnd, ID: "t"})
				turn.Ask(t.Context(), ar.QuestionRequest{})
				<-turn.Interrupted()
			}),
		})
		events := agenttest.Collect(t, stream(t, t.Context(), r))
		if got := outline(events); got != "session tool_start tool_end notice(nothing from the agent for 2m0s) error" {
			t.Error(got)
		}
		wantKind(t, events[len(events)-1].Error, ar.ErrTimeout, "idle")
		if took := time.Since(began).Round(time.Minute); took != 4*time.Hour+30*time.Minute {
			t.Errorf("took %v", took)
		}
	})
}

func TestStructuredOutput(t *testing.T) {
	type answer struct {
		Count int `json:"count"`
	}
	for reply, problem := range map[string]string{
		`{"count": 3}`: "",
		"Here:\r\n```json\r\n{\"count\":3}\r\n```": "",
		"three":             "not JSON",
		`{"count":"three"}`: "does not fit the schema",
		`{}`:                "does not fit the schema",
		"```\n{\"count\":1}\n```\nor\n```\n{\"count\":3}\n```": "not JSON",
	} {
		agent := agenttest.NewAgent(agenttest.Say(reply))
		got, result, err := ar.RunAs[answer](t.Context(), "count", ar.Options{Provider: agent})
		if problem != "" {
			wantKind(t, err, ar.ErrInvalidOutput, problem)
		} else if err != nil || got.Count != 3 {
			t.Errorf("%q: got %+v, %v", reply, got, err)
		}
		if result.Output != reply || !strings.Contains(agent.Prompts()[0], `"count":{"type":"integer"}`) {
			t.Errorf("output %q after the prompt %q", result.Output, agent.Prompts())
		}
	}
}

func TestAnotherTurnsEndIsOnlyACancel(t *testing.T) {
	stalling := func(ctx context.Context, started func()) error {
		events, err := ar.Stream(ctx, "go", ar.Options{Provider: agenttest.NewAgent(agenttest.Stall())})
		if err != nil {
			return err
		}
		started()
		all := agenttest.Collect(t, events)
		if last := all[len(all)-1]; last.Error != nil {
			return last.Error
		}
		return nil
	}

	// As in an errgroup whose other member failed.
	ctx, cancel := context.WithCancelCause(t.Context())
	wantKind(t, stalling(ctx, func() { cancel(ar.Errorf(ar.ErrAuth, "bad key")) }), ar.ErrCanceled, "bad key")

	// A handler that has another agent review the request.
	var r *ar.Runner
	reviewed := make(chan error)
	r = newRunner(t, ar.Options{
		Provider: agenttest.NewAgent(agenttest.Shell("make")),
		OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
			reviewed <- stalling(ctx, func() { _ = r.Interrupt(t.Context()) })
			return ar.Decision{}, nil
		},
	})
	stream(t, t.Context(), r)
	wantKind(t, <-reviewed, ar.ErrCanceled, "canceled")
}

func TestCommandIsNotHeldToTheSchema(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say("Compacted."))
	result, err := ar.Run(t.Context(), "/compact", ar.Options{Provider: agent, OutputSchema: json.RawMessage(`{"type":"object"}`)}, ar.AsCommand())
	if err != nil || result.Structured != nil || agent.Prompts()[0] != "/compact" {
		t.Errorf("got %+v, %v after %q", result, err, agent.Prompts())
	}
}

// executable is a provider whose Launch first calls a function.
type executable struct {
	agentFunc
	before func()
}

func (p executable) Launch(*ar.Host) (ar.Launch, error) {
	p.before()
	return ar.Launch{Command: os.Args[0]}, nil
}

func TestFolderThatHasGoneIsNotAMissingAgent(t *testing.T) {
	dir := t.TempDir()
	_, err := ar.Run(t.Context(), "go", ar.Options{Dir: dir, Provider: executable{before: func() { os.Remove(dir) }}})
	wantKind(t, err, ar.ErrInvalidOptions, "folder")
}
