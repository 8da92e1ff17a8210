package realcli

import (
	"net/http"
	"net/http/httptest"
	"slices"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// qwenLongVoyageScenario is one conversation with turns of Qwen's own, a compaction and two titles.
func qwenLongVoyageScenario() scenario {
	background := make(chan ar.CodingAgentEvent, 1024)
	// ownTurn has a command end, to which the model answers with steps.
	ownTurn := func(f *fixture, during func(ar.CodingAgentEvent), steps ...at.Step) *turn {
		gate := f.outside(f.script(steps...) + ".gate") // Qwen tells the model the command
		script := f.write(gate+".sh", "until [ -e "+gate+" ]; do sleep 0.1; done")
		f.play(prompt{}, familyInBackground("sh "+script), at.Say("Started.")).completed("Started.")
		f.write(gate, "")
		return f.hearTurn(background, during)
	}
	return scenario{
		name: "voyage",
		setup: func(f *fixture) {
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				askModel(w, r, f.model.URL+r.URL.Path, r.Body, slices.Clone)
			}))
			f.Cleanup(front.Close)
			f.opts.Env, f.opts.Access = append(f.opts.Env, "OPENAI_BASE_URL="+front.URL+"/v1"), ar.AccessFull
			f.opts.TrustProject = true // for goals
			f.opts.OnBackground = func(e ar.CodingAgentEvent) { background <- e }
		},
		checks: []check{
			{name: "own-turn", shows: "OwnTurns", run: func(f *fixture) {
				t := ownTurn(f, nil, at.Shell("touch own.txt"), at.Say("It has ended.")).completed("It has ended.")
				if f.wantFile(f.inside("own.txt"), ""); t.usage().OutputTokens != 2*at.OutputTokens || len(only(t.events, ar.EventNotice)) != 1 {
					f.Error("the turn has not used two calls' worth, or has more notices than that of its start")
				}
			}},
			{name: "rewind-after-own-turn", run: func(f *fixture) {
				f.exchange("terns")
				f.exchange("gannets")
				f.must(f.runner().Rewind(f.ctx, 1))
				f.turn().wantMemory("terns", "gannets")
			}},
			{name: "own-turn-fails", run: func(f *fixture) { ownTurn(f, nil, at.Fail(401, "Incorrect API key")).failed(ar.ErrAuth) }},
			{name: "own-turn-interrupted", run: func(f *fixture) {
				ownTurn(f, once(ar.EventToolStart, f.interrupt), at.Shell("tail -f /dev/null")).stopped(ar.StopInterrupted)
				f.wantNextTurn()
			}},
			{name: "alias", run: func(f *fixture) {
				commands, err := f.runner().Commands(f.ctx)
				if f.must(err); !slices.ContainsFunc(commands, func(c ar.Command) bool { return c.Name == "summarize" }) {
					f.Errorf("an alias is not listed: %+v", commands)
				}
			}},
			{name: "compact", run: checkFamilyCompact},
			{name: "second-title", run: checkQwenSecondTitle},
			{name: "compacted-stays-so", run: checkFamilyStaysCompacted},
			{name: "model-without-pdf", run: func(f *fixture) {
				f.must(f.runner().SetModel(f.ctx, f.home.Models[1]))
				path := f.write(f.outside("tides.pdf"), blankPDF)
				f.wantIn("what the model was told", f.play(prompt{with: []ar.PromptOption{ar.WithFile(path)}}, at.Say("Seen.")).told(), path)
			}},
			{name: "goal", run: func(f *fixture) {
				f.command("/goal Reach the shore", at.Shell("tail -f /dev/null")).stopped(ar.StopEmpty)
				f.hearTurn(background, once(ar.EventToolStart, f.interrupt)).stopped(ar.StopInterrupted)
			}},
		},
	}
}

// hearTurn returns the next turn that ends among the events of OnBackground.
func (f *fixture) hearTurn(events <-chan ar.CodingAgentEvent, during func(ar.CodingAgentEvent)) *turn {
	t := &turn{f: f}
	for t.end.Type != ar.EventDone && t.end.Type != ar.EventError {
		select {
		case t.end = <-events:
		case <-f.ctx.Done():
			f.Fatal("no turn has ended in the background")
		}
		t.events, f.seen = append(t.events, t.end), append(f.seen, t.end)
		if during != nil {
			during(t.end)
		}
	}
	return t
}

// checkQwenSecondTitle renames a conversation whose process has a title of its own to write again.
func checkQwenSecondTitle(f *fixture) {
	opts := f.inUse()
	f.must(f.runner().Call(f.ctx, "renameSession", map[string]string{"sessionId": opts.SessionID, "title": "First"}, nil))
	f.turn()
	f.must(ar.RenameSession(f.ctx, opts, "Second"))
	f.reopen()
	var reply struct{ Sessions []struct{ Title string } }
	f.must(f.runner().Call(f.ctx, "session/list", map[string]string{"cwd": f.opts.Dir}, &reply))
	if len(reply.Sessions) != 1 || reply.Sessions[0].Title != "Second" {
		f.Errorf("the sessions are %+v", reply.Sessions)
	}
}
