package agentrunner_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func wantStateAfter(t *testing.T, r *ar.Runner, wait time.Duration, want ar.State) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	wantState(t, r, want)
}

func TestRunnerWakesAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, asked := at.NewAgent(at.Shell("make"), at.Say("One."), at.EndTurn(), at.Shell("make"), at.Say("Two.")), 0
		r := newRunner(t, ar.Options{Provider: agent, SleepAfter: time.Minute, OnPermission: func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			asked++
			time.Sleep(time.Hour)
			return ar.Decision{Allow: true, Remember: true}, nil
		}})
		id := run(t, r, "go").SessionID
		check(t, r.SetModel(t.Context(), "other"))
		check(t, r.SetAccess(t.Context(), ar.AccessEdit))
		wantStateAfter(t, r, 59*time.Second, ar.StateIdle)
		wantStateAfter(t, r, time.Second, ar.StateAsleep)

		result := run(t, r, "again")
		if o := agent.Received()[1].Options; result.SessionID != id || o.SessionID != id || o.Model != "other" || o.Access != ar.AccessEdit || asked != 1 || len(result.Denials) > 0 {
			t.Errorf("it woke with %+v, and the host was asked %d times", o, asked)
		}
	})
}

func TestWorkKeepsARunnerAwake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := at.NewAgent(at.Say("Started."))
		r := newRunner(t, ar.Options{Provider: agent, SleepAfter: time.Minute})
		run(t, r, "go")
		check(t, agent.SetWorking(true))
		wantStateAfter(t, r, 10*time.Minute-time.Second, ar.StateBackground)
		check(t, agent.SetWorking(false))
		wantStateAfter(t, r, 59*time.Second, ar.StateIdle)

		goOn := make(chan struct{})
		check(t, agent.StartTurn(at.Wait(goOn), at.Say("Finished.")))
		wantStateAfter(t, r, 10*time.Minute, ar.StateBackground)
		close(goOn)
		wantStateAfter(t, r, 59*time.Second, ar.StateIdle)
		_, err := r.Commands(t.Context())
		check(t, err)
		wantStateAfter(t, r, 59*time.Second, ar.StateIdle)
		wantStateAfter(t, r, time.Second, ar.StateAsleep)
	})
}

func TestConversationThatMayNotBeStoredStaysAwake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRunner(t, ar.Options{Provider: at.NewAgent(at.Fail(400, "no")), SleepAfter: time.Minute})
		wantStateAfter(t, r, time.Minute, ar.StateAsleep)
		_, err := r.Run(t.Context(), "go")
		wantKind(t, err, ar.ErrProvider, "no")
		wantStateAfter(t, r, time.Hour, ar.StateIdle)
	})
}
