package agentrunner_test

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// forgetful stores its prompts, apart from those that say otherwise.
type forgetful struct {
	agentFunc
	stored []string
}

func (*forgetful) Capabilities() ar.Capabilities { return ar.Capabilities{Rewind: true} }

func (f *forgetful) Launch(*ar.Host) (ar.Launch, error) {
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return f, nil }}, nil
}

func (f *forgetful) Prompt(_ context.Context, t *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
	if p.Text == "once" && slices.Contains(f.stored, p.Text) {
		p.Text = "blocked"
	}
	switch p.Text {
	case "blocked":
		return ar.Outcome{}, ar.Errorf(ar.ErrProvider, "a hook blocked it")
	case "steered":
		f.stored = append(f.stored, p.Text, "a steer")
	case "/compact the logs":
		f.stored = append(f.stored, "/compact")
	case "unlisted":
	default:
		f.stored = append(f.stored, p.Text)
	}
	t.Emit(text("ok"))
	return ar.Outcome{}, nil
}

func (f *forgetful) Prompts(context.Context) (prompts []ar.StoredPrompt, _ error) {
	for i, text := range f.stored {
		prompts = append(prompts, ar.StoredPrompt{ID: strconv.Itoa(i), Text: text})
	}
	return prompts, nil
}

func (f *forgetful) Forget(_ context.Context, id string) error {
	i, err := strconv.Atoi(id)
	f.stored = f.stored[:i]
	return err
}

func TestRewindCountsTheHostsTurns(t *testing.T) {
	long := strings.Repeat("é", 300)
	for _, c := range []struct {
		prompts []string
		rewinds []int
		left    []string // after the one from an earlier runner
		kind    ar.ErrorKind
	}{
		{prompts: []string{"a", "b", "c"}, rewinds: []int{1, 1}, left: []string{"earlier", "a"}},
		{prompts: []string{"again", "again", long}, rewinds: []int{2}, left: []string{"earlier", "again"}},
		{prompts: []string{"a", "/compact the logs"}, rewinds: []int{1}, left: []string{"earlier", "a"}},
		{prompts: []string{"a", "steered"}, rewinds: []int{1}, left: []string{"earlier", "a"}},
		{prompts: []string{"a", "blocked"}, rewinds: []int{1}, left: []string{"earlier", "a"}},
		{prompts: []string{"a", "blocked"}, rewinds: []int{3}},
		{prompts: []string{"once", "once"}, rewinds: []int{1}, left: []string{"earlier", "once"}},
		{prompts: []string{"a"}, rewinds: []int{3}, left: []string{"earlier", "a"}, kind: ar.ErrInvalidOptions},
		{prompts: []string{"a"}, rewinds: []int{0}, left: []string{"earlier", "a"}, kind: ar.ErrInvalidOptions},
		{prompts: []string{"a", "unlisted"}, rewinds: []int{1}, left: []string{"earlier", "a"}, kind: ar.ErrUnsupported},
	} {
		agent := &forgetful{stored: []string{"earlier"}}
		r := newRunner(t, ar.Options{Provider: agent})
		for _, prompt := range c.prompts {
			_, _ = r.Run(t.Context(), prompt)
		}
		for _, n := range c.rewinds {
			if err := r.Rewind(t.Context(), n); c.kind != "" {
				wantKind(t, err, c.kind, "cannot rewind")
			} else {
				check(t, err)
			}
		}
		if !slices.Equal(agent.stored, c.left) {
			t.Errorf("%q less %v leaves %q, want %q", c.prompts, c.rewinds, agent.stored, c.left)
		}
	}
}

func TestRewindCountsATurnThatNeverReachedTheAgent(t *testing.T) {
	opts := ar.Options{Provider: at.NewAgent(at.Say("Yes."))}
	r := newRunner(t, opts)
	run(t, r, "/typo")
	_, err := r.Run(t.Context(), "/typo", ar.AsCommand())
	wantKind(t, err, ar.ErrInvalidOptions, "no command")
	check(t, r.Rewind(t.Context(), 1))

	opts.SessionID = r.SessionID()
	if history, err := ar.History(t.Context(), opts); err != nil || len(history) != 2 {
		t.Errorf("the earlier turn is gone too: %v, %v", history, err)
	}
}

// forking starts each process with the prompts of its source.
type forking struct {
	forgetful
	host *ar.Host
}

func (*forking) Capabilities() ar.Capabilities {
	return ar.Capabilities{Rewind: true, Resume: true, Fork: true}
}

func (f *forking) Launch(h *ar.Host) (ar.Launch, error) {
	f.host, f.stored = h, []string{"a", "b", "c"}
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return f, nil }}, nil
}

func TestRewindOfAForkOutlivesItsProcess(t *testing.T) {
	agent := &forking{}
	r := newRunner(t, ar.Options{Provider: agent, SessionID: "source", Fork: true})
	for range 2 {
		if err := r.Rewind(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		agent.host.Restart()
	}
	if _, err := r.Run(t.Context(), "d"); err != nil || !slices.Equal(agent.stored, []string{"a", "d"}) {
		t.Errorf("the fork has the prompts %q, and the error %v", agent.stored, err)
	}
}
