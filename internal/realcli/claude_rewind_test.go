package realcli

import (
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func claudeRewindScenario() scenario {
	setup := func(f *fixture) {
		f.opts.Access = ar.AccessFull
		f.configure(f.home.Dir, f.agent.command)
	}
	return scenario{name: "rewinds", setup: setup, checks: []check{
		{name: "nothing", run: func(f *fixture) { f.wantKind(f.runner().Rewind(f.ctx, 1), ar.ErrInvalidOptions); f.exchange("puffins") }},
		{name: "steered", run: claudeRewindsOver(1, claudeSteeredTurn)},
		{name: "interrupted", run: claudeRewindsOver(1, func(f *fixture) {
			f.play(prompt{text: "walruses", during: once(ar.EventTextDelta, f.interrupt)}, at.Say("Half "), at.Stall()).stopped(ar.StopInterrupted)
		})},
		{name: "failed", run: claudeRewindsOver(1, func(f *fixture) {
			f.play(prompt{text: "walruses"}, at.Fail(400, "no")).failed(ar.ErrProvider)
		})},
		{name: "commands", run: claudeRewindsOver(2, func(f *fixture) {
			f.play(prompt{text: "/greet walruses", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Hello.")).completed("Hello.")
			_, err := f.runner().Run(f.ctx, "/cost", ar.AsCommand())
			f.must(err)
		})},
		{name: "new-model", run: claudeRewindsOver(1, func(f *fixture) {
			f.exchange("walruses")
			f.must(f.runner().SetModel(f.ctx, "opus"))
		})},
		{name: "own-turn", run: claudeRewindsOver(1, func(f *fixture) {
			f.play(prompt{text: "walruses"}, claudeInBackground("sleep 0.3"), at.Say("Started."), at.EndTurn(), at.Say("More walruses."))
			f.wantState(ar.StateIdle)
		})},
		{name: "fork", run: claudeRewindsFork},
		{name: "compacted", run: claudeRewindsAfterCompaction},
	}}
}

// claudeRewindsOver checks that n turns about walruses are forgotten.
func claudeRewindsOver(n int, turns func(*fixture)) func(*fixture) {
	return func(f *fixture) {
		turns(f)
		f.must(f.runner().Rewind(f.ctx, n))
		events, err := ar.History(f.ctx, f.inUse())
		f.must(err)
		f.wantNotIn("the history", describe(events), "walruses")
		f.turn().wantMemory("puffins", "walruses")
	}
}

func claudeSteeredTurn(f *fixture) {
	gate := f.write(f.outside("gate.sh"), `until [ -e "$0.open" ]; do sleep 0.05; done; sleep 0.2`)
	f.play(prompt{text: "walruses", during: once(ar.EventToolStart, func() {
		f.must(f.runner().Steer(f.ctx, "more walruses"))
		f.write(gate+".open", "")
	})}, at.Shell("sh "+gate), at.Say("Aye."), at.Say("Aye.")).completed("Aye.")
}

// claudeRewindsFork rewinds a fork that has had no turn, and leaves its source alone.
func claudeRewindsFork(f *fixture) {
	f.exchange("walruses")
	f.exchange("belugas")
	f.reopen()
	source := f.opts
	f.opts.Fork = true
	f.must(f.runner().Rewind(f.ctx, 1))
	f.must(f.runner().Rewind(f.ctx, 1))
	f.kill(f.agentPID())
	f.wantState(ar.StateAsleep)
	f.turn().wantMemory("puffins", "walruses")
	f.opts.Fork = false
	f.reopen()
	f.turn().wantMemory("puffins", "walruses")
	events, err := ar.History(f.ctx, source)
	if f.must(err); !strings.Contains(describe(events), "Many walruses") {
		f.Error("the source of the fork has lost its last turn")
	}
}

func claudeRewindsAfterCompaction(f *fixture) {
	f.play(prompt{text: "/compact", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("A summary.")).wantCompaction()
	f.exchange("narwhals")
	f.wantKind(f.runner().Rewind(f.ctx, 3), ar.ErrUnsupported)
	f.must(f.runner().Rewind(f.ctx, 1))
	f.reopen()
	body := string(f.turn().request().Body)
	f.wantNotIn("the request", body, "narwhals")
	f.wantIn("the request", body, "continued from a previous conversation")
}
