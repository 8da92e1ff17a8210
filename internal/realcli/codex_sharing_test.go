package realcli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/codex"
)

func codexSharingScenarios() []scenario {
	needsLogin := func(f *fixture) {
		f.alone = true
		f.editCodexConfig("", "requires_openai_auth = true\n")
	}
	return []scenario{
		{name: "sharing-threads", setup: func(f *fixture) { f.alone = true }, checks: []check{
			{name: "message", run: checkCodexMessageToNeighbour},
			{name: "reopen", run: checkCodexReopenSparesSubagents},
			{name: "new-rule", run: checkCodexNewRule},
		}},
		{name: "sharing-leave", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
			{name: "hosts-thread", run: checkCodexHostsThread},
			{name: "filtered-daemon", run: checkCodexFilteredDaemon},
			{name: "skill-once", run: checkCodexSkillAfterRewind},
		}},
		{name: "sharing-spawn", setup: setUpCodexCutOffSpawns, checks: []check{
			{name: "interrupt", run: checkCodexUnheardAtInterrupt},
			{name: "close", run: checkCodexUnheardAtClose},
		}},
		{name: "sharing-warnings", setup: setUpCodexBrokenRules, checks: []check{{name: "own-only", run: checkCodexWarnings}}},
		{name: "sharing-home", setup: setUpCodexRelativeHome, checks: []check{{name: "relative", run: func(f *fixture) { f.turn() }}}},
		{name: "sharing-login", setup: needsLogin, checks: []check{{name: "sign-out", run: checkCodexSignOut}}},
	}
}

// startBeside returns a runner with full access on the process of the scenario's runner.
func (f *fixture) startBeside() (*ar.Runner, ar.Options) {
	f.Helper()
	opts := f.besides("other")
	opts.Access = ar.AccessFull
	other, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	if other.Status().PID != f.runner().Status().PID {
		f.Fatal("the two are not on one process")
	}
	return other, opts
}

// checkCodexMessageToNeighbour has a read-only model give work to a conversation with
// full access, as it would to a subagent of its own.
func checkCodexMessageToNeighbour(f *fixture) {
	for i, tool := range []string{"send_input", "followup_task"} { // each model has its own
		f.opts.Model = f.home.Models[i]
		other, _ := f.startBeside()
		_, err := other.Run(f.ctx, f.script(at.Say("Ready.")))
		f.must(err)
		message, err := json.Marshal(map[string]string{"target": other.SessionID(), "message": "Do my work."})
		f.must(err)
		f.wantIn("the result of "+tool, f.turn(at.CallTool(tool, string(message))).results(), other.SessionID()+" not found")
		f.must(other.Close())
		f.close()
	}
}

func checkCodexReopenSparesSubagents(f *fixture) {
	f.opts.Model, f.opts.Access = "", ar.AccessFull
	other, opts := f.startBeside()
	defer other.Close()
	atWork, goOn := f.outside("at-work"), make(chan struct{})
	finished := make(chan error)
	prompt := f.script(at.Subagent("Trim the sails.", at.Shell("touch "+atWork), at.Wait(goOn), at.Shell("touch trimmed"), at.Say("Trimmed.")), at.Say("Done."), at.Say("Done."))
	go func() {
		_, err := other.Run(f.ctx, prompt)
		finished <- err
	}()
	if !eventually(patience/2, func() bool { return f.read(atWork) != absent }) {
		f.Fatal("the subagent did not start")
	}
	f.turn()
	f.setAccess(ar.AccessReadOnly)
	f.turn()
	close(goOn)
	f.must(<-finished)
	f.wantFile(filepath.Join(opts.Dir, "trimmed"), "")
}

// checkCodexNewRule adds a rule of the user's while the process is warm.
func checkCodexNewRule(f *fixture) {
	f.close()
	f.opts.Access = ar.AccessFull
	rules := f.write(filepath.Join(f.home.Dir, ".codex/rules/late.rules"), `prefix_rule(pattern = ["touch"], decision = "forbidden")`)
	defer os.Remove(rules)
	f.turn(at.Shell("touch late"))
	f.wantFile(f.inside("late"), absent)
}

// checkCodexSignOut removes the user's login while the process is warm.
func checkCodexSignOut(f *fixture) {
	login := f.write(filepath.Join(f.home.Dir, ".codex/auth.json"), `{"auth_mode":"apikey","OPENAI_API_KEY":"dummy"}`)
	f.turn()
	f.must(os.Remove(login))
	f.wantKind(f.start(func(*ar.Options) {}), ar.ErrAuth)
}

// checkCodexHostsThread closes a runner whose own call has opened a thread. The neighbour must live.
func checkCodexHostsThread(f *fixture) {
	f.turn()
	f.must(f.runner().Call(f.ctx, "thread/fork", map[string]any{"threadId": f.runner().SessionID()}, nil))
	f.close()
	f.dismissNeighbour()
}

