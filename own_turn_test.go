package agentrunner_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// watched returns a runner, and a function that reads its next turn from OnBackground.
func watched(t *testing.T, opts ar.Options) (*ar.Runner, func() []event) {
	background := make(chan event, 100)
	opts.OnBackground = func(e event) { background <- e }
	return newRunner(t, opts), func() (events []event) {
		t.Helper()
		for e := range background {
			if events = append(events, e); e.Type == ar.EventDone || e.Type == ar.EventError {
				break
			}
		}
		check(t, at.CheckEvents(events))
		return events
	}
}

func wantState(t *testing.T, r *ar.Runner, want ar.State) {
	t.Helper()
	if got := r.Status().State; got != want {
		t.Errorf("the state is %s, want %s", got, want)
	}
}

func TestOwnTurnEndsWithOutputAndUsage(t *testing.T) {
	agent := at.NewAgent(at.Say("Mine."))
	r, nextTurn := watched(t, ar.Options{Provider: agent})
	goOn := make(chan struct{})
	check(t, agent.StartTurn(at.Wait(goOn), at.Say("The build passed.")))
	wantState(t, r, ar.StateBackground)
	wantKind(t, r.Rewind(t.Context(), 1), ar.ErrSessionBusy, "turn of its own")
	if got := run(t, r, "And you?").Output; got != "Mine." {
		t.Errorf("the host's turn gave %q", got)
	}
	close(goOn)
	events := nextTurn()
	if events[0].Code != ar.NoticeOwnTurn {
		t.Errorf("it began with %+v", events[0])
	}
	if end := events[len(events)-1]; end.Output != "The build passed." || end.Usage.OutputTokens != 3 || end.SessionID != r.SessionID() {
		t.Errorf("it ended with %+v", end)
	}
	wantState(t, r, ar.StateIdle)
}

func TestOwnTurnIsStopped(t *testing.T) {
	for name, c := range map[string]struct {
		stop func(*ar.Runner) error
		want string
	}{
		"Interrupt":    {func(r *ar.Runner) error { return r.Interrupt(context.Background()) }, "interrupted"},
		"Close":        {(*ar.Runner).Close, "canceled: the runner was closed"},
		"idle timeout": {func(*ar.Runner) error { return nil }, "timeout: scripted did nothing for 30m0s, which is the idle timeout"},
	} {
		synctest.Test(t, func(t *testing.T) {
			agent := at.NewAgent()
			r, nextTurn := watched(t, ar.Options{Provider: agent})
			check(t, agent.StartTurn(at.Say("Half "), at.Stall()))
			synctest.Wait()
			check(t, c.stop(r))
			events := nextTurn()
			end := events[len(events)-1]
			got := string(end.StopReason)
			if end.Error != nil {
				got = end.Error.Error()
			}
			if got != c.want || end.Output != "Half " {
				t.Errorf("%s: it ended as %q with %q", name, got, end.Output)
			}
		})
	}
}

// hosted is a provider that hands its Host to the test.
type hosted struct {
	agentFunc
	hosts chan *ar.Host
}

func (p hosted) Launch(h *ar.Host) (ar.Launch, error) {
	p.hosts <- h
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return p, nil }}, nil
}

func TestOwnTurnThatIgnoresAnInterruptCostsItsProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := hosted{hosts: make(chan *ar.Host, 1)}
		r, nextTurn := watched(t, ar.Options{Provider: provider})
		turn, _ := (<-provider.hosts).BeginTurn()
		turn.Emit(event{Type: ar.EventToolStart, ID: "1"})
		began := time.Now()
		check(t, r.Interrupt(t.Context()))
		if got := outline(nextTurn()); !strings.HasSuffix(got, " tool_start tool_end(The turn ended before this tool did.)! done(interrupted)") || time.Since(began) != 5*time.Second {
			t.Errorf("after %v: %s", time.Since(began), got)
		}
		wantState(t, r, ar.StateAsleep)
	})
}

func TestOwnTurnIsInterruptedWhileItsHandlerIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, catchUp := hosted{hosts: make(chan *ar.Host, 1)}, make(chan struct{})
		defer close(catchUp)
		r := newRunner(t, ar.Options{Provider: provider, OnBackground: func(event) { <-catchUp }})
		turn, end := (<-provider.hosts).BeginTurn()
		go func() {
			for words := text(strings.Repeat("a", 1<<20)); !turn.Stopped(); {
				turn.Emit(words)
			}
			end(ar.Outcome{}, nil)
		}()
		synctest.Wait()
		check(t, r.Interrupt(t.Context()))
		wantState(t, r, ar.StateIdle) // so it has kept its process
	})
}

func TestStatus(t *testing.T) {
	goOn := make(chan struct{})
	agent := at.NewAgent(at.Wait(goOn), at.Say("Done."))
	r := newRunner(t, ar.Options{Provider: agent})
	want := func(state ar.State, resumable bool) {
		t.Helper()
		if got := r.Status(); got != (ar.Status{State: state, Resumable: resumable}) {
			t.Errorf("got %+v, want %s, resumable %v", got, state, resumable)
		}
	}
	want(ar.StateIdle, false)
	events := stream(t, t.Context(), r)
	check(t, agent.SetWorking(true))
	want(ar.StateRunning, false)
	close(goOn)
	at.Collect(t, events)
	want(ar.StateBackground, true)
	agent.Queue(at.Disconnect())
	at.Collect(t, stream(t, t.Context(), r))
	want(ar.StateAsleep, true)
	_, err := r.Commands(t.Context())
	check(t, err)
	want(ar.StateIdle, true) // the work ended with the process
	check(t, r.Close())
	want(ar.StateClosed, true)
}
