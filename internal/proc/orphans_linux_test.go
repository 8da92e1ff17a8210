package proc

import (
	"fmt"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSubreaperReapsOnlyTheTree(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) })
	reaped := func(w watched) bool { return !exists(fmt.Sprint("/proc/", w.pid)) }

	p := start(t, hasty("agent"))
	own := command("fail")
	if err := own.Start(); err != nil {
		t.Fatal(err)
	}
	zombie := follow(t, own.Process.Pid)
	eventually(t, "the host's own child has exited", func() bool { return !zombie.alive() })

	for how, d := range grow(t, p, "orphan", "session+bare+orphan") {
		_ = syscall.Kill(d.pid, syscall.SIGKILL)
		eventually(t, how+" is reaped while the agent runs", func() bool { return reaped(d) })
	}
	descendants := grow(t, p, escapes...)
	p.Stop(patience)
	for how, d := range descendants {
		if !reaped(d) {
			t.Errorf("descendant %q is left, perhaps as a zombie", how)
		}
	}
	if code, text := p.Status(); code != 0 {
		t.Errorf("the agent ended with %s", text)
	}
	if err := own.Wait(); own.ProcessState.ExitCode() != 3 {
		t.Errorf("the host's own child: got %v, want exit status 3", err)
	}
}