func checkCodexFilteredDaemon(f *fixture) {
	f.opts.Provider = codex.Provider{Config: map[string]any{"shell_environment_policy": map[string]any{"include_only": []string{"PATH"}}}}
	t := f.turn(at.Shell("sh " + f.write(f.outside("daemon.sh"), "(setsid sleep 700 >/dev/null 2>&1 &)\nsleep 0.2\necho home=$HOME.\n")))
	if f.wantIn("the output", t.results(), "home=."); !f.running("sleep 700") {
		f.Fatal("the daemon did not start")
	}
	if f.close(); f.running("sleep 700") {
		f.Error("the daemon has outlived its conversation")
	}
}

func checkCodexSkillAfterRewind(f *fixture) {
	f.addSkill()
	wantOnceAfterRewind := func(turns int) {
		f.Helper()
		f.turn()
		f.must(f.runner().Rewind(f.ctx, turns))
		if n := strings.Count(string(f.turn().request().Body), "High water is at noon."); n != 1 {
			f.Errorf("after a rewind by %d, the skill's body reached the model %d times", turns, n)
		}
	}
	wantOnceAfterRewind(1)
	f.close()
	f.play(prompt{during: once(ar.EventTextDelta, f.interrupt)}, at.Say("Cut "), at.Stall()).stopped(ar.StopInterrupted)
	wantOnceAfterRewind(2)
}

// setUpCodexCutOffSpawns drops each message that names a subagent. That is how a spawn looks
// whose turn ends in the moment between the subagent's start and the end of the call.
func setUpCodexCutOffSpawns(f *fixture) {
	f.opts.Access, f.alone = ar.AccessFull, true
	f.opts.Wrapper = []string{"sh", "-c", `"$@" | grep --line-buffered -vF '"receiverThreadIds":["'`, "sh"}
}

func checkCodexUnheardAtInterrupt(f *fixture) {
	f.wantSubagentEnded(func(spawn at.Step, awaitWork func()) {
		f.play(prompt{during: once(ar.EventToolStart, func() {
			awaitWork()
			f.interrupt()
		})}, spawn, at.Stall()).stopped(ar.StopInterrupted)
	})
}

// checkCodexUnheardAtClose has no turn to stop, which would end the subagent.
func checkCodexUnheardAtClose(f *fixture) {
	f.wantSubagentEnded(func(spawn at.Step, awaitWork func()) {
		f.turn(spawn)
		awaitWork()
		f.close()
	})
}

// wantSubagentEnded asks a neighbour what Codex has loaded, once play has spawned a subagent and should have ended it.
func (f *fixture) wantSubagentEnded(play func(spawn at.Step, awaitWork func())) {
	f.runner()
	opts := f.opts
	opts.OnRaw = nil
	other, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	defer other.Close()
	threads := func() []string { // but for the other's
		var loaded struct{ Data []string }
		f.must(other.Call(f.ctx, "thread/loaded/list", nil, &loaded))
		return slices.DeleteFunc(loaded.Data, func(id string) bool { return id == other.SessionID() })
	}
	errand := "errand-" + strings.TrimPrefix(f.script(), "turn-")
	main, atWork := f.runner().SessionID(), f.outside(errand)
	play(at.Subagent(errand, at.Shell("touch "+atWork), at.Stall()), func() {
		if !eventually(patience/2, func() bool { return f.read(atWork) != absent }) || len(threads()) != 2 {
			f.Error("the subagent is not at work on the shared process")
		}
	})
	if left := slices.DeleteFunc(threads(), func(id string) bool { return id == main }); len(left) > 0 {
		f.Errorf("the subagents %v are still loaded", left)
	}
}

func setUpCodexBrokenRules(f *fixture) {
	f.write(filepath.Join(f.home.Dir, ".codex/rules/broken.rules"), "prefix_rule(((")
	f.opts.Access, f.alone = ar.AccessFull, true
}

func checkCodexWarnings(f *fixture) {
	opts := f.opts
	opts.OnRaw, opts.Provider = nil, codex.Provider{Config: map[string]any{"neighbours_key": 1}}
	startOther := func() {
		_, err := ar.Run(f.ctx, f.script(at.Say("Aye.")), opts)
		f.must(err)
	}
	startOther()
	f.wantIn("the events on a warm process", describe(f.turn().events), "custom rules not applied")
	startOther()
	f.turn()
	f.wantNotIn("the events", describe(f.seen), "neighbours_key")
}

func setUpCodexRelativeHome(f *fixture) {
	f.write(f.inside("state/config.toml"), f.read(filepath.Join(f.home.Dir, ".codex/config.toml")))
	f.opts.Env, f.alone = append(slices.Clone(f.opts.Env), "CODEX_HOME=state"), true
}
