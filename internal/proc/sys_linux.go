package proc

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func pipeBuffered(fd uintptr) int {
	n, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
	return int(n)
}

// stamp also records the mark as the process's soft limit on file locks, which
// Linux has not enforced since 2.4 but still hands down. Unlike a variable it
// survives `env -i` and daemons that write their title over their environment,
// and it stays readable in a process that has made itself undumpable.
func (m mark) stamp(pid int) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
		limit.Cur = uint64(m)
		_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil) // the variable remains
	}
}

// on reports whether the process carries the mark.
func (m mark) on(pid int) (bool, error) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == uint64(m) {
		return true, nil
	}
	return hasVariable(pid, m.variable())
}

// hasVariable reports whether the process was started with one of the NAME=value entries.
func hasVariable(pid int, entries ...string) (bool, error) {
	var buf [8 << 10]byte
	env, err := readProcFile(pid, "environ", buf[:0])
	if outOfSight(err) {
		return false, nil
	}
	return slices.ContainsFunc(entries, func(entry string) bool { return bytes.Contains(env, []byte(entry+"\x00")) }), err
}

// signal signals e, and never a later process with its pid.
func signal(e entry, sig syscall.Signal) error {
	if fd, err := unix.PidfdOpen(e.pid, 0); err == nil {
		if err = e.verify(); err == nil {
			err = unix.PidfdSendSignal(fd, sig, nil, 0)
		}
		unix.Close(fd)
		if err == nil || outOfSight(err) {
			return err
		}
	}
	// Before Linux 5.3, under seccomp, or with only one descriptor to spare.
	if err := e.verify(); err != nil {
		return err
	}
	return unix.Kill(e.pid, sig)
}

// adoptsOrphans reports whether a descendant that loses its parent becomes the
// host's child.
func adoptsOrphans() bool {
	var subreaper int32
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&subreaper)), 0)
	return subreaper != 0 || os.Getpid() == 1
}

// hasZombieChild reports whether any child of the host waits to be reaped, and
// leaves it waiting.
func hasZombieChild() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo != 0
}

// awaitExit waits for a child's exit without a thread, or returns early where
// it cannot.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	awaitReadable(fd, func() bool {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n != 0 || err != nil
	})
}

func socketPair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// watchdogStart returns e's start time as watchdog.sh reads it.
func watchdogStart(e entry) string { return strconv.FormatUint(e.start, 10) }
