package agentrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/agentrunner/agentrunner/internal/proc"
)

// This file works out why a process did not start, or has failed.

const versionTimeout = 1500 * time.Millisecond

func notInstalled(info ProviderInfo, name string, cause error) *Error {
	err := Errorf(ErrNotInstalled, "cannot run %s: %w", name, cause)
	if errors.Is(cause, exec.ErrNotFound) {
		err.Message = name + " was not found"
	}
	if info.Install != "" {
		err.Message += "; install it with: " + info.Install
	}
	return err
}

// launchError returns the error for a process that did not start. A shortage of
// the system's is never a missing program, whichever step met it.
func launchError(err error) *Error {
	for _, shortage := range []error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM, syscall.ENOSPC, syscall.ETXTBSY} {
		if errors.Is(err, shortage) {
			return &Error{Kind: ErrProvider, Message: "the system cannot start the agent at present: " + shortage.Error(), Retryable: true, Err: shortage}
		}
	}
	return asError(err, ErrProvider)
}

// lockedDatabase matches SQLite's words, which reach us through many agents.
var lockedDatabase = regexp.MustCompile(`(?i)database (?:table )?is locked|SQLITE_(?:BUSY|LOCKED)`)

// lostRace reports whether a start failed because another had the agent's state locked.
func (p *process) lostRace(err *Error) bool {
	said := strings.ToLower(err.Message + err.Stderr)
	saidIt := func(message string) bool { return strings.Contains(said, strings.ToLower(message)) }
	return lockedDatabase.MatchString(said) || slices.ContainsFunc(p.launch.LockMessages, saidIt)
}

// explain turns an agent's error into the host's, and reports whether the
// process can take more work.
func (p *process) explain(err error) (failure *Error, usable bool) {
	id := p.info.ID
	if p.info.Remote {
		id = "the connection to " + id
	}
	typed, isTyped := errors.AsType[*Error](err)
	switch {
	case isTyped && (!typed.isFatal() || p.info.Remote): // a far side replaces its agent by itself
		return new(*typed), true
	case isTyped:
		failure = new(*typed)
	case !p.hungUp.Load():
		failure = Errorf(ErrProtocol, "%s: %w", id, err)
	default:
		failure = Errorf(ErrCrashed, "%s closed its connection", p.info.ID)
		select {
		case <-p.exited():
			code, status := p.child.Status()
			failure.Message, failure.ExitCode = fmt.Sprintf("%s ended (%s)", id, status), &code
		case <-time.After(failGrace):
		}
		if line := lastWords(p.stderr()); line != "" {
			failure.Message += ": " + line
		}
	}
	failure.Stderr = cmp.Or(failure.Stderr, p.stderr())
	if p.launch.Explain != nil && failure.Kind == ErrCrashed {
		if better := p.launch.Explain(failure.Stderr); better != nil {
			failure.Kind, failure.Message, failure.Retryable = better.Kind, better.Message, better.Retryable
		}
	}
	p.broken.Store(true)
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
func (p *process) addVersion(ctx context.Context, failure *Error) {
	if failure.Kind != ErrCrashed || p.child == nil || p.info.Remote || !rejectedFlag.MatchString(failure.Stderr) {
		return
	}
	version := "this version"
	config := p.command
	config.Args = append(slices.Clip(config.Args), "--version")
	if child, err := proc.Start(config); err == nil {
		ctx, cancel := context.WithTimeout(ctx, versionTimeout)
		context.AfterFunc(ctx, func() { child.Stop(0) })
		out, _ := io.ReadAll(io.LimitReader(child, 1024))
		cancel()
		child.Stop(0)
		if line := oneLine(string(out)); line != "" {
			version = "version " + line
		}
	}
	failure.Retryable = false
	failure.Message += "; " + version + " does not take the launch arguments, so it may be too old or too new"
}
