package agentrunner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"go.uber.org/goleak"

	ar "github.com/agentrunner/agentrunner"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type event = ar.CodingAgentEvent

// agentFunc is a provider whose every turn is one function.
type agentFunc func(ctx context.Context, t *ar.Turn, p ar.Prompt) (ar.Outcome, error)

func (agentFunc) Info() ar.ProviderInfo {
	return ar.ProviderInfo{ID: "test", Login: "test login"}
}

func (agentFunc) Capabilities() ar.Capabilities {
	return ar.Capabilities{Approvals: true, Resume: true, Steer: true, MCPStdio: true, TokenBudget: true, RetryTimeout: true}
}

func (f agentFunc) Launch(*ar.Host) (ar.Launch, error) {
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return f, nil }}, nil
}

func (agentFunc) Open(context.Context) (ar.Session, error) { return ar.Session{ID: "s1"}, nil }

func (f agentFunc) Prompt(ctx context.Context, t *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
	return f(ctx, t, p)
}

func (agentFunc) Close() error { return nil }

// acting returns a provider that calls act and completes the turn.
func acting(act func(t *ar.Turn, prompt string)) ar.Provider {
	return agentFunc(func(_ context.Context, t *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
		act(t, p.Text)
		return ar.Outcome{}, nil
	})
}

func emitting(events ...event) ar.Provider {
	return acting(func(t *ar.Turn, _ string) {
		for _, e := range events {
			t.Emit(e)
		}
	})
}

func text(s string) event { return event{Type: ar.EventTextDelta, Text: s} }

func newRunner(t *testing.T, opts ar.Options) *ar.Runner {
	t.Helper()
	r, err := ar.NewRunner(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func stream(t *testing.T, ctx context.Context, r *ar.Runner) <-chan event {
	t.Helper()
	events, err := r.Stream(ctx, "go")
	if err != nil {
		t.Fatal(err)
	}
	return events
}

// outline shows each event as its type and its words.
func outline(events []event) string {
	var parts []string
	for _, e := range events {
		part := string(e.Type)
		if words := e.Text + e.Output + string(e.StopReason); words != "" {
			part += fmt.Sprintf("(%s)", strings.Join(strings.Fields(e.Text+" "+e.Output+" "+string(e.StopReason)), " "))
		}
		if e.IsError || e.Replace {
			part += "!"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func wantKind(t *testing.T, err error, kind ar.ErrorKind, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %s with %q", err, kind, words)
	}
}
