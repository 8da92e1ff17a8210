package realcli

import (
	"os"
	"slices"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func asCommand(text string) prompt {
	return prompt{text: text, with: []ar.PromptOption{ar.AsCommand()}}
}

func checkPiListedCommands(f *fixture) {
	commands, err := f.runner().Commands(f.ctx)
	f.must(err)
	hints := map[string]string{}
	for _, c := range commands {
		hints["/"+c.Name] = c.Hint
	}
	_, hasExtension := hints["/quiet"]
	_, hasSkill := hints["/skill:knots"]
	if hints["/greet"] != "<whom>" || hints["/compact"] == "" || !hasExtension || !hasSkill {
		f.Errorf("the commands and their hints are %q", hints)
	}
	f.play(asCommand("/agentrunner delete")).failed(ar.ErrInvalidOptions)
}

// eventWait bounds the wait for an event that no turn of the host's carries.
const eventWait = 20 * time.Second

// An ownTurnFeed is what Options.OnBackground has got.
type ownTurnFeed chan ar.CodingAgentEvent

// feedOwnTurns must come before the runner starts.
func (f *fixture) feedOwnTurns() ownTurnFeed {
	feed := make(ownTurnFeed, 256)
	f.opts.OnBackground = func(e ar.CodingAgentEvent) { feed <- e }
	return feed
}

// until returns the events up to the first of a type, as a turn.
func (feed ownTurnFeed) until(f *fixture, typ ar.EventType) *turn {
	f.Helper()
	t := &turn{f: f}
	for t.end.Type != typ {
		select {
		case t.end = <-feed:
			t.events, f.seen = append(t.events, t.end), append(f.seen, t.end)
		case <-time.After(eventWait):
			f.Fatalf("no %s event came in the background", typ)
		}
		if t.end.Type == ar.EventError {
			f.Fatal("the agent's own turn failed:", t.end.Error)
		}
	}
	return t
}

// checkOwnTurns takes a function that has the agent start a turn with some steps.
// The host must be asked about commands.
func checkOwnTurns(f *fixture, feed ownTurnFeed, begin func(...at.Step)) {
	begin(at.Say("Once "), at.Stall())
	feed.until(f, ar.EventTextDelta)
	f.wantState(ar.StateBackground)
	f.interrupt()
	feed.until(f, ar.EventDone).stopped(ar.StopInterrupted).wantText("")
	f.wantState(ar.StateIdle)

	f.answer(true)
	released := make(chan struct{})
	begin(at.Shell("touch unbidden.txt"), at.Say("By "), at.Wait(released), at.Say("myself."))
	feed.until(f, ar.EventTextDelta)
	f.play(prompt{sent: func() { close(released) }}, at.Say("Next.")).completed("Next.").wantText("Next.")
	own := feed.until(f, ar.EventDone).completed("By myself.")
	if u := own.usage(); u.OutputTokens != 2*at.OutputTokens || len(f.answer(false)) != 1 {
		f.Errorf("the usage is %+v, want two calls' worth and one request to the host", u)
	}
	f.wantFile(f.inside("unbidden.txt"), "")
}

// piWakesUp has the user's extension send a prompt once the host's turn is over.
func (f *fixture) piWakesUp(steps ...at.Step) {
	alarm := f.outside(f.script())
	f.play(asCommand("/watch " + alarm)).stopped(ar.StopEmpty)
	f.must(os.Rename(f.write(alarm+".new", "Wake up for "+f.script(steps...)), alarm))
}

// checkPiRewindAsSent goes back over a template and a steer, and keeps a later change of model.
func checkPiRewindAsSent(f *fixture) {
	f.exchange("puffins")
	f.model.On("GREETING", at.Say("Greeted walruses."))
	f.play(asCommand("/greet")).completed("Greeted walruses.")
	f.must(f.runner().Rewind(f.ctx, 1))

	steps, steered := []at.Step{at.Say("Many narwhals")}, make(chan struct{})
	counting := prompt{text: "Count the narwhals"}
	if f.can.Steer {
		steps = slices.Concat(steps, []at.Step{at.Wait(steered), at.Say("."), at.Say("And belugas.")})
		counting.during = once(ar.EventTextDelta, func() {
			f.must(f.runner().Steer(f.ctx, "Count the belugas too"))
			// A steer that came too late would be sent, and stored, as a prompt.
			isQueued := func(m ar.RawMessage) bool { return strings.Contains(string(m.Line), `"steering":["Count`) }
			eventually(eventWait, func() bool { return slices.ContainsFunc(f.lines(), isQueued) })
			close(steered)
		})
	}
	f.play(counting, steps...).stopped(ar.StopCompleted)
	f.must(f.runner().SetModel(f.ctx, "scripted/two"))
	f.reopen()
	f.must(f.runner().Rewind(f.ctx, 1))
	f.reopen()
	t := f.turn()
	t.wantMemory("puffins", "walruses", "GREETING", "narwhals", "belugas")
	f.wantIn("the model", t.request().Model, "two")
}

// checkPiRewindCompacted goes back to before the summary that checkPiCompact has made.
func checkPiRewindCompacted(f *fixture) {
	f.reopen()
	f.must(f.runner().Rewind(f.ctx, 2))
	told := f.turn().told()
	if !strings.Contains(told, "A long story.") || strings.Contains(told, "<summary>") {
		f.Error("the model has the summary, or lacks what it replaced")
	}
	f.close()
	f.opts.SessionID = ""
}
