package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	fionread    = 0x4004667f // _IOR('f', 127, int)
	stateZombie = 5          // SZOMB
)

func pipeBuffered(fd uintptr) int {
	n, _ := unix.IoctlGetInt(int(fd), fionread)
	return n
}

// stamp does nothing: macOS has only the variable to carry the mark.
func (mark) stamp(int) {}

// on reports whether the process carries the mark.
func (m mark) on(pid int) (bool, error) { return hasVariable(pid, m.variable()) }

// hasVariable reports whether the process was started with one of the NAME=value entries.
func hasVariable(pid int, entries ...string) (bool, error) {
	argsAndEnv, err := unix.SysctlRaw("kern.procargs2", pid)
	// macOS says EINVAL or EIO of a process that is exiting or is another user's.
	if outOfSight(err) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EIO) {
		return false, nil
	}
	return slices.ContainsFunc(entries, func(entry string) bool { return bytes.Contains(argsAndEnv, []byte("\x00"+entry+"\x00")) }), err
}

// elders is empty: one call reads the whole table, so there is nothing to skip.
type elders struct{}

func listElders() elders      { return elders{} }
func (elders) file() *os.File { return nil }

// macOS has no subreapers.
func adoptsOrphans() bool  { return false }
func hasZombieChild() bool { return false }

func processes(elders) ([]entry, error) {
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]entry, len(infos))
	for i := range infos {
		table[i] = newEntry(&infos[i])
	}
	return table, err
}

func inspect(pid int) (entry, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if errors.Is(err, unix.EIO) { // the answer was empty
		return entry{}, unix.ESRCH
	}
	if err != nil {
		return entry{}, err
	}
	return newEntry(info), nil
}

func newEntry(info *unix.KinfoProc) entry {
	pid := int(info.Proc.P_pid)
	session, _ := unix.Getsid(pid) // -1 for a zombie
	return entry{
		pid:     pid,
		parent:  int(info.Eproc.Ppid),
		session: session,
		start:   uint64(info.Proc.P_starttime.Nano()),
		zombie:  info.Proc.P_stat == stateZombie,
	}
}

// signal signals e unless its pid has gone to a later process.
func signal(e entry, sig syscall.Signal) error {
	if err := e.verify(); err != nil {
		return err
	}
	return unix.Kill(e.pid, sig)
}

// awaitExit waits for a child's exit without a thread, or returns early where
// it cannot.
func awaitExit(pid int) {
	fd, err := unix.Kqueue() // not inherited by children
	if err != nil {
		return
	}
	// A queue refuses O_NONBLOCK on some releases. Then the runtime does not
	// poll it and the caller falls back on a blocking wait.
	events := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(fd, events, nil, nil); err != nil {
		unix.Close(fd)
		return
	}
	awaitReadable(fd, func() bool {
		n, err := unix.Kevent(fd, nil, events, &unix.Timespec{})
		return n != 0 || err != nil
	})
}

func socketPair() ([2]int, error) {
	// No child may start before both ends are closed to it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	return fds, err
}

// watchdogStart returns e's start time as watchdog.sh reads it.
func watchdogStart(e entry) string {
	return time.Unix(0, int64(e.start)).UTC().Format("Jan-2-15:04:05")
}
