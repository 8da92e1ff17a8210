package realcli

import (
	"os"
	"slices"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func dirScenario() scenario {
	return scenario{name: "dir", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
		{name: "wrapper-changes-folder", run: checkWrapperChangesFolder},
		{name: "linked-tmpdir", run: checkLinkedTempDir},
		{name: "made-again", run: checkDirMadeAgain},
	}}
}

// wantInDirOrFailure has run send a prompt on which the model runs a command.
// Either that runs in Dir, or the turn fails and it runs nowhere.
func (f *fixture) wantInDirOrFailure(run func(prompt string) (ar.Result, error)) {
	f.Helper()
	where := f.outside("where")
	f.must(os.RemoveAll(where))
	_, err := run(f.script(at.Shell("echo here > here.txt; pwd -P > "+where), at.Say("All done.")))
	f.must(f.ctx.Err())
	if err != nil && f.read(where) == absent {
		f.Log("the turn failed:", err)
		return
	}
	f.wantFile(where, f.opts.Dir+"\n")
	f.wantFile(f.inside("here.txt"), "here\n")
}

func checkWrapperChangesFolder(f *fixture) {
	opts := f.second()
	opts.Wrapper = []string{"sh", "-c", `cd && exec "$@"`, "sh"} // as ssh does
	f.wantInDirOrFailure(func(prompt string) (ar.Result, error) { return ar.Run(f.ctx, prompt, opts) })
}

// checkDirMadeAgain makes Dir again at once, and then after a turn without it.
func checkDirMadeAgain(f *fixture) {
	run := func(prompt string) (ar.Result, error) { return f.runner().Run(f.ctx, prompt) }
	f.turn(at.Shell("true"))
	for _, turnBetween := range []bool{false, true} {
		f.must(os.RemoveAll(f.opts.Dir))
		if turnBetween {
			f.wantInDirOrFailure(run)
		}
		f.must(os.Mkdir(f.opts.Dir, 0o755))
		f.wantInDirOrFailure(run)
	}
}

// checkLinkedTempDir gives the host and the agent a temporary folder like that of macOS.
func checkLinkedTempDir(f *fixture) {
	link := f.outside("linked-tmp")
	f.must(os.Mkdir(f.outside("real-tmp"), 0o700))
	f.must(os.Symlink(f.outside("real-tmp"), link))
	f.write(f.chart(), chartText+"\n")

	job := f.job(at.ReadFile(f.chart()), at.Say("All done."))
	job.Access, job.Env = ar.AccessReadOnly, append(slices.Clone(job.Env), "TMPDIR="+link)
	before := len(f.model.Requests())
	if output, err := f.hostCommand(job, "TMPDIR="+link).CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, output)
	}
	t := &turn{f: f, requests: f.model.Requests()[before:]}
	f.wantIn("the tool results", t.results(), chartText)
}
