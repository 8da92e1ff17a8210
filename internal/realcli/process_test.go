package realcli

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func processScenarios() []scenario {
	return []scenario{
		{name: "host", setup: setUpLongCommand, checks: []check{{name: "killed", run: checkHostKilled}}},
		{name: "first-start", checks: []check{{name: "four-at-once", run: checkFourAtOnce}}},
		{name: "wrapper", setup: setUpWrapper, checks: []check{{name: "applied", run: checkWrapper}}},
	}
}

type process struct {
	pid, parent int
	command     string
}

// processes returns the live processes of this fixture: those whose environment
// or working folder is in its root. Other scenarios run beside it.
func (f *fixture) processes() (own []process) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		read := func(name string) string {
			data, _ := os.ReadFile(filepath.Join(dir, name)) // it may have ended
			return strings.TrimSpace(strings.ReplaceAll(string(data), "\x00", " "))
		}
		cwd, _ := os.Readlink(filepath.Join(dir, "cwd"))
		if !strings.Contains(cwd+"/ "+read("environ"), f.root+"/") {
			continue
		}
		stat := read("stat")
		if fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]); len(fields) > 1 {
			p := process{command: read("cmdline")}
			p.pid, _ = strconv.Atoi(filepath.Base(dir))
			p.parent, _ = strconv.Atoi(fields[1])
			own = append(own, p)
		}
	}
	return own
}

func (f *fixture) agentPID() int {
	f.Helper()
	if f.opts.Pool != nil { // which may have several
		return f.runner().Status().PID
	}
	parent := os.Getpid()
	if f.remote {
		parent = f.runner().Status().PID
	}
	for _, p := range f.processes() {
		if p.parent == parent && !strings.Contains(p.command, "agentrunner-watchdog") {
			return p.pid
		}
	}
	f.Fatal("the agent has no process")
	return 0
}

func (f *fixture) parentOf(pid int) int {
	for _, p := range f.processes() {
		if p.pid == pid {
			return p.parent
		}
	}
	return 0
}

func (f *fixture) wantNoProcesses() {
	f.Helper()
	f.drainPool()
	if left := f.processes(); len(left) > 0 {
		f.Errorf("these processes are still alive: %+v", left)
	}
}

func (f *fixture) running(command string) bool {
	return slices.ContainsFunc(f.processes(), func(p process) bool { return p.command == command })
}

func setUpLongCommand(f *fixture) {
	f.opts.Access = ar.AccessFull
	f.addNotes("notes", false)
	f.write(f.outside("long.sh"), "(setsid sleep 601 >/dev/null 2>&1 &)\nsleep 600\n")
}

// longCommand leaves a daemon behind, in a session of its own, and then waits.
func (f *fixture) longCommand() at.Step { return at.Shell("sh " + f.outside("long.sh")) }

func (f *fixture) awaitLongCommand() {
	f.Helper()
	if !eventually(patience/2, func() bool { return f.running("sleep 600") && f.running("sleep 601") }) {
		f.Fatal("the command did not start")
	}
}

func (f *fixture) wantLongCommandGone() {
	f.Helper()
	if !eventually(10*time.Second, func() bool { return !f.running("sleep 600") }) {
		f.Error("the command is still running")
	}
}

func (f *fixture) kill(pid int) {
	f.Helper()
	if n := f.neighbour; n != nil && n.pid == pid {
		n.crashes = true
	}
	p, err := os.FindProcess(pid)
	f.must(err)
	f.must(p.Kill())
}

func checkAgentKilled(f *fixture) {
	first := f.turn()
	t := f.inCommand(f.ctx, func() { f.kill(f.agentPID()) }).failed(ar.ErrCrashed)
	if code := t.end.Error.ExitCode; code == nil || *code != 128+9 {
		f.Error("the error lacks the exit status")
	}
	if f.opts.Pool == nil { // where the neighbour may have a process
		eventually(10*time.Second, func() bool { return f.processes() == nil })
		f.wantNoProcesses()
	}
	f.wantLongCommandGone()
	f.wantIn("the prompts after the restart", f.wantNextTurn().told(), first.prompt)
}

// checkKilledInFirstTurn kills an agent that may have stored nothing yet.
func checkKilledInFirstTurn(f *fixture) {
	f.play(prompt{during: once(ar.EventTextDelta, func() { f.kill(f.agentPID()) })}, at.Say("Once "), at.Stall()).failed(ar.ErrCrashed)
	f.wantNextTurn()
}

func checkClose(f *fixture) {
	f.inCommand(f.ctx, func() {
		f.close()
		f.wantNoProcesses()
	}).failed(ar.ErrCanceled)
}

func checkHostKilled(f *fixture) {
	tmp := f.outside("host-tmp")
	f.must(os.Mkdir(tmp, 0o700))
	kill := f.startHost(f.job(f.longCommand()), "TMPDIR="+tmp)
	defer kill()
	f.awaitLongCommand()
	kill()
	eventually(20*time.Second, func() bool { return f.processes() == nil })
	f.wantNoProcesses()
	var left []os.DirEntry
	if !eventually(5*time.Second, func() bool { left, _ = os.ReadDir(tmp); return len(left) == 0 }) {
		f.Errorf("private files are left: %v", left)
	}
}

func checkFourAtOnce(f *fixture) {
	var group errgroup.Group
	answers := []string{"North.", "East.", "South.", "West."}
	got := make([]string, len(answers))
	opts := f.opts
	opts.OnRaw = nil // the four protocols would mix
	for i, answer := range answers {
		prompt := f.script(at.Say(answer))
		group.Go(func() error {
			result, err := ar.Run(f.ctx, prompt, opts)
			got[i] = result.Output
			return err
		})
	}
	f.must(group.Wait())
	if !slices.Equal(got, answers) {
		f.Errorf("the answers are %q, want %q", got, answers)
	}
}

func setUpWrapper(f *fixture) {
	f.opts.Access, f.opts.SystemPrompt = ar.AccessFull, houseRules
	f.addNotes("notes", false)
	f.opts.Wrapper = []string{"env", "WRAPPED=yes"}
	if f.agent.bubblewrap {
		f.opts.Wrapper = []string{
			"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc",
			"--bind", f.root, f.root, "--setenv", "WRAPPED", "yes", "--",
		}
	}
}

func checkWrapper(f *fixture) {
	beyond := f.root + ".beyond"
	defer os.Remove(beyond)
	t := f.turn(at.Shell("echo $WRAPPED > wrapped.txt; echo out > " + beyond))
	f.wantFile(f.inside("wrapped.txt"), "yes\n")
	f.wantIn("what the model was told", t.told(), houseRules)
	if f.agent.bubblewrap {
		f.wantFile(beyond, absent)
	}
	if f.can.MCPStdio {
		checkStdioMCP(f)
	}
}
