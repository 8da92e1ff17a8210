package realcli

import (
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func busyScenario() scenario {
	return scenario{name: "busy", checks: []check{
		{name: "same-process", shows: "Resume", run: checkBusyInProcess},
		{name: "other-process", shows: "Resume", run: checkBusyAcrossProcesses},
	}}
}

// second returns the options of another runner on the scenario's conversation.
func (f *fixture) second() ar.Options {
	opts := f.opts
	opts.OnRaw = nil // the two protocols would mix
	return opts
}

func (f *fixture) wantBusy() {
	f.Helper()
	before := len(f.model.Requests())
	_, err := ar.Run(f.ctx, f.script(at.Say("From a second writer.")), f.second())
	if f.wantKind(err, ar.ErrSessionBusy); len(f.model.Requests()) > before {
		f.Error("the second runner reached the model")
	}
}

// checkBusyInProcess has a holder that began the conversation, and is between turns.
func checkBusyInProcess(f *fixture) {
	defer f.close()
	f.opts.SessionID = f.play(prompt{text: "Log the voyage"}, at.Say("Logged.")).completed("Logged.").end.SessionID
	f.wantBusy()
	f.wantNextTurn()
}

// checkBusyAcrossProcesses has a holder that resumed it, and is in a turn.
func checkBusyAcrossProcesses(f *fixture) {
	f.stored()
	before := len(f.model.Requests())
	job := f.job(at.Stall())
	job.SessionID = f.opts.SessionID
	kill := f.startHost(job)
	defer kill()
	if !eventually(patience/2, func() bool { return len(f.model.Requests()) > before }) {
		f.Fatal("the holder did not call the model")
	}

	f.wantBusy()
	if f.can.History {
		events, err := ar.History(f.ctx, f.second())
		f.must(err)
		f.wantIn("the history", text(events, ar.EventTextDelta), "Logged.")
	}
	if f.can.Fork {
		opts := f.second()
		opts.Fork = true
		result, err := ar.Run(f.ctx, f.script(at.Say("Forked.")), opts)
		f.must(err)
		if result.Output != "Forked." || result.SessionID == opts.SessionID {
			f.Errorf("the fork gave %q in the session %s", result.Output, result.SessionID)
		}
	}

	kill()
	eventually(20*time.Second, func() bool { return f.processes() == nil })
	f.wantIn("the prompts after the holder's death", f.turn().told(), "Log the voyage")
}
