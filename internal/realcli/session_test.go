package realcli

import (
	"path"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// unknownSession has the form of most agents' ids.
const unknownSession = "0198c0de-0000-7000-8000-000000000000"

func sessionScenarios() []scenario {
	refuse := func(change func(*ar.Options)) func(*fixture) error {
		return func(f *fixture) error { return f.start(change) }
	}
	var (
		list = func(f *fixture) error { _, err := ar.ListSessions(f.ctx, f.opts); return err }
		read = func(f *fixture) error {
			opts := f.opts
			opts.SessionID = unknownSession
			_, err := ar.History(f.ctx, opts)
			return err
		}
		models = func(f *fixture) error { _, err := ar.ListModels(f.ctx, f.opts); return err }
	)
	return []scenario{
		{name: "sessions", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
			{name: "list", shows: "ListSessions", run: checkList, refused: list},
			{name: "history", shows: "History", run: checkHistory, refused: read},
			{name: "fork", shows: "Fork", run: checkFork, refused: refuse(func(o *ar.Options) { o.SessionID, o.Fork = unknownSession, true })},
			{name: "resume", shows: "Resume", run: checkResume, refused: refuse(func(o *ar.Options) { o.SessionID = unknownSession })},
			{name: "unknown", shows: "Resume", run: checkUnknownSession},
		}},
		{name: "models", setup: setUpModels, checks: []check{
			{name: "list", shows: "ListModels", run: checkListModels, refused: models},
			{name: "effort", shows: "Effort", run: checkEffort, refused: refuse(func(o *ar.Options) { o.Effort = "low" })},
			{name: "switch", shows: "SetModel", run: checkSetModel, refused: refuse(func(o *ar.Options) { o.Model = "any" })},
			{name: "unknown", shows: "SetModel", run: checkUnknownModel},
		}},
	}
}

// stored returns options that resume a conversation whose process has ended.
func (f *fixture) stored() ar.Options {
	f.Helper()
	if f.opts.SessionID == "" {
		t := f.play(prompt{text: "Log the voyage"}, at.Shell("echo knots-$((3*4))"), at.Say("Logged.")).completed("Logged.")
		f.close()
		f.opts.SessionID = t.end.SessionID
	}
	return f.opts
}

func checkList(f *fixture) {
	opts := f.stored()
	id := opts.SessionID
	opts.SessionID = ""
	sessions, err := ar.ListSessions(f.ctx, opts)
	f.must(err)
	if len(sessions) != 1 || sessions[0].ID != id || sessions[0].Title == "" || sessions[0].UpdatedAt.IsZero() {
		f.Errorf("the sessions are %+v, want only %s, with a title and a time", sessions, id)
	}
}

func checkHistory(f *fixture) {
	events, err := ar.History(f.ctx, f.stored())
	f.must(err)
	f.seen = append(f.seen, events...)
	prompts := only(events, ar.EventUserMessage)
	if len(prompts) != 1 || !strings.HasPrefix(prompts[0].Text, "Log the voyage") {
		f.Error("the history does not have the one prompt")
	}
	t := &turn{f: f, events: events}
	t.wantText("Logged.")
	_, end := t.tool(ar.ToolExecute)
	f.wantIn("the command's output", end.Output, "knots-12")
}

// continued runs a turn in a new process, and checks that only the model has the history.
func (f *fixture) continued(p prompt) *turn {
	f.Helper()
	defer f.close()
	t := f.play(p, at.Say("Onward.")).completed("Onward.")
	t.wantText("Onward.")
	if len(only(t.events, ar.EventToolStart)) > 0 {
		f.Error("a tool call was replayed")
	}
	f.wantIn("the earlier prompts", t.told(), "Log the voyage")
	f.wantIn("the earlier answers", t.request().Text(at.RoleAssistant), "Logged.")
	if f.can.Usage {
		t.wantUsage()
	}
	return t
}

func checkFork(f *fixture) {
	original := f.stored().SessionID
	f.opts.Fork = true
	defer func() { f.opts.Fork = false }()
	if id := f.continued(prompt{text: "Only in the fork"}).end.SessionID; id == original || id == "" {
		f.Errorf("the fork has the id %q", id)
	}
}

func checkResume(f *fixture) {
	id := f.stored().SessionID
	f.opts.SystemPrompt = houseRules // new since the conversation began
	t := f.continued(prompt{})
	if t.end.SessionID != id {
		f.Errorf("the session is %s, want %s", t.end.SessionID, id)
	}
	f.wantIn("what the model was told", t.told(), houseRules)
	f.wantNotIn("the original conversation", t.told(), "Only in the fork")
}

func checkUnknownSession(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) { o.SessionID = unknownSession }), ar.ErrSessionNotFound)
}

func setUpModels(f *fixture) {
	if f.can.SetModel {
		f.opts.Model = f.home.Models[1]
	}
	if f.can.Effort {
		f.opts.Effort = f.agent.efforts[0]
	}
}

func checkListModels(f *fixture) {
	models, err := f.runner().Models(f.ctx)
	f.must(err)
	if len(models) < 2 || slices.ContainsFunc(models, func(m ar.Model) bool { return m.ID == "" }) {
		f.Errorf("the models are %+v", models)
	}
	hasEfforts := func(m ar.Model) bool { return slices.Contains(m.Efforts, f.agent.efforts[0]) }
	if f.can.Effort && !slices.ContainsFunc(models, hasEfforts) {
		f.Errorf("no model lists the effort %q: %+v", f.agent.efforts[0], models)
	}
}

func checkEffort(f *fixture) {
	for i, effort := range f.agent.efforts {
		if i > 0 {
			f.must(f.runner().SetEffort(f.ctx, effort))
		}
		if got := f.turn().request().Effort; got != effort {
			f.Errorf("the model got the effort %q, want %q", got, effort)
		}
	}
}

func checkSetModel(f *fixture) {
	before := f.turn().request()
	f.must(f.runner().SetModel(f.ctx, f.home.Models[0]))
	after := f.turn().request()
	// The API gets a name without the agent's prefix for the provider.
	if before.Model != path.Base(f.home.Models[1]) || after.Model != path.Base(f.home.Models[0]) || f.can.Effort && after.Effort != before.Effort {
		f.Errorf("the API got %s at effort %q and then %s at %q", before.Model, before.Effort, after.Model, after.Effort)
	}
}

func checkUnknownModel(f *fixture) {
	opts := f.opts
	opts.Model, opts.Effort = at.UnknownModel, ""
	result, err := ar.Run(f.ctx, f.script(at.Say("From a default model.")), opts)
	if err == nil || result.Output != "" {
		f.Fatalf("got the output %q and the error %v", result.Output, err)
	}
	f.wantKind(err, ar.ErrInvalidOptions)
	f.wantIn("the error", err.Error(), at.UnknownModel)
}
