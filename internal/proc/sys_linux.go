package proc

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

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
func (m mark) on(pid int) bool {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == uint64(m) {
		return true
	}
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(env, []byte(m.variable()))
}

func processes() []entry {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	table := make([]entry, 0, len(names))
	for _, name := range names {
		if name[0] < '0' || name[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(name)
		if e, ok := inspect(pid); ok {
			table = append(table, e)
		}
	}
	return table
}

// inspect reads /proc/pid/stat, with bare system calls because a scan does so
// for every process on the machine.
func inspect(pid int) (entry, bool) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, false
	}
	defer unix.Close(fd)
	var buf [1024]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return entry{}, false
	}
	// The name, in parentheses, may hold anything. Field 3 follows it.
	var fields [23][]byte
	rest := buf[bytes.LastIndexByte(buf[:n], ')')+1 : n]
	for i := 2; i < len(fields); i++ {
		fields[i], rest, _ = bytes.Cut(rest, []byte(" "))
	}
	e := entry{pid: pid}
	e.parent, _ = strconv.Atoi(string(fields[4]))
	e.session, _ = strconv.Atoi(string(fields[6]))
	// A process whose first thread has exited shows as a zombie while the
	// others run on.
	e.zombie = string(fields[3]) == "Z" && string(fields[20]) == "1"
	e.start, err = strconv.ParseUint(string(fields[22]), 10, 64)
	return e, err == nil
}

// signal signals e, and never a later process with its pid.
func signal(e entry, sig syscall.Signal) error {
	fd, err := unix.PidfdOpen(e.pid, 0)
	if err == nil {
		defer unix.Close(fd)
	}
	if !e.current() {
		return syscall.ESRCH
	}
	if err != nil { // before Linux 5.3, or forbidden by seccomp
		return unix.Kill(e.pid, sig)
	}
	return unix.PidfdSendSignal(fd, sig, nil, 0)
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

// watchdogStart returns e's start time as watchdog.sh reads it.
func watchdogStart(e entry) string { return strconv.FormatUint(e.start, 10) }
