package realcli

import (
	"encoding/json"
	"os"
	"path/filepath"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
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
