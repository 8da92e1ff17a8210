package agentrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/proc"
)

// How long a process gets to exit after its stdin closes, before any signal.
const (
	exitGrace = 3 * time.Second // a healthy one, which may be saving its session
	failGrace = time.Second     // one that has already failed to answer
)

const versionTimeout = 1500 * time.Millisecond

// A link is one process of an agent, and the connection to it.
type link struct {
	host         *Host
	launch       Launch
	agent        Agent
	nativeSchema bool
	tap          *tap

	process *proc.Process // nil if the agent runs in ours
	command proc.Config   // the wrapper and the executable, with no arguments of the agent's
	// hungUp means that the agent closed a pipe before we began to stop it.
	hungUp, stopping atomic.Bool
}

// launch starts the provider's process.
func (r *Runner) launch(h *Host) (*link, *Error) {
	spec, err := r.opts.Provider.Launch(h)
	l := &link{host: h, launch: spec}
	if err == nil && !spec.InProcess {
		err = l.spawn()
	}
	if err != nil {
		h.removeFiles()
		return nil, asError(err, ErrProvider)
	}
	r.permissions.setProcess(h.privateDir, spec.ReadsByShell)
	r.lockMessages = spec.LockMessages
	l.tap = newTap(&r.opts, &r.secrets)
	return l, nil
}

func (l *link) spawn() error {
	h, r := l.host, l.host.runner
	name := cmp.Or(h.Options.Command, l.launch.Command, r.info.Command)
	if name == "" {
		return Errorf(ErrInvalidOptions, "%s needs the command that starts the agent", r.info.ID)
	}
	path, err := h.LookPath(name)
	var words []string
	if wrapper := h.Options.Wrapper; len(wrapper) > 0 {
		words = slices.Concat(wrapper[1:], []string{name})
		if path, err = h.LookPath(wrapper[0]); err != nil {
			return Errorf(ErrNotInstalled, "cannot run the wrapper: %v", err)
		}
	}
	if err != nil {
		return notInstalled(r.info, name, err)
	}
	l.command = proc.Config{Path: path, Args: words, Dir: h.Options.Dir, Env: environ.Merge(h.env, l.launch.Env)}
	r.secrets.AddEnv(l.command.Env)

	config, args := l.command, l.launch.Args
	if h.Options.Args != nil {
		args = h.Options.Args
	}
	config.Args = slices.Concat(words, args, l.launch.Flags)
	config.PrivateDir, config.KeepDescendants = h.privateDir, h.Options.KeepDescendants
	if l.process, err = proc.Start(config); err != nil {
		if _, err := os.Stat(config.Dir); err != nil { // it can go while a runner lives
			return Errorf(ErrInvalidOptions, "cannot use the folder: %v", err)
		}
		return notInstalled(r.info, name, err)
	}
	return nil
}

func notInstalled(info ProviderInfo, name string, cause error) *Error {
	err := Errorf(ErrNotInstalled, "cannot run %s: %v", name, cause)
	if errors.Is(cause, exec.ErrNotFound) {
		err.Message = name + " was not found"
	}
	if info.Install != "" {
		err.Message += "; install it with: " + info.Install
	}
	return err
}

// conn returns the process's stdin and stdout, or nil if there is no process.
func (l *link) conn() io.ReadWriteCloser {
	if l.process == nil {
		return nil
	}
	return pipes{l}
}

type pipes struct{ *link }

func (p pipes) Read(b []byte) (int, error) {
	n, err := p.process.Read(b)
	p.tap.observe(false, b[:n])
	return n, p.note(err)
}

func (p pipes) Write(b []byte) (int, error) {
	p.tap.observe(true, b)
	n, err := p.process.Write(b)
	return n, p.note(err)
}

func (p pipes) Close() error {
	p.stop(failGrace)
	return nil
}

func (p pipes) note(err error) error {
	if err != nil && !p.stopping.Load() {
		p.hungUp.Store(true)
	}
	return err
}

