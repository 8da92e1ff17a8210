package proc

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// A Watchdog has nothing to share on Windows, where the system ends the tree.
type Watchdog struct{}

// A dirWatchdog is a shell that reads a pipe which only the host holds open. The
// read returns when the host is gone, however it went.
type dirWatchdog struct {
	cmd      *exec.Cmd
	lifeline *os.File
}

// watchdogLine waits for the end of stdin, then removes the directory. Files
// stay locked until the system has ended the job, so it tries more than once,
// with a ping of loopback as the pause that cmd.exe lacks. The directory comes
// from a variable, in quotes, so its name is never read as code.
const watchdogLine = `cmd.exe /d /q /v:off /s /c "set /p line= & rd /s /q "%private%"` +
	` & ping -n 2 127.0.0.1 & rd /s /q "%private%"` +
	` & ping -n 4 127.0.0.1 & rd /s /q "%private%""`

// startDirWatchdog starts a watchdog that only removes dir: the job ends the tree.
func startDirWatchdog(system, dir string) (*dirWatchdog, error) {
	cmd := exec.Command(system + `\cmd.exe`)
	cmd.Dir = system
	cmd.Env = []string{"PATH=" + system, "PATHEXT=.EXE", "SystemRoot=" + os.Getenv("SystemRoot"), "private=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: watchdogLine, CreationFlags: windows.CREATE_NO_WINDOW}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd.Stdin = r
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil, err
	}
	return &dirWatchdog{cmd, w}, nil
}

// dismiss ends the watchdog without setting it off.
func (w *dirWatchdog) dismiss() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
	w.lifeline.Close()
}
