package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// limitDescriptors lets the test open n descriptors and no more, until restore.
// With none, not even a descriptor that it closes can be opened again.
func limitDescriptors(t *testing.T, n int) (restore func()) {
	t.Helper()
	var before unix.Rlimit
	if err := unix.Prlimit(0, unix.RLIMIT_NOFILE, nil, &before); err != nil {
		t.Fatal(err)
	}
	low := unix.Rlimit{Max: before.Max}
	for ; n > 0; low.Cur++ {
		if _, err := unix.FcntlInt(uintptr(low.Cur), unix.F_GETFD, 0); err != nil {
			n--
		}
	}
	if err := unix.Prlimit(0, unix.RLIMIT_NOFILE, &low, nil); err != nil {
		t.Fatal(err)
	}
	restore = func() { _ = unix.Prlimit(0, unix.RLIMIT_NOFILE, &before, nil) }
	t.Cleanup(restore)
	return restore
}

func checkEnded(t *testing.T, descendants map[string]watched) {
	t.Helper()
	for how, d := range descendants {
		if d.alive() {
			t.Errorf("descendant %q is alive", how)
		}
	}
}

func TestStopWithoutDescriptors(t *testing.T) {
	cfg := hasty("agent")
	cfg.PrivateDir = privateDir(t)
	p := start(t, cfg)
	descendants := grow(t, p, escapes...)
	stranger := grow(t, start(t, config("agent")), "session+orphan tidy none")["session+orphan tidy none"]

	restore := limitDescriptors(t, 0)
	p.Stop(patience)
	restore()
	checkEnded(t, descendants)
	if exists(cfg.PrivateDir) || !stranger.alive() {
		t.Errorf("private directory left: %t, stranger alive: %t", exists(cfg.PrivateDir), stranger.alive())
	}
}

func TestStopWithoutDescriptorsUnderASharedWatchdog(t *testing.T) {
	cfg := hasty("agent")
	cfg.Watchdog = new(Watchdog)
	stopped, neighbour := []*Process{start(t, cfg), start(t, cfg)}, start(t, cfg)
	first, second := grow(t, stopped[0], escapes...), grow(t, stopped[1], "session+orphan")
	spared := grow(t, neighbour, "session+orphan")["session+orphan"]

	restore := limitDescriptors(t, 0)
	var stopping sync.WaitGroup
	for _, p := range stopped {
		stopping.Go(func() { p.Stop(patience) })
	}
	stopping.Wait()
	restore()
	checkEnded(t, first)
	checkEnded(t, second)
	if !spared.alive() {
		t.Error("the neighbour's descendant was ended")
	}
}

func TestPrivateDirIsRemovedWithoutDescriptors(t *testing.T) {
	cfg := hasty("cat")
	cfg.PrivateDir, cfg.KeepDescendants = privateDir(t), true
	p := start(t, cfg)
	limitDescriptors(t, 0)
	p.Stop(patience)
	if exists(cfg.PrivateDir) {
		t.Error("the private directory is left")
	}
}

func TestStopWithoutAWatchdogWaitsForDescriptors(t *testing.T) {
	p := start(t, hasty("agent"))
	descendants := grow(t, p, "session+orphan")
	_ = p.child.watchdog.shell.cmd.Process.Kill()

	restore := limitDescriptors(t, 0)
	var stopping sync.WaitGroup
	stopping.Go(func() { p.Stop(patience) })
	awaitExited(t, p)
	restore()
	stopping.Wait()
	checkEnded(t, descendants)
}

func TestWatchdogIsToldWhatTheHostKnows(t *testing.T) {
	p := start(t, hasty("agent"))
	descendants := grow(t, p, "session+bare")
	clearLimit(t, descendants["session+bare"].pid)
	p.child.noteDescendants()

	restore := limitDescriptors(t, 0)
	fmt.Fprintln(p, "crash")
	await(p.cleaned, patience)
	restore()
	checkEnded(t, descendants)
}

// clearLimit takes from a process the mark that it carries as a limit.
func clearLimit(t *testing.T, pid int) {
	t.Helper()
	var ours unix.Rlimit
	if err := errors.Join(unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &ours), unix.Prlimit(pid, unix.RLIMIT_LOCKS, &ours, nil)); err != nil {
		t.Fatal(err)
	}
}

func TestSignalWithOneDescriptor(t *testing.T) {
	self, _ := inspect(os.Getpid()) // the wait for a new child could take the one descriptor
	for free, want := range []error{syscall.EMFILE, nil} {
		restore := limitDescriptors(t, free)
		err := signal(self, 0)
		restore()
		if !errors.Is(err, want) {
			t.Errorf("with %d descriptors: got %v, want %v", free, err, want)
		}
	}
}

func TestUnreadableMarkIsAnError(t *testing.T) {
	limitDescriptors(t, 0)
	if _, err := newMark().on(os.Getpid()); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("got %v, want EMFILE", err)
	}
}

func TestStartWithFewDescriptors(t *testing.T) {
	start(t, config("cat")).Stop(patience) // the poller opens its descriptors
	for free := 0; ; free++ {
		before, _ := filepath.Glob("/proc/self/fd/*")
		restore := limitDescriptors(t, free)
		p, err := Start(config("cat"))
		restore()
		if err == nil {
			defer p.Stop(patience)
			if p.child.tree == nil || p.child.watchdog.shell == nil {
				t.Errorf("with %d descriptors it started unguarded", free)
			}
			return
		}
		if !errors.Is(err, syscall.EMFILE) {
			t.Fatalf("with %d descriptors: %v", free, err)
		}
		if after, _ := filepath.Glob("/proc/self/fd/*"); len(after) > len(before) {
			t.Errorf("with %d descriptors the failed start left some open", free)
		}
	}
}
