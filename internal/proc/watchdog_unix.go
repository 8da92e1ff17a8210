//go:build linux || darwin

package proc

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

//go:embed watchdog.sh
var watchdogScript string

// watchdogWait is how long the watchdog waits before SIGTERM, and before SIGKILL.
const watchdogWait = time.Second

// startWatchdog returns nil on a system that has no shell. A root without a
// start time is one that the process table does not show.
func startWatchdog(cfg Config, root entry, m mark, old elders) (*watchdog, error) {
	const shell = "/bin/sh"
	if _, err := os.Stat(shell); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	scope := "tree"
	if root.start == 0 {
		scope = "blind"
	} else if cfg.KeepDescendants {
		scope = "root"
	}
	// The script travels in the environment to keep the line in ps short.
	// A living host that sets it off first writes what it knows of the tree.
	cmd := exec.Command(shell, "-c", `trap '' HUP INT QUIT TERM; IFS=, read -r members sessions; eval "$script"`, "agentrunner-watchdog")
	cmd.Env = []string{
		"PATH=/usr/bin:/bin:/run/current-system/sw/bin",
		"LC_ALL=C",
		"TZ=UTC0",
		"script=" + watchdogScript,
		"system=" + runtime.GOOS,
		"scope=" + scope,
		"root=" + strconv.Itoa(root.pid),
		"root_start=" + watchdogStart(root),
		fmt.Sprintf("tenth=%g", cmp.Or(cfg.haste, watchdogWait).Seconds()/10),
		"mark=" + m.String(),
		"private=" + cfg.PrivateDir,
	}
	if f := old.file(); f != nil {
		defer f.Close()
		cmd.ExtraFiles = []*os.File{f}
	}
	cmd.Dir = "/"
	// Its own session keeps it out of reach of what kills the host's group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return watch(cmd)
}
