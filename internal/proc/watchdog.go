package proc

import (
	"os"
	"os/exec"
)

// watchdog is a shell that reads a pipe which only the host holds open. The
// read returns when the host is gone, however it went.
type watchdog struct {
	cmd      *exec.Cmd
	lifeline *os.File
}

// watch starts cmd with the pipe as its stdin.
func watch(cmd *exec.Cmd) (*watchdog, error) {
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
	return &watchdog{cmd, w}, nil
}

// dismiss ends the watchdog without setting it off.
func (w *watchdog) dismiss() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
	w.lifeline.Close()
}
