//go:build linux || darwin

package proc

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentrunner/agentrunner/internal/environ"
)

// child is the system's side of a Process.
type child struct {
	pid      int
	process  *os.Process
	tree     *tree // nil if the descendants are kept or cannot be seen
	group    bool  // without a tree, end at least the process group
	mark     mark
	watchdog *Watchdog

	privateDir string
	reapEvery  time.Duration
}

func startChild(cfg Config, stdio [3]*os.File) (_ *child, err error) {
	mark := newMark()
	var env []string
	for _, entry := range os.Environ() {
		// If the host runs under an agent itself, its children belong to that
		// agent's tree too, whatever environment they are given.
		if strings.HasPrefix(entry, markPrefix) {
			env = append(env, entry)
		}
	}
	env = append(env, mark.variable())
	if cfg.Dir != "" {
		env = append(env, "PWD="+cfg.Dir)
	}
	watchdog := cmp.Or(cfg.Watchdog, new(Watchdog))
	scanner := watchdog.expect(mark, listElders())
	defer func() {
		if err != nil {
			watchdog.forget(mark)
		}
	}()
	process, err := os.StartProcess(cfg.Path, append([]string{cfg.Path}, cfg.Args...), &os.ProcAttr{
		Dir:   cfg.Dir,
		Env:   environ.Merge(cfg.Env, env),
		Files: stdio[:],
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, err
	}
	mark.stamp(process.Pid)

	c := &child{
		pid: process.Pid, process: process, mark: mark, watchdog: watchdog,
		privateDir: cfg.PrivateDir, reapEvery: cmp.Or(cfg.haste, reapEvery),
	}
	var root entry
	answered := func() bool { return err == nil || outOfSight(err) }
	poll(killWait, func() bool {
		root, err = inspect(c.pid)
		return answered()
	})
	if !answered() {
		c.group = !cfg.KeepDescendants
		c.abandon()
		return nil, fmt.Errorf("read the process table: %w", err)
	}
	// The parent is another if the table is that of a different pid namespace.
	visible := err == nil && root.parent == os.Getpid()
	if visible && !cfg.KeepDescendants {
		c.tree = newTree(root, mark, scanner)
	}
	c.group = !visible && !cfg.KeepDescendants
	if !visible {
		root = entry{pid: c.pid}
	}
	// The watchdog starts second, while the process is busy loading.
	if err := watchdog.watch(mark, root, cfg); err != nil {
		c.abandon()
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	return c, nil
}

// abandon undoes a start that has failed.
func (c *child) abandon() {
	c.kill()
	c.wait()
	c.endDescendants()
}

func (c *child) wait() (code int, text string) {
	if c.tree != nil && adoptsOrphans() {
		exited := make(chan struct{})
		defer close(exited)
		go c.tree.reapOrphans(c.reapEvery, exited)
	}
	awaitExit(c.pid)
	state, err := c.process.Wait()
	if err != nil { // the host ignores SIGCHLD, or reaps children by itself
		return -1, "exit status unknown"
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), state.String()
	}
	return state.ExitCode(), state.String()
}

func (c *child) terminate() { _ = c.process.Signal(syscall.SIGTERM) }
func (c *child) kill()      { _ = c.process.Kill() }

func (c *child) noteDescendants() {
	if c.tree != nil {
		c.tree.note()
	}
}

func (c *child) endDescendants() {
	if c.group {
		_ = unix.Kill(-c.pid, unix.SIGKILL)
	}
	if c.tree == nil || c.tree.end() == nil {
		return
	}
	// The host is out of descriptors, most likely. The watchdog has its own.
	if c.setOffWatchdog() {
		_ = c.tree.end() // for the zombies
	} else {
		_ = retry(cleanWait, c.tree.end)
	}
}

// setOffWatchdog has the watchdog clean up now, and reports whether it did.
func (c *child) setOffWatchdog() bool {
	var members, sessions string
	if c.tree != nil {
		members, sessions = c.tree.known()
	}
	return c.watchdog.endNow(c.mark, members, sessions)
}

func (c *child) release() {
	// To remove a directory takes descriptors too.
	if _, err := os.Lstat(c.privateDir); err == nil {
		c.setOffWatchdog()
	}
	c.watchdog.forget(c.mark)
}

// pipe returns the two ends of a pipe that the child reads or writes.
func pipe(childReads bool) (ours, theirs *os.File, err error) {
	r, w, err := os.Pipe()
	if childReads {
		return w, r, err
	}
	return r, w, err
}

// awaitReadable waits in the runtime's poller, and so without a thread, until
// ready is true of fd. It closes fd, and gives up if fd cannot be polled.
func awaitReadable(fd int, ready func() bool) {
	_ = unix.SetNonblock(fd, true)
	f := os.NewFile(uintptr(fd), "process")
	defer f.Close()
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return ready() })
	}
}
