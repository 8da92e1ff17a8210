package realcli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func controlScenarios() []scenario {
	return []scenario{{name: "control", setup: setUpLongCommand, checks: []check{
		{name: "killed-in-first-turn", run: checkKilledInFirstTurn},
		{name: "cancel-command", run: checkCancelCommand},
		{name: "interrupt-command", run: checkInterruptCommand},
		{name: "interrupt-usage", shows: "Usage", run: checkInterruptUsage},
		{name: "interrupt-text", run: checkInterruptText},
		{name: "interrupt-at-once", run: checkInterruptAtOnce},
		{name: "steer-command", shows: "Steer", run: checkSteerCommand, refused: func(f *fixture) error { return f.runner().Steer(f.ctx, "left") }},
		{name: "steer-text", shows: "Steer", run: checkSteerText},
		{name: "steer-interrupted", shows: "Steer", run: checkSteerInterrupted},
		{name: "steer-killed", shows: "Steer", run: checkSteerKilled},
		{name: "agent-killed", run: checkAgentKilled},
		{name: "close", run: checkClose},
	}}}
}

// inCommand runs a turn that stays in a command, and calls do while it does.
func (f *fixture) inCommand(ctx context.Context, do func()) *turn {
	f.Helper()
	t := f.play(prompt{ctx: ctx, during: once(ar.EventToolStart, func() {
		f.awaitLongCommand()
		do()
	})}, f.longCommand(), at.Say("Too late."))
	if _, end := t.tool(ar.ToolExecute); !end.IsError {
		f.Error("the command that was cut off is not an error")
	}
	t.wantText("")
	f.wantLongCommandGone()
	return t
}

func (f *fixture) interrupt() { f.must(f.runner().Interrupt(f.ctx)) }

// wantNextTurn checks that nothing of the last turn reaches the next.
func (f *fixture) wantNextTurn() *turn {
	f.Helper()
	t := f.turn()
	t.wantText("All done.")
	if len(only(t.events, ar.EventToolStart)) > 0 {
		f.Error("the next turn has a tool call")
	}
	return t
}

func checkCancelCommand(f *fixture) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	f.inCommand(ctx, cancel).failed(ar.ErrCanceled)
	f.wantNextTurn()
}

func checkInterruptCommand(f *fixture) {
	f.runner()
	pid := f.agentPID()
	f.inCommand(f.ctx, f.interrupt).stopped(ar.StopInterrupted)
	if f.wantNextTurn(); f.agentPID() != pid {
		f.Error("the interrupt cost the agent its process")
	}
}

func checkInterruptUsage(f *fixture) {
	f.inCommand(f.ctx, f.interrupt).stopped(ar.StopInterrupted).wantUsage()
	f.wantNextTurn().wantUsage()
}

func checkInterruptText(f *fixture) {
	f.play(prompt{during: once(ar.EventTextDelta, f.interrupt)}, at.Say("Once "), at.Stall()).stopped(ar.StopInterrupted).wantText("Once ")
	f.wantNextTurn()
}

func checkInterruptAtOnce(f *fixture) {
	f.turn()
	pid := f.agentPID()
	for _, delay := range []time.Duration{0, time.Millisecond, 5 * time.Millisecond, 20 * time.Millisecond} {
		// An agent that lost the interrupt would stall until it was replaced.
		f.play(prompt{sent: func() { time.Sleep(delay); f.interrupt() }}, at.Stall()).stopped(ar.StopInterrupted)
		f.wantNextTurn()
	}
	if f.agentPID() != pid {
		f.Error("an interrupt cost the agent its process")
	}
}

// heard adds the tool results to what the model was told. Some agents put a
// steer there.
func (t *turn) heard() string { return t.told() + t.results() }

func checkSteerCommand(f *fixture) {
	script := f.write(f.outside("gate.sh"), `until [ -e "$0.open" ]; do sleep 0.1; done; sleep 0.5; echo through`)
	t := f.play(prompt{during: once(ar.EventToolStart, func() {
		f.must(f.runner().Steer(f.ctx, "/greet is no command: turn to port"))
		f.write(script+".open", "")
	})}, at.Shell("sh "+script), at.Say("Aye."), at.Say("Aye.")).completed("Aye.")
	f.wantIn("what the model heard", t.heard(), "/greet is no command: turn to port")
	if _, end := t.tool(ar.ToolExecute); end.IsError || len(t.end.Undelivered) > 0 {
		f.Error("the steer stopped the command or was not delivered")
	}
	if err := f.runner().Steer(f.ctx, "too late"); !errors.Is(err, ar.ErrNotDelivered) {
		f.Errorf("a steer between turns gave %v", err)
	}
	f.wantNextTurn()
}

// checkSteerText steers when no tool call is left for the text to wait for.
func checkSteerText(f *fixture) {
	steered := make(chan struct{})
	t := f.play(prompt{during: once(ar.EventTextDelta, func() {
		f.must(f.runner().Steer(f.ctx, "turn to starboard"))
		close(steered)
	})}, at.Say("Dead "), at.Wait(steered), at.Say("ahead."), at.Say("Starboard it is.")).completed("Starboard it is.")
	if n := strings.Count(t.heard(), "turn to starboard"); n != 1 {
		f.Errorf("the model got the steer %d times", n)
	}
	f.wantNextTurn()
}

func checkSteerInterrupted(f *fixture) {
	t := f.inCommand(f.ctx, func() {
		f.must(f.runner().Steer(f.ctx, "drop anchor"))
		f.interrupt()
	}).stopped(ar.StopInterrupted)
	t.wantSteerAccountedFor("drop anchor")
}

// checkSteerKilled kills the agent at the moment when it takes a steer in.
func checkSteerKilled(f *fixture) {
	f.turn()
	pid := f.agentPID()
	script := f.write(f.outside("hatch.sh"), `until [ -e "$0.open" ]; do sleep 0.1; done; sleep 0.5`)
	steer := once(ar.EventToolStart, func() {
		f.must(f.runner().Steer(f.ctx, "reef the sails"))
		f.write(script+".open", "")
	})
	kill := once(ar.EventToolEnd, func() { f.kill(pid) })
	f.play(prompt{during: func(e ar.CodingAgentEvent) { steer(e); kill(e) }}, at.Shell("sh "+script), at.Stall(), at.Stall()).
		failed(ar.ErrCrashed).wantSteerAccountedFor("reef the sails")
}

// wantSteerAccountedFor checks that a steer of a turn that was cut off is either
// with the model in the next turn or reported, and not both.
func (t *turn) wantSteerAccountedFor(steer string) {
	t.f.Helper()
	reported := slices.Contains(t.end.Undelivered, steer)
	if reached := strings.Contains(t.f.wantNextTurn().heard(), steer); reached == reported {
		t.f.Errorf("the steer reached the model: %v; it was reported as undelivered: %v", reached, reported)
	}
}
