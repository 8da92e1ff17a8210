package cli

import (
	"errors"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

const (
	exitCanceled   = 130
	exitTerminated = 143
)

func exitCode(kind agentrunner.ErrorKind) int {
	switch kind {
	case agentrunner.ErrCanceled:
		return exitCanceled
	case agentrunner.ErrInvalidOptions, agentrunner.ErrUnsupported:
		return 2
	case agentrunner.ErrAuth:
		return 3
	case agentrunner.ErrNotInstalled:
		return 4
	case agentrunner.ErrRateLimited:
		return 5
	case agentrunner.ErrTimeout:
		return 6
	case agentrunner.ErrCrashed, agentrunner.ErrProtocol:
		return 7
	case agentrunner.ErrSessionNotFound, agentrunner.ErrSessionBusy:
		return 8
	}
	return 1
}

func invalid(format string, args ...any) error {
	return agentrunner.Errorf(agentrunner.ErrInvalidOptions, format, args...)
}

// asError returns the library's error in err, or makes one of the catch-all kind.
func asError(err error) *agentrunner.Error {
	if e, ok := errors.AsType[*agentrunner.Error](err); ok {
		return e
	}
	return agentrunner.Errorf(agentrunner.ErrProvider, "%v", err)
}

// A turnError is a failure that has been output as a turn's last event.
type turnError struct{ error }

func (e turnError) Unwrap() error { return e.error }

// report tells the user how the command ended, and returns its exit code.
func (a *app) report(err error) int {
	if a.stdout.failure != nil {
		err = a.stdout.failure
	}
	if err == nil {
		return 0
	}
	e := asError(err)
	if _, recorded := errors.AsType[turnError](err); a.json && !recorded {
		writeRecord(a.stdout, agentrunner.CodingAgentEvent{Type: agentrunner.EventError, Error: e})
	}
	message := explain(e)
	if a.json {
		message = oneLine(e.Message)
	}
	a.stderr.Print(term.Red, "agentrunner: ")
	a.stderr.Print(term.Plain, message+"\n")
	return exitCode(e.Kind)
}

// explain returns an error's message, and below it when a limit is lifted and what
// the agent last wrote to stderr.
func explain(e *agentrunner.Error) string {
	const shown = 10
	message := e.Message
	if !e.ResetsAt.IsZero() {
		message += "\nThe limit is lifted at " + localTime(e.ResetsAt) + "."
	}
	tail := lines(strings.TrimSpace(e.Stderr))
	alreadySaid := len(tail) == 1 && strings.Contains(e.Message, tail[0])
	if len(tail) == 0 || alreadySaid {
		return message
	}
	return message + "\nThe agent's stderr ended with:\n  " + strings.Join(tail[max(0, len(tail)-shown):], "\n  ")
}
