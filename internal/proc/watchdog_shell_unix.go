//go:build linux || darwin

package proc

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

//go:embed watchdog.sh
var watchdogScript string

const (
	shellPath = "/bin/sh"
	// watchdogWait is how long the watchdog waits before SIGTERM, and before SIGKILL.
	watchdogWait = time.Second
)

// A watchdogShell runs watchdog.sh. It reads requests from a socket that only the
// host holds open, so its input ends when the host is gone, however it went.
type watchdogShell struct {
	cmd      *exec.Cmd
	lifeline *os.File

	reading sync.Mutex    // guards replies, and the reading of lifeline
	replies map[mark]bool // whether each clean-up succeeded, until its caller takes that
}

// startWatchdogShell takes at least one request.
func startWatchdogShell(requests []string, old elders, wait time.Duration) (*watchdogShell, error) {
	fds, err := socketPair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = syscall.SetNonblock(fds[0], true) // for the deadlines
	ours, theirs := os.NewFile(uintptr(fds[0]), "watchdog"), os.NewFile(uintptr(fds[1]), "host")
	defer theirs.Close()

	// The script travels in the environment to keep the line in ps short.
	cmd := exec.Command(shellPath, "-c", `trap '' HUP INT QUIT TERM; eval "$script"`, "agentrunner-watchdog")
	cmd.Env = []string{
		"PATH=/usr/bin:/bin:/run/current-system/sw/bin",
		"LC_ALL=C",
		"TZ=UTC0",
		"script=" + watchdogScript,
		"system=" + runtime.GOOS,
		fmt.Sprintf("tenth=%g", wait.Seconds()/10),
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout = "/", theirs, theirs
	if f := old.file(); f != nil {
		defer f.Close()
		cmd.ExtraFiles = []*os.File{f}
	}
	// Its own session keeps it out of reach of what kills the host's group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	s := &watchdogShell{cmd: cmd, lifeline: ours, replies: map[mark]bool{}}
	// The first request goes ahead, in case the host dies as the shell starts.
	// The socket may have no room for them all.
	if err = s.send(requests[0]); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		ours.Close()
		return nil, err
	}
	if err := s.send(strings.Join(requests[1:], "")); err != nil {
		s.kill()
		return nil, err
	}
	return s, nil
}

func (s *watchdogShell) send(requests string) error {
	_ = s.lifeline.SetWriteDeadline(time.Now().Add(cleanWait))
	_, err := io.WriteString(s.lifeline, requests)
	return err
}

// awaitEnd waits for the reply to "end", and reports whether the clean-up succeeded.
// Several may be under way, and finish in any order.
func (s *watchdogShell) awaitEnd(m mark) bool {
	s.reading.Lock()
	defer s.reading.Unlock()
	_ = s.lifeline.SetReadDeadline(time.Now().Add(cleanWait))
	for {
		if succeeded, replied := s.replies[m]; replied {
			delete(s.replies, m)
			return succeeded
		}
		var ended, status uint64
		if _, err := fmt.Fscanln(s.lifeline, &ended, &status); err != nil {
			return false
		}
		s.replies[mark(ended)] = status == 0
	}
}

// close lets a shell that has no tree left exit by itself, and so reap its children.
func (s *watchdogShell) close() {
	s.lifeline.Close()
	defer time.AfterFunc(killWait, func() { _ = s.cmd.Process.Kill() }).Stop()
	_ = s.cmd.Wait()
}

// kill ends the shell without setting it off.
func (s *watchdogShell) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
	s.lifeline.Close()
}
