package agentrunner_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// levelled is a provider whose own settings depend on the level.
type levelled struct {
	agentFunc
	binds   bool
	refuses ar.Access

	mu     sync.Mutex
	levels []ar.Access // at each launch, and each change
}

func (l *levelled) Launch(h *ar.Host) (ar.Launch, error) {
	l.note(h.Options.Access)
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return l, nil }}, nil
}

func (l *levelled) note(level ar.Access) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.levels = append(l.levels, level)
}

func (l *levelled) SetAccess(_ context.Context, level ar.Access) (bool, error) {
	if level == l.refuses {
		return false, ar.Errorf(ar.ErrUnsupported, "it cannot hold that")
	}
	l.note(level)
	return l.binds, nil
}

func (l *levelled) want(t *testing.T, levels ...ar.Access) {
	t.Helper()
	if !slices.Equal(l.levels, levels) {
		t.Errorf("the agent was at %v, want %v", l.levels, levels)
	}
}

// tryCommand answers with the decision about a command, after it has paused at its first word.
func tryCommand(goOn <-chan struct{}) agentFunc {
	return func(ctx context.Context, t *ar.Turn, _ ar.Prompt) (ar.Outcome, error) {
		t.Emit(text("then "))
		select {
		case <-goOn:
		case <-t.Interrupted():
			return ar.Outcome{}, nil
		}
		if t.Permit(ctx, ar.PermissionRequest{Kind: ar.ToolExecute, Command: "make"}).Allow {
			t.Emit(text("ran"))
		} else {
			t.Emit(text("denied"))
		}
		return ar.Outcome{}, nil
	}
}

func closedChannel() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, r *ar.Runner, prompt string, with ...ar.PromptOption) ar.Result {
	t.Helper()
	result, err := r.Run(t.Context(), prompt, with...)
	check(t, err)
	return result
}

func TestSetAccessInMidTurn(t *testing.T) {
	for _, c := range []struct {
		name     string
		from, to ar.Access
		binds    bool
		want     string
	}{
		{"lowered", ar.AccessFull, ar.AccessReadOnly, true, "done(denied completed)"},
		{"lowered on an agent that cannot follow", ar.AccessFull, ar.AccessEdit, false, "done(then interrupted)"},
		{"raised on such an agent", ar.AccessReadOnly, ar.AccessFull, false, "done(then ran completed)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			goOn := make(chan struct{})
			agent := &levelled{agentFunc: tryCommand(goOn), binds: c.binds}
			r := newRunner(t, ar.Options{Provider: agent, Access: c.from})
			var last event
			for last = range stream(t, t.Context(), r) {
				if last.Text == "then " {
					check(t, r.SetAccess(t.Context(), c.to))
					if !strings.Contains(c.want, "interrupted") {
						close(goOn)
					}
				}
			}
			if got := outline([]event{last}); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			agent.want(t, c.from, c.to)
		})
	}
}

func TestLevelLoweredWhileTheHostDecidesOverrulesItsYes(t *testing.T) {
	var r *ar.Runner
	r = newRunner(t, ar.Options{Provider: tryCommand(closedChannel()), OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
		return ar.Decision{Allow: true, Remember: true}, r.SetAccess(ctx, ar.AccessReadOnly)
	}})
	if result := run(t, r, "go"); result.Output != "denied" || result.Denials[0].Text != "access is read-only" {
		t.Errorf("got %+v", result)
	}
}

func TestRefusedLevelLeavesTheEarlierOne(t *testing.T) {
	agent := &levelled{agentFunc: tryCommand(closedChannel()), refuses: ar.AccessReadOnly}
	r := newRunner(t, ar.Options{Provider: agent, Access: ar.AccessFull})
	wantKind(t, r.SetAccess(t.Context(), "root"), ar.ErrInvalidOptions, `"root"`)
	wantKind(t, r.SetAccess(t.Context(), ar.AccessReadOnly), ar.ErrUnsupported, "cannot hold")
	_, err := r.Run(t.Context(), "go", ar.AsPlan())
	wantKind(t, err, ar.ErrUnsupported, "cannot hold")
	if got := run(t, r, "go").Output; got != "then ran" {
		t.Errorf("the command was %s", got)
	}
	agent.want(t, ar.AccessFull)
}

