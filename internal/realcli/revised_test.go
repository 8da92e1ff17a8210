package realcli

import (
	"slices"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// revisedScenario rewinds, renames and deletes one conversation.
func revisedScenario() scenario {
	ofUnknown := func(f *fixture) ar.Options {
		opts := f.opts
		opts.SessionID = unknownSession
		return opts
	}
	var (
		rewind = func(f *fixture) error { return f.runner().Rewind(f.ctx, 1) }
		rename = func(f *fixture) error { return ar.RenameSession(f.ctx, ofUnknown(f), "Any") }
		remove = func(f *fixture) error { return ar.DeleteSession(f.ctx, ofUnknown(f)) }
	)
	return scenario{name: "revised", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
		{name: "rewind", shows: "Rewind", run: checkRewind, refused: rewind},
		{name: "rewind-resumed", shows: "Rewind", run: checkRewindResumed},
		{name: "history-times", shows: "HistoryTimes", run: checkHistoryTimes},
		{name: "rename", shows: "RenameSession", run: checkRename, refused: rename},
		{name: "delete", shows: "DeleteSession", run: checkDelete, refused: remove},
	}}
}

// exchange runs a turn that names a thing in its prompt, a tool's output and its answer.
func (f *fixture) exchange(thing string) *turn {
	f.Helper()
	return f.play(prompt{text: "Count the " + thing}, at.Shell("echo "+thing+" | tee -a tally.txt"), at.Say("Many "+thing)).completed("Many " + thing)
}

// wantMemory checks what the model gets of earlier turns.
func (t *turn) wantMemory(kept string, forgotten ...string) {
	t.f.Helper()
	t.f.wantIn("the earlier answers", t.request().Text(at.RoleAssistant), "Many "+kept)
	for _, thing := range forgotten {
		t.f.wantNotIn("the request", string(t.request().Body), thing)
	}
}

// reopen ends the process, so that the next turn resumes in another.
func (f *fixture) reopen() {
	f.opts.SessionID = f.runner().SessionID()
	f.close()
}

func checkRewind(f *fixture) {
	f.exchange("walruses")
	f.must(f.runner().Rewind(f.ctx, 1))
	f.wantNotIn("the request", string(f.exchange("puffins").request().Body), "walruses")
	f.exchange("narwhals")
	f.exchange("cormorants")
	f.wantKind(f.runner().Rewind(f.ctx, 4), ar.ErrInvalidOptions)
	f.must(f.runner().Rewind(f.ctx, 2))
	t := f.exchange("belugas")
	t.wantMemory("puffins", "narwhals", "cormorants")
	t.wantUsage()
	f.wantFile(f.inside("tally.txt"), "walruses\npuffins\nnarwhals\ncormorants\nbelugas\n")
}

// checkRewindResumed has no turn between a rewind and the end of the process.
func checkRewindResumed(f *fixture) {
	f.reopen()
	f.must(f.runner().Rewind(f.ctx, 1))
	f.reopen()
	if prompts := only(f.history(), ar.EventUserMessage); len(prompts) != 1 || withoutTag(prompts[0].Text) != "Count the puffins" {
		f.Errorf("the history has the prompts:\n%s", describe(prompts))
	}
	f.turn().wantMemory("puffins", "walruses", "narwhals", "cormorants", "belugas")
}

// inUse returns options that name the runner's conversation, which is stored.
func (f *fixture) inUse() ar.Options {
	if !f.runner().Status().Resumable {
		f.turn()
	}
	opts := f.opts
	opts.SessionID = f.runner().SessionID()
	return opts
}

func checkHistoryTimes(f *fixture) {
	began := time.Now().Add(-time.Second) // some agents store whole seconds
	f.turn()
	events, err := ar.History(f.ctx, f.inUse())
	f.must(err)
	prompts := only(events, ar.EventUserMessage)
	if len(prompts) == 0 || slices.ContainsFunc(events, func(e ar.CodingAgentEvent) bool { return e.Timestamp.IsZero() }) {
		f.Fatalf("the history lacks its prompts or its times:\n%s", describe(events))
	}
	for _, e := range []ar.CodingAgentEvent{prompts[len(prompts)-1], events[len(events)-1]} {
		if e.Timestamp.Before(began) || e.Timestamp.After(time.Now()) {
			f.Errorf("the last turn began after %v, and its %s has the time %v", began, e.Type, e.Timestamp)
		}
	}
}

func checkRename(f *fixture) {
	const title = `-Naïve "log" & $HOME`
	opts := f.inUse()
	f.must(ar.RenameSession(f.ctx, opts, title))
	f.turn() // the agent that has it open must not write its own title back
	f.reopen()
	sessions, err := ar.ListSessions(f.ctx, f.opts)
	f.must(err)
	if !slices.ContainsFunc(sessions, func(s ar.SessionInfo) bool { return s.ID == opts.SessionID && s.Title == title }) {
		f.Errorf("the sessions are %+v, want %s with the title %q", sessions, opts.SessionID, title)
	}
}

func checkDelete(f *fixture) {
	opts := f.inUse()
	f.wantKind(ar.DeleteSession(f.ctx, opts), ar.ErrSessionBusy)
	f.close()
	f.must(ar.DeleteSession(f.ctx, opts))
	f.wantKind(f.start(func(o *ar.Options) { *o = opts }), ar.ErrSessionNotFound)
	f.wantKind(ar.DeleteSession(f.ctx, opts), ar.ErrSessionNotFound)
}
