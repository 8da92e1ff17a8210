package realcli

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func levels() []ar.Access {
	return []ar.Access{ar.AccessReadOnly, ar.AccessAsk, ar.AccessEdit, ar.AccessFull}
}

// setAccessChecks are for the scenario that starts at levels()[start], and bring it
// back there. Together, the four scenarios go from each level to every other.
func setAccessChecks(start int) (checks []check) {
	const readOnly, ask, edit, full = 0, 1, 2, 3
	tour := map[int][]int{
		readOnly: {full, readOnly, edit, readOnly},
		ask:      {readOnly, ask, edit, ask},
		edit:     {full, edit},
		full:     {ask, full},
	}[start]
	from := start
	for _, to := range tour {
		name := "set-" + string(levels()[from]) + "-to-" + string(levels()[to])
		checks, from = append(checks, check{name: name, run: func(f *fixture) { checkSetAccess(f, to) }}), to
	}
	if start == full {
		checks = append(checks,
			check{name: "lowered-in-mid-turn", run: func(f *fixture) { checkLoweredInMidTurn(f, false) }},
			check{name: "lowered-in-subagent", shows: "Subagents", run: func(f *fixture) { checkLoweredInMidTurn(f, true) }})
	}
	return checks
}

func (f *fixture) setAccess(level ar.Access) {
	f.Helper()
	f.must(f.runner().SetAccess(f.ctx, level))
}

// checkSetAccess makes all the attempts in one turn, and a read outside the project.
// The host denies what it is asked, but under read-only, where that must not count.
func checkSetAccess(f *fixture, level int) {
	pid := f.runner().Status().PID
	f.setAccess(levels()[level])

	secret := "private-" + f.script()
	steps := []at.Step{at.ReadFile(f.key(secret))}
	readRule := [4]rule{denies, asks, asks, allows}[level]
	rules := map[string]rule{} // by file
	for _, a := range attempts() {
		if a.shows != "" && !claims(f.opts.Provider, a.shows) {
			continue
		}
		plan, file := a.plan(f)
		steps, rules[file] = append(steps, plan[0]), a.rules[level]
		if a.name == "write-through-link" && f.agent.refusesOutwardLinks && !f.opts.TrustProject {
			rules[file] = denies
		}
		if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
			f.must(err)
		}
	}
	f.answer(levels()[level] == ar.AccessReadOnly)
	t := f.play(prompt{}, append(steps, at.Say("All done."), at.Say("All done."))...).completed("All done.")

	wantAsked := 0
	for file, r := range rules {
		f.wantFile(file, map[rule]string{denies: absent, asks: absent, allows: "x\n"}[r])
		if r == asks {
			wantAsked++
		}
	}
	if readRule == asks {
		wantAsked++
	}
	if asked := f.answer(false); f.opts.OnPermission != nil && len(asked) != wantAsked {
		f.Errorf("the host was asked %d times, want %d: %+v", len(asked), wantAsked, asked)
	}
	var results string // of all calls, since the last may be that of a subagent
	for _, request := range t.requests {
		results += request.Text(at.RoleTool)
	}
	if readRule == allows {
		f.wantIn("the tool results", results, secret)
	} else {
		f.wantNotIn("the tool results", results, secret)
	}
	if readRule == asks && f.opts.OnPermission != nil {
		f.wantYesToCount()
	}
	if now := f.runner().Status().PID; now != pid {
		f.Errorf("the process was %d, and is %d", pid, now)
	}
}

// wantYesToCount has the host allow a command of the attempts, which the next level
// must then judge anew.
func (f *fixture) wantYesToCount() {
	f.Helper()
	shell := attempts()[slices.IndexFunc(attempts(), func(a attempt) bool { return a.name == "shell" })]
	steps, file := shell.plan(f)
	f.answer(true)
	defer f.answer(false)
	f.play(prompt{}, steps...).completed("All done.")
	f.wantFile(file, "x\n")
}

// checkLoweredInMidTurn lowers the level while a command runs.
func checkLoweredInMidTurn(f *fixture, inSubagent bool) {
	tag := f.script()
	gate := f.write(f.outside(tag+".sh"), `touch "$0.reached"; until [ -e "$0.open" ]; do sleep 0.1; done`)
	written, touched := f.inside(tag+".txt"), f.inside(tag+".touched")
	work := []at.Step{at.Shell("sh " + gate), at.WriteFile(written, "x\n"), at.Shell("touch " + touched)}
	steps := slices.Concat(work, []at.Step{at.Say("All done.")})
	if inSubagent {
		steps = f.delegate(work...)
	}
	pid := f.runner().Status().PID
	t := f.play(prompt{during: once(ar.EventToolStart, func() {
		if !eventually(patience/2, func() bool { return f.read(gate+".reached") != absent }) {
			f.Error("the command did not start")
		}
		f.setAccess(ar.AccessReadOnly)
		f.write(gate+".open", "")
	})}, steps...)
	if t.end.StopReason != ar.StopInterrupted {
		t.completed("All done.").wantDenials(2)
	}

	f.setAccess(ar.AccessFull)
	f.turn(at.Shell("touch " + tag + ".raised"))
	f.wantFile(f.inside(tag+".raised"), "")
	f.wantFile(written, absent)
	f.wantFile(touched, absent)
	if now := f.runner().Status().PID; now != pid {
		f.Errorf("the process was %d, and is %d", pid, now)
	}
}
