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

// A process is one running agent. It knows nothing of conversations.
type process struct {
	info   ProviderInfo
	launch Launch
	tap    *tap
	began  time.Time

	child   *proc.Process // nil if the agent runs inside the host
	command proc.Config   // the wrapper and the executable, with no arguments of the agent's
	folder  os.FileInfo   // that it was started in; nil if the agent does not work there

	stopping atomic.Bool // we have begun to end it
	hungUp   atomic.Bool // it closed a pipe before that
	broken   atomic.Bool // its adapter has reported a crash or a broken protocol, or wants a new one
}

// spawn starts the child.
func (p *process) spawn(h *Host) error {
	if len(p.launch.Carrier) > 0 {
		return p.spawnCarrier()
	}
	o := &h.Options
	name := cmp.Or(o.Command, p.launch.Command, p.info.Command)
	if name == "" {
		return Errorf(ErrInvalidOptions, "%s needs the command that starts the agent", p.info.ID)
	}
	path, err := h.LookPath(name)
	var words []string
	if len(o.Wrapper) > 0 {
		words = slices.Concat(o.Wrapper[1:], []string{name})
		if path, err = h.LookPath(o.Wrapper[0]); err != nil {
			return Errorf(ErrNotInstalled, "cannot run the wrapper: %w", err)
		}
	}
	if err != nil {
		return notInstalled(p.info, name, err)
	}
	if p.folder, err = os.Stat(o.Dir); err != nil { // it can go while a runner lives
		return Errorf(ErrInvalidOptions, "cannot use the folder: %w", err)
	}
	p.command = proc.Config{Path: path, Args: words, Dir: o.Dir, Env: environ.Merge(h.env, p.launch.Env)}

	config, args := p.command, p.launch.Args
	if o.Args != nil {
		args = o.Args
	}
	config.Args = slices.Concat(words, args, o.ExtraArgs, p.launch.Flags)
	config.PrivateDir, config.KeepDescendants = h.privateDir, o.KeepDescendants
	if p.child, err = proc.Start(config); err != nil {
		return notInstalled(p.info, name, err)
	}
	return nil
}

// spawnCarrier starts the program that leads to an agent elsewhere. What it leaves
// running, such as the master connection of ssh, is not the agent's.
func (p *process) spawnCarrier() error {
	name := p.launch.Carrier[0]
	path, env, err := locate.Command(name, os.Environ(), true)
	if err == nil {
		p.command = proc.Config{Path: path, Args: p.launch.Carrier[1:], Env: env, KeepDescendants: true}
		p.child, err = proc.Start(p.command)
	}
	if err != nil {
		return Errorf(ErrNotInstalled, "cannot run %s: %w", name, err)
	}
	return nil
}

func (p *process) alive() bool {
	select {
	case <-p.exited():
		return false
	default:
		return !p.hungUp.Load() && !p.stopping.Load()
	}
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

func (p *process) exited() <-chan struct{} {
	if p.child == nil {
		return nil
	}
	return p.child.Exited()
}

func (p *process) pid() int {
	if p.child == nil {
		return 0
	}
	return p.child.PID()
}

func (p *process) stderr() string {
	if p.child == nil {
		return ""
	}
	return p.child.Stderr()
}

func (p *process) stop(grace time.Duration) {
	p.stopping.Store(true)
	if p.child != nil {
		p.child.Stop(grace)
	}
}

// pipes returns the child's stdin and stdout, or nil if there is no child.
func (p *process) pipes() io.ReadWriteCloser {
	if p.child == nil {
		return nil
	}
	return pipes{p}
}

type pipes struct{ *process }

func (p pipes) Read(b []byte) (int, error) {
	n, err := p.child.Read(b)
	p.tap.observe(false, b[:n])
	p.noteHangUp(err)
	return n, err
}

func (p pipes) Write(b []byte) (int, error) {
	p.tap.observe(true, b)
	n, err := p.child.Write(b)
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