func TestLowerLevelHoldsThoughItsContextHasEnded(t *testing.T) {
	agent := &levelled{agentFunc: tryCommand(closedChannel())}
	r := newRunner(t, ar.Options{Provider: agent, Access: ar.AccessFull})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantKind(t, r.SetAccess(ctx, ar.AccessReadOnly), ar.ErrCanceled, "")
	if got := run(t, r, "go").Output; got != "denied" {
		t.Errorf("the command %s", got)
	}
	agent.want(t, ar.AccessFull, ar.AccessReadOnly)
}

func TestLevelOutlastsACrash(t *testing.T) {
	agent := at.NewAgent(at.Disconnect(), at.Say("Back."))
	r := newRunner(t, ar.Options{Provider: agent, Access: ar.AccessFull})
	_, err := r.Run(t.Context(), "go")
	wantKind(t, err, ar.ErrCrashed, "")
	check(t, r.SetAccess(t.Context(), ar.AccessEdit))
	if state := r.Status().State; state != ar.StateAsleep {
		t.Errorf("SetAccess left the runner %s", state)
	}
	run(t, r, "go")
	if got := agent.Received()[1].Options.Access; got != ar.AccessEdit {
		t.Errorf("the agent started again at %s", got)
	}
}

func TestPlanIsReadOnlyForOneTurn(t *testing.T) {
	var prompts []string
	agent := &levelled{agentFunc: func(ctx context.Context, turn *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
		prompts = append(prompts, p.Text)
		return tryCommand(closedChannel())(ctx, turn, p)
	}}
	r := newRunner(t, ar.Options{Provider: agent, Access: ar.AccessFull})
	if plan, work := run(t, r, "How?", ar.AsPlan()), run(t, r, "Now."); plan.Output != "denied" || work.Output != "then ran" {
		t.Errorf("the command was %s in the plan, and then %s", plan.Output, work.Output)
	}
	agent.want(t, ar.AccessFull, ar.AccessReadOnly, ar.AccessFull)
	if !strings.HasPrefix(prompts[0], "How?\n\nFor this turn only, you are planning") || prompts[1] != "Now." {
		t.Errorf("the prompts are %q", prompts)
	}
	_, err := r.Run(t.Context(), "/init", ar.AsPlan(), ar.AsCommand())
	wantKind(t, err, ar.ErrInvalidOptions, "cannot run as a plan")

	agent.levels = nil
	_, err = ar.Run(t.Context(), "How?", ar.Options{Provider: agent, Access: ar.AccessFull}, ar.AsPlan())
	check(t, err)
	agent.want(t, ar.AccessReadOnly)
}

func TestAgentCannotStartOnAPlanByItself(t *testing.T) {
	agent := at.NewAgent(at.Say("First, make."), at.EndTurn(), at.Shell("make"), at.Say("Made."))
	r, nextTurn := watched(t, ar.Options{Provider: agent, Access: ar.AccessFull})
	isDenial := func(e event) bool { return e.Allowed != nil && !*e.Allowed }
	ownCommandIsDenied := func() bool {
		check(t, agent.StartTurn(at.Shell("make"), at.Say("I went ahead.")))
		return slices.ContainsFunc(nextTurn(), isDenial)
	}
	run(t, r, "How?", ar.AsPlan())
	if !ownCommandIsDenied() {
		t.Error("the agent ran a command between the plan and the next prompt")
	}
	if result := run(t, r, "Go ahead."); len(result.Denials) > 0 || ownCommandIsDenied() {
		t.Error("the runner is still read-only after the next prompt")
	}
}

func TestProcessAfterAPlanStartsAtTheRunnersLevel(t *testing.T) {
	agent := at.NewAgent(at.Disconnect(), at.Say("Back."))
	r := newRunner(t, ar.Options{Provider: agent, Access: ar.AccessFull})
	_, err := r.Run(t.Context(), "How?", ar.AsPlan())
	wantKind(t, err, ar.ErrCrashed, "")
	run(t, r, "go")
	if got := agent.Received()[1].Options.Access; got != ar.AccessFull {
		t.Errorf("the agent started again at %s", got)
	}
}
