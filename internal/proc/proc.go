// Package proc runs a child process so that nothing it starts outlives it or
// the host, and so that no wait on it or on its pipes is unbounded.
//
// On Linux and macOS the child leads a session of its own, its descendants are
// found in the process table, and a shell that waits on a socket cleans up
// after a host that was killed. On Windows a Job Object does both.
package proc

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// termWait is how long the process has between SIGTERM and SIGKILL.
	termWait = 1500 * time.Millisecond
	// reportWait is the longest that ending the descendants delays Exited.
	reportWait = 600 * time.Millisecond
	// killWait bounds the wait for what was killed. Only a process that is
	// stuck in the kernel, or that belongs to another user, takes so long.
	killWait = 2 * time.Second
	// cleanWait bounds the clean-up after the process's exit. Its steps have
	// bounds of their own, so this is for a system call that hangs, or a table
	// of processes that stays unreadable.
	cleanWait = 30 * time.Second
)

// Config describes a process to start.
type Config struct {
	// Path is the program's absolute path.
	Path string
	// Args are the arguments, without the program's name.
	Args []string
	// Dir is the working directory; empty means the host's.
	Dir string
	// Env is the whole environment; nil means the host's.
	Env []string
	// PrivateDir, if set, is removed once the tree has ended, also when Start
	// fails or the host is killed.
	PrivateDir string
	// KeepDescendants leaves running whatever the process has started.
	KeepDescendants bool
	// Watchdog, if set, is shared with other processes. Nil is one of its own.
	Watchdog *Watchdog

	// haste, if set, replaces termWait, reapEvery and the watchdog's waits. It is for tests.
	haste time.Duration
}

// Process is a started process. Its methods are safe for concurrent use. The
// caller must call Stop, also after the process has exited by itself.
type Process struct {
	child      *child
	privateDir string
	termWait   time.Duration

	stdin          *os.File
	stdout, stderr *output
	tail           tail

	code int // code and text are set before exited is closed
	text string

	reaped  chan struct{} // the process itself is gone
	exited  chan struct{} // and its status and stderr are final
	cleaned chan struct{} // and so are the descendants and the private files

	stop sync.Once
}

// Start starts a process with pipes for its standard streams.
func Start(cfg Config) (_ *Process, err error) {
	var ours, theirs [3]*os.File
	defer func() {
		closeAll(theirs[:])
		if err != nil {
			closeAll(ours[:])
			removeAll(cfg.PrivateDir)
		}
	}()
	if cfg.Env == nil {
		cfg.Env = os.Environ()
	}
	for _, dir := range []*string{&cfg.Dir, &cfg.PrivateDir} {
		if *dir == "" {
			continue
		}
		// Left to the system, a missing directory reads as a missing program.
		if _, err := os.Stat(*dir); err != nil {
			return nil, err
		}
		abs, err := filepath.Abs(*dir)
		if err != nil {
			return nil, err
		}
		*dir = abs
	}
	for i := range ours {
		if ours[i], theirs[i], err = pipe(i == 0); err != nil {
			return nil, err
		}
	}
	c, err := startChild(cfg, theirs)
	if err != nil {
		return nil, err
	}
	p := &Process{
		child:      c,
		privateDir: cfg.PrivateDir,
		termWait:   cmp.Or(cfg.haste, termWait),
		stdin:      ours[0],
		stdout:     &output{file: ours[1]},
		stderr:     &output{file: ours[2]},
		reaped:     make(chan struct{}),
		exited:     make(chan struct{}),
		cleaned:    make(chan struct{}),
	}
	go p.supervise()
	return p, nil
}

// supervise drains stderr, waits for the exit and cleans up after it.
func (p *Process) supervise() {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.CopyBuffer(&p.tail, p.stderr, make([]byte, 4<<10))
	}()

	p.code, p.text = p.child.wait()
	close(p.reaped)
	p.stdin.Close()

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		p.child.endDescendants()
		removeAll(p.privateDir)
		p.child.release()
	}()
	await(ended, reportWait)

	p.stdout.finish()
	p.stderr.finish()
	<-drained
	close(p.exited)
	<-ended
	close(p.cleaned)
}

// Read reads the process's stdout. All that the process wrote stays readable
// from its exit until Stop, and io.EOF follows even if a descendant still
// holds the pipe.
func (p *Process) Read(b []byte) (int, error) { return p.stdout.Read(b) }

// Write writes to the process's stdin. A blocked Write fails when the process
// exits or Stop is called.
func (p *Process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// CloseStdin gives the process the end of its input, and lets it run on.
func (p *Process) CloseStdin() { p.stdin.Close() }

// PID returns the process's id.
func (p *Process) PID() int { return p.child.pid }

// Exited is closed once the process has exited and Status and Stderr are final.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Status returns the exit code, 128+n after signal n, and a text such as
// "exit status 3" or "signal: killed". Before Exited it returns -1.
func (p *Process) Status() (code int, text string) {
	select {
	case <-p.exited:
		return p.code, p.text
	default:
		return -1, "still running"
	}
}

// Stderr returns the last 8 KiB of the process's stderr.
func (p *Process) Stderr() string { return p.tail.String() }

// Stop closes stdin and gives the process grace to exit, then SIGTERM and
// 1.5 s more, then kills it. It returns when the tree has ended, the private
// directory is gone and the pipes are closed. Further calls wait for the first.
func (p *Process) Stop(grace time.Duration) {
	p.stop.Do(func() {
		p.shutDown(grace)
		if await(p.reaped, killWait+time.Second) { // gives up on a process that cannot be killed
			await(p.cleaned, cleanWait)
		}
		closeAll([]*os.File{p.stdin, p.stdout.file, p.stderr.file})
	})
}

func (p *Process) shutDown(grace time.Duration) {
	// Each step may end the process, and with it the parent chain that leads
	// to its descendants.
	p.child.noteDescendants()
	p.stdin.Close()
	if await(p.reaped, grace) {
		return
	}
	p.child.noteDescendants()
	p.child.terminate()
	if await(p.reaped, p.termWait) {
		return
	}
	p.child.noteDescendants()
	p.child.kill()
}

// await reports whether done was closed within limit.
func await(done <-chan struct{}, limit time.Duration) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}

// poll calls done, less and less often, until it is true or limit has passed.
func poll(limit time.Duration, done func() bool) {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done() && time.Now().Before(deadline); pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
	}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}

// removeAll tries for a while, because on Windows a file stays locked for a
// moment after the process that had it open.
func removeAll(dir string) {
	if dir != "" {
		poll(500*time.Millisecond, func() bool { return os.RemoveAll(dir) == nil })
	}
}
