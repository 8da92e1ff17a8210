package proc

import (
	"os"
	"testing"
	"time"
)

func TestIdleProcessesHoldNoThreadAndLeaveNothing(t *testing.T) {
	count := func(dir string) int {
		entries, _ := os.ReadDir("/proc/self/" + dir)
		return len(entries)
	}
	start(t, config("cat")).Stop(patience) // the poller opens its descriptors
	files, threads := count("fd"), count("task")

	const n = 60
	var all []*Process
	var children []entry
	for range n {
		p := start(t, Config{Path: "/bin/sh", Args: []string{"-c", "read line"}})
		agent, _ := inspect(p.PID())
		watchdog, _ := inspect(p.child.watchdog.shell.cmd.Process.Pid)
		all, children = append(all, p), append(children, agent, watchdog)
	}
	if more := count("task") - threads; more > n/2 {
		t.Errorf("%d idle processes took %d threads", n, more)
	}
	for _, p := range all {
		p.Stop(time.Minute)
	}
	if now := count("fd"); now > files {
		t.Errorf("%d descriptors, %d before", now, files)
	}
	for _, e := range children {
		if e.verify() == nil {
			t.Errorf("process %d is left, perhaps as a zombie", e.pid)
		}
	}
}
