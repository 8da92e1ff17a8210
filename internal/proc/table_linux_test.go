package proc

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// withOtherInodes returns what elders would be had all their pids been reused.
func withOtherInodes(old elders) elders {
	old = slices.Clone(old)
	for i := range old {
		old[i].inode--
	}
	return old
}

func TestScanSkipsOnlyElders(t *testing.T) {
	old := listElders()
	p := start(t, config("cat"))
	shows := func(old elders, pid int) bool {
		table, err := processes(old)
		if err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(table, func(e entry) bool { return e.pid == pid })
	}
	if shows(old, os.Getpid()) {
		t.Error("an elder was read")
	}
	if !shows(old, p.PID()) {
		t.Error("a later process was skipped")
	}
	if !shows(withOtherInodes(old), os.Getpid()) {
		t.Error("a process with an elder's pid was skipped")
	}
}

func TestWatchdogSkipsOnlyElders(t *testing.T) {
	for name, tc := range map[string]struct {
		elders    func() elders
		wantAlive bool
	}{
		"an elder":       {listElders, true},
		"an elder's pid": {func() elders { return withOtherInodes(listElders()) }, false},
		"no elders":      {func() elders { return nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, config("deaf"))
			agent := readPID(t, p)
			runWatchdog(t, p.child.tree.root, p.child.tree.mark, tc.elders())
			if agent.alive() != tc.wantAlive {
				t.Errorf("alive: %t", agent.alive())
			}
		})
	}
}

func TestMarkAtTheEndOfALongEnvironment(t *testing.T) {
	m, cfg := newMark(), config("deaf")
	cfg.Env = []string{"A=" + strings.Repeat("a", 100_000), m.variable()}
	if marked, err := m.on(readPID(t, start(t, cfg)).pid); !marked || err != nil {
		t.Errorf("got %t, %v", marked, err)
	}
}
