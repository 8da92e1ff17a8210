package proc

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// watchdogLine waits for the end of stdin, then removes the directory. Files
// stay locked until the system has ended the job, so it tries more than once,
// with a ping of loopback as the pause that cmd.exe lacks. The directory comes
// from a variable, in quotes, so its name is never read as code.
const watchdogLine = `cmd.exe /d /q /v:off /s /c "set /p line= & rd /s /q "%private%"` +
	` & ping -n 2 127.0.0.1 & rd /s /q "%private%"` +
	` & ping -n 4 127.0.0.1 & rd /s /q "%private%""`

// startWatchdog starts a watchdog that only removes dir: the job ends the tree.
func startWatchdog(system, dir string) (*watchdog, error) {
	cmd := exec.Command(system + `\cmd.exe`)
	cmd.Dir = system
	cmd.Env = []string{"PATH=" + system, "PATHEXT=.EXE", "SystemRoot=" + os.Getenv("SystemRoot"), "private=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: watchdogLine, CreationFlags: windows.CREATE_NO_WINDOW}
	return watch(cmd)
}