func (l *link) exited() <-chan struct{} {
	if l.process == nil {
		return nil
	}
	return l.process.Exited()
}

func (l *link) alive() bool {
	select {
	case <-l.exited():
		return false
	default:
		return !l.hungUp.Load() && !l.stopping.Load()
	}
}

func (l *link) pid() int {
	if l.process == nil {
		return 0
	}
	return l.process.PID()
}

func (l *link) stderr() string {
	if l.process == nil {
		return ""
	}
	return l.process.Stderr()
}

func (l *link) stop(grace time.Duration) {
	l.stopping.Store(true)
	if l.process != nil {
		l.process.Stop(grace)
	}
}

// close ends the process and waits for the agent's goroutines.
func (l *link) close(grace time.Duration) {
	l.stop(grace)
	if l.agent != nil {
		_ = l.agent.Close()
	}
	l.host.removeFiles()
}

// explain turns an agent's error into the host's, and reports whether the
// process can take more work.
func (l *link) explain(err error) (failure *Error, usable bool) {
	id := l.host.runner.info.ID
	typed, isTyped := errors.AsType[*Error](err)
	switch {
	case isTyped && typed.Kind != ErrCrashed && typed.Kind != ErrProtocol:
		return new(*typed), true
	case isTyped:
		failure = new(*typed)
	case !l.hungUp.Load():
		failure = Errorf(ErrProtocol, "%s: %v", id, err)
	default:
		failure = Errorf(ErrCrashed, "%s closed its connection", id)
		select {
		case <-l.exited():
			code, status := l.process.Status()
			failure.Message, failure.ExitCode = fmt.Sprintf("%s ended (%s)", id, status), &code
		case <-time.After(failGrace):
		}
		if line := lastWords(l.stderr()); line != "" {
			failure.Message += ": " + line
		}
	}
	failure.Stderr = cmp.Or(failure.Stderr, l.stderr())
	if l.launch.Explain != nil && failure.Kind == ErrCrashed {
		if better := l.launch.Explain(failure.Stderr); better != nil {
			failure.Kind, failure.Message, failure.Retryable = better.Kind, better.Message, better.Retryable
		}
	}
	return failure, false
}

var (
	terminalCodes = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	errorLine     = regexp.MustCompile(`(?i)\b(?:error|fatal|panic)`)
	rejectedFlag  = regexp.MustCompile(`(?i)(?:unknown|unrecognized|unexpected|invalid) (?:option|flag|argument|command|subcommand)`)
)

// lastWords picks the line of stderr that most likely says why a process ended.
func lastWords(stderr string) (words string) {
	stderr = terminalCodes.ReplaceAllString(stderr, "")
	for _, line := range slices.Backward(strings.Split(strings.TrimSpace(stderr), "\n")) {
		if words == "" {
			words = line
		}
		if errorLine.MatchString(line) {
			words = line
			break
		}
	}
	// A line is left out rather than cut, which could halve a secret.
	if len(words) > 4*maxTitle {
		return ""
	}
	return strings.TrimSpace(words)
}

// addVersion names the agent's version in the error of a launch whose flags
// were rejected. Nothing is tried with other flags: they hold the access level.
func (l *link) addVersion(ctx context.Context, failure *Error) {
	if failure.Kind != ErrCrashed || l.process == nil || !rejectedFlag.MatchString(failure.Stderr) {
		return
	}
	version := "this version"
	config := l.command
	config.Args = append(slices.Clip(config.Args), "--version")
	if p, err := proc.Start(config); err == nil {
		ctx, cancel := context.WithTimeout(ctx, versionTimeout)
		context.AfterFunc(ctx, func() { p.Stop(0) })
		out, _ := io.ReadAll(io.LimitReader(p, 1024))
		cancel()
		p.Stop(0)
		if line := oneLine(string(out)); line != "" {
			version = "version " + line
		}
	}
	failure.Retryable = false
	failure.Message += "; " + version + " does not take the launch arguments, so it may be too old or too new"
}
