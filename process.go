package agentrunner

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/locate"
	"github.com/agentrunner/agentrunner/internal/proc"
)

// How long a process gets to exit after its stdin closes, before any signal.
const (
	exitGrace = 3 * time.Second // a healthy one, which may be saving its session
	failGrace = time.Second     // one that has already failed to answer
)

// A process is a running agent, as one connection sees it.
type process struct {
	info   ProviderInfo
	launch Launch
	tap    *tap
	began  time.Time

	name    string      // of the command, as it was given
	command proc.Config // the wrapper and the executable, with no arguments of the agent's
	config  proc.Config // the whole launch
	folder  os.FileInfo // that the agent works in; nil if that is not on this machine
	// needsFolder means that only conversations of that folder can share it.
	needsFolder bool

	child   *proc.Process // nil if the agent runs inside the host
	lease   *lease        // nil outside a pool
	tenancy *tenancy      // nil if the connection has the process to itself

	stopping atomic.Bool // we have begun to end it, or to leave it
	hungUp   atomic.Bool // it closed a pipe before that
	broken   atomic.Bool // its adapter has reported a crash or a broken protocol, or wants a new one
}

// configure works out the command line, the folder and the environment.
func (p *process) configure(h *Host) error {
	if len(p.launch.Carrier) > 0 {
		return p.configureCarrier()
	}
	o := &h.Options
	if p.name = cmp.Or(o.Command, p.launch.Command, p.info.Command); p.name == "" {
		return Errorf(ErrInvalidOptions, "%s needs the command that starts the agent", p.info.ID)
	}
	path, err := h.LookPath(p.name)
	var words []string
	if len(o.Wrapper) > 0 {
		words = slices.Concat(o.Wrapper[1:], []string{p.name})
		if path, err = h.LookPath(o.Wrapper[0]); err != nil {
			return Errorf(ErrNotInstalled, "cannot run the wrapper: %w", err)
		}
	}
	if err != nil {
		return notInstalled(p.info, p.name, err)
	}
	if p.folder, err = os.Stat(o.Dir); err != nil { // it can go while a runner lives
		return Errorf(ErrInvalidOptions, "cannot use the folder: %w", err)
	}
	p.command = proc.Config{Path: path, Args: words, Dir: o.Dir, Env: environ.Merge(h.env, p.launch.Env)}

	args := p.launch.Args
	if o.Args != nil {
		args = o.Args
	}
	p.config = p.command
	p.config.Args = slices.Concat(words, args, o.ExtraArgs, p.launch.Flags)
	p.config.PrivateDir, p.config.KeepDescendants = h.privateDir, o.KeepDescendants
	if o.Pool != nil {
		p.config.Watchdog = &o.Pool.watchdog
		p.needsFolder = p.launch.Sharing != nil && startsInFolder(h, p.launch.Sharing)
	}
	return nil
}

// configureCarrier is for the program that leads to an agent elsewhere. What it leaves
// running, such as the master connection of ssh, is not the agent's.
func (p *process) configureCarrier() error {
	p.name = p.launch.Carrier[0]
	path, env, err := locate.Command(p.name, os.Environ(), true)
	if err != nil {
		return Errorf(ErrNotInstalled, "cannot run %s: %w", p.name, err)
	}
	p.command = proc.Config{Path: path, Args: p.launch.Carrier[1:], Env: env, KeepDescendants: true}
	p.config = p.command
	return nil
}

// spawn starts the child, or joins a shared one.
func (p *process) spawn(h *Host) (err error) {
	if p.lease != nil && p.lease.slot.shared != nil {
		return p.join(h)
	}
	p.child, err = p.start(p.config)
	return err
}

func (p *process) start(config proc.Config) (*proc.Process, error) {
	child, err := proc.Start(config)
	if err != nil {
		return nil, notInstalled(p.info, p.name, err)
	}
	return child, nil
}

func (p *process) alive() bool {
	return !isClosed(p.exited()) && !p.hungUp.Load() && !p.stopping.Load()
}

// usable reports whether the process works, and its folder has not been replaced:
// commands would then run in the deleted one, or wherever the agent falls back to.
func (p *process) usable() bool {
	if !p.alive() || p.broken.Load() {
		return false
	}
	if p.folder == nil {
		return true
	}
	folder, err := os.Stat(p.command.Dir)
	return err == nil && os.SameFile(folder, p.folder)
}

// retire has a shared process replaced.
func (p *process) retire() {
	if p.tenancy != nil {
		p.lease.slot.retire()
	}
}

// mayBeLeft reports whether a process is retired, and leaving it would not mean to wait for its room.
func (p *process) mayBeLeft() bool { return p.tenancy != nil && p.lease.mayMove() }

func (p *process) isRetired() bool { return p.tenancy != nil && p.lease.slot.isRetired() }

func (p *process) exited() <-chan struct{} {
	if p.child == nil {
		return nil
	}
	return p.child.Exited()
}

// awaitEnd waits until the process has exited, or the connection has left it.
func (p *process) awaitEnd() {
	if p.tenancy == nil {
		<-p.exited()
		p.lease.release()
		return
	}
	select {
	case <-p.exited():
	case <-p.tenancy.left:
	}
}

func (p *process) pid() int {
	if p.child == nil {
		return 0
	}
	return p.child.PID()
}

func (p *process) stderr() string {
	switch {
	case p.tenancy != nil:
		return p.lease.slot.shared.secrets.Redact(p.child.Stderr())
	case p.child != nil:
		return p.child.Stderr()
	}
	return ""
}

// stop ends the process, or leaves it to the others that share it.
func (p *process) stop(grace time.Duration) {
	p.stopping.Store(true)
	switch {
	case p.tenancy != nil:
		p.tenancy.leave(grace)
	case p.child != nil:
		p.child.Stop(grace)
	}
	p.lease.release()
}

// pipes returns the connection to the child, or nil if there is no child.
func (p *process) pipes() io.ReadWriteCloser {
	switch {
	case p.tenancy != nil:
		return pipes{p, p.tenancy.port}
	case p.child != nil:
		return pipes{p, p.child}
	}
	return nil
}

type pipes struct {
	*process
	agent io.ReadWriter
}

func (p pipes) Read(b []byte) (int, error) {
	n, err := p.agent.Read(b)
	p.tap.observe(false, b[:n])
	p.noteHangUp(err)
	return n, err
}

func (p pipes) Write(b []byte) (int, error) {
	p.tap.observe(true, b)
	n, err := p.agent.Write(b)
	p.noteHangUp(err)
	return n, err
}

func (p pipes) Close() error {
	p.stop(failGrace)
	return nil
}

func (p pipes) noteHangUp(err error) {
	if err != nil && !p.stopping.Load() {
		p.hungUp.Store(true)
	}
}
