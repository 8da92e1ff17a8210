package realcli

import (
	"fmt"
	"os"
	"slices"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// claudeOwnTurns holds what Options.OnBackground has been given.
type claudeOwnTurns chan ar.CodingAgentEvent

func claudeOwnTurnScenario() scenario {
	own := make(claudeOwnTurns, 1024)
	setup := func(f *fixture) {
		f.opts.Access, f.opts.OnBackground = ar.AccessFull, func(e ar.CodingAgentEvent) { own <- e }
	}
	return scenario{name: "own-turns", setup: setup, checks: []check{
		{name: "done", shows: "OwnTurns", run: own.checkDone},
		{name: "subagent", run: own.checkSubagent},
		{name: "error", run: own.checkError},
		{name: "interrupt", run: own.checkInterrupt},
		{name: "joined", run: own.checkJoined},
	}}
}

// provoke runs a turn that leaves a command behind, and then ends that. The model
// follows steps in the turn that Claude Code starts.
func (claudeOwnTurns) provoke(f *fixture, steps ...at.Step) {
	f.Helper()
	gate := f.outside(fmt.Sprint("gate-", f.tags))
	first := []at.Step{claudeInBackground("until [ -e " + gate + " ]; do sleep 0.05; done"), at.Say("Started."), at.EndTurn()}
	f.play(prompt{}, slices.Concat(first, steps)...).completed("Started.")
	f.write(gate, "")
}

// next returns the turn that Claude Code has started, once it has ended.
func (own claudeOwnTurns) next(f *fixture) *turn {
	f.Helper()
	t := &turn{f: f}
	for t.end.Type != ar.EventDone && t.end.Type != ar.EventError {
		select {
		case t.end = <-own:
			t.events, f.seen = append(t.events, t.end), append(f.seen, t.end)
		case <-time.After(patience / 6):
			f.Fatal("Claude Code's own turn did not end")
		}
	}
	if err := at.CheckEvents(t.events); err != nil {
		f.Errorf("the turn breaks the event rules:\n%v", err)
	}
	return t
}

func (t *turn) wantClaudeCalls(n int64) {
	t.f.Helper()
	if u := t.usage(); u.InputTokens != n*at.InputTokens || u.OutputTokens != n*at.OutputTokens || u.CostUSD == 0 {
		t.f.Errorf("the usage is %+v, want that of %d model calls, with their cost", u, n)
	}
}

func (own claudeOwnTurns) checkDone(f *fixture) {
	own.provoke(f, at.Shell("echo x > followed.txt"), at.Say("It has ended."))
	for len(own) == 0 && f.ctx.Err() == nil {
		if state := f.runner().Status().State; state != ar.StateBackground && len(own) == 0 {
			f.Fatalf("between the command and the turn that follows, the state is %s", state)
		}
		time.Sleep(time.Millisecond)
	}
	own.next(f).completed("It has ended.").wantClaudeCalls(2)
	f.wantFile(f.inside("followed.txt"), "x\n")
	f.wantState(ar.StateIdle)
	f.wantNextTurn().wantUsage()
}

func (own claudeOwnTurns) checkSubagent(f *fixture) {
	errand := claudeDetach(f, at.Shell("sleep 0.3"), at.Say("Errand run."))
	own.provoke(f, errand, at.Say("Waiting."), at.EndTurn(), at.Say("It is back."))
	t := own.next(f).completed("It is back.")
	t.wantClaudeCalls(5)
	if _, end := t.tool(ar.ToolTask); end.Output != "Errand run." {
		f.Errorf("the subagent's call ends with %q", end.Output)
	}
}

func (own claudeOwnTurns) checkError(f *fixture) {
	own.provoke(f, at.Fail(400, "no such tide"))
	f.wantIn("the error", own.next(f).failed(ar.ErrProvider).end.Error.Message, "no such tide")
	f.wantNextTurn()
}

func (own claudeOwnTurns) checkInterrupt(f *fixture) {
	own.provoke(f, at.Shell("sleep 605"), at.Say("Too late."))
	if !eventually(patience/6, func() bool { return f.running("sleep 605") }) {
		f.Fatal("the command did not start")
	}
	f.interrupt()
	own.next(f).stopped(ar.StopInterrupted).wantClaudeCalls(1)
	if !eventually(10*time.Second, func() bool { return !f.running("sleep 605") }) {
		f.Error("the command outlived the interrupt")
	}
	f.wantNextTurn().wantUsage()
}

// checkJoined prompts while a command of the turn runs. Claude Code then ends both
// turns with one result.
func (own claudeOwnTurns) checkJoined(f *fixture) {
	gate := f.write(f.outside("join.sh"), `touch "$0.reached"; until [ -e "$0.open" ]; do sleep 0.05; done`)
	own.provoke(f, at.Shell("sh "+gate))
	if !eventually(patience/6, func() bool { return f.read(gate+".reached") != absent }) {
		f.Fatal("the command did not start")
	}
	f.model.Queue(at.Say("Mine.")) // the prompt may come inside the tool's result, where no tag is looked for
	defer f.model.Clear()
	open := func() { time.AfterFunc(200*time.Millisecond, func() { _ = os.WriteFile(gate+".open", nil, 0o644) }) }
	f.play(prompt{sent: open}, at.Say("Mine.")).completed("Mine.").wantUsage()
	if u := own.next(f).stopped(ar.StopCompleted).usage(); u.OutputTokens != at.OutputTokens {
		f.Errorf("the turn that was joined has used %+v, want one call", u)
	}
}
