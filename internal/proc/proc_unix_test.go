//go:build linux || darwin

package proc

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
)

// escapes are the ways of starting a descendant that no clean-up may miss.
var escapes = func() []string {
	ways := []string{"plain", "session", "orphan", "session+orphan", "bare", "bare+orphan"}
	if runtime.GOOS == "linux" {
		ways = append(ways, "session+bare", "session+bare+orphan")
	}
	return ways
}()

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func follow(t *testing.T, pid int) watched {
	first, err := inspect(pid)
	if err == nil {
		t.Cleanup(func() { _ = signal(first, syscall.SIGKILL) })
	}
	return watched{pid, first.running}
}

func TestStopEscalates(t *testing.T) {
	for want, cfg := range map[string]Config{"143 signal: terminated": config("deaf"), "137 signal: killed": hasty("frozen")} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := start(t, cfg)
			readPID(t, p)
			p.Stop(0)
			if code, text := p.Status(); fmt.Sprint(code, " ", text) != want {
				t.Errorf("got %d %s, want %s", code, text, want)
			}
		})
	}
}

func TestDescendantsGetSIGTERMFirst(t *testing.T) {
	lock := filepath.Join(tempDir(t), "lock")
	write(t, lock, "")
	p := start(t, config("agent"))
	grow(t, p, "session tidy "+lock)
	p.Stop(patience)
	if exists(lock) {
		t.Error("the descendant had no chance to tidy up")
	}
}

func TestGroupIncludesByAVariable(t *testing.T) {
	const own, other = "session+orphan+with:TALK=1", "with:TALK=12"
	p := start(t, config("agent"))
	group := p.NewGroup()
	group.Include("TALK=1")
	descendants, stranger := grow(t, p, own, other), grow(t, start(t, config("agent")), own)[own]
	if err := group.End(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the member is gone", func() bool { return !descendants[own].alive() })
	if !descendants[other].alive() || !stranger.alive() {
		t.Error("a process with another value, or of another tree, was ended")
	}
}

func TestCtrlCDoesNotReachTheProcess(t *testing.T) {
	t.Parallel()
	private, saved := privateDir(t), filepath.Join(tempDir(t), "transcript")
	h := startHost(t, private, "end", "save", saved)
	if _, err := io.ReadFull(h, make([]byte, len("ready"))); err != nil {
		t.Fatal(err)
	}
	_ = syscall.Kill(-h.cmd.Process.Pid, syscall.SIGINT)
	_ = syscall.Kill(-h.cmd.Process.Pid, syscall.SIGTERM) // in case SIGINT is ignored, as under nohup
	eventually(t, "the private directory is gone", func() bool { return !exists(private) })
	if !exists(saved) {
		t.Error("the process was ended before it had saved")
	}
}

func TestOuterMarksAreHandedDown(t *testing.T) {
	outer := newMark()
	t.Setenv(markPrefix+outer.String(), "1")
	cfg := config("report")
	cfg.Env = []string{}
	if r := readReport(t, cfg); !slices.Contains(r.Env, outer.variable()) {
		t.Errorf("the environment lacks the outer mark: %q", r.Env)
	}
}

func TestScan(t *testing.T) {
	row := func(pid, parent, session int, start uint64) entry {
		return entry{pid: pid, parent: parent, session: session, start: start}
	}
	root := row(10, 1, 10, 100)
	tr := newTree(root, newMark(), &scanner{})
	for _, step := range []struct {
		name  string
		table []entry
		want  []int
	}{
		{"by parent and by session", []entry{row(5, 1, 5, 50), root, row(11, 12, 11, 102), row(12, 10, 10, 101), row(13, 1, 11, 103), row(14, 1, 5, 104)}, []int{10, 11, 12, 13}},
		{"after the parents have gone", []entry{row(12, 1, 10, 101), row(15, 1, 11, 105)}, []int{12, 15}},
		{"pids are reused", []entry{row(10, 1, 10, 200), row(12, 10, 10, 201), row(15, 1, 11, 105)}, []int{15}},
		{"a session has ended", nil, nil},
		{"and its number is reused", []entry{row(16, 1, 11, 300)}, nil},
	} {
		var got []int
		for _, e := range tr.updateLocked(step.table, nil) {
			got = append(got, e.pid)
		}
		if slices.Sort(got); !slices.Equal(got, step.want) {
			t.Errorf("%s: got %v, want %v", step.name, got, step.want)
		}
	}
}

func TestSignalSparesAReusedPID(t *testing.T) {
	p := start(t, config("cat"))
	earlier, _ := inspect(p.PID())
	earlier.start--
	_ = signal(earlier, syscall.SIGKILL)
	p.Stop(patience)
	if code, text := p.Status(); code != 0 {
		t.Errorf("the process ended with %s", text)
	}
}

func TestWatchdog(t *testing.T) {
	for name, tc := range map[string]struct {
		shift     uint64
		wantAlive bool
	}{"follows the parent chain": {0, false}, "spares a reused pid": {1e9, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, config("agent"))
			child := grow(t, p, "session+bare")["session+bare"]
			root, _ := inspect(p.PID())
			root.start += tc.shift
			agent := follow(t, root.pid)
			// Without a tree of its own the Process leaves all to the watchdog,
			// whose mark nobody carries.
			p.child.tree.mu.Lock()
			p.child.tree.members, p.child.tree.sessions, p.child.tree.mark = nil, map[int]uint64{}, newMark()
			p.child.tree.mu.Unlock()
			runWatchdog(t, root, newMark(), p.child.tree.scanner.elders)
			if agent.alive() != tc.wantAlive || child.alive() != tc.wantAlive {
				t.Errorf("agent alive: %t, child alive: %t", agent.alive(), child.alive())
			}
		})
	}
}
