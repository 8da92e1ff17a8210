package agentrunner

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// ErrorKind says what went wrong. Test for one with [errors.Is].
type ErrorKind string

// The kinds of error.
const (
	ErrInvalidOptions  ErrorKind = "invalid_options"
	ErrNotInstalled    ErrorKind = "not_installed"
	ErrAuth            ErrorKind = "auth"
	ErrRateLimited     ErrorKind = "rate_limited"
	ErrContextExceeded ErrorKind = "context_exceeded"
	ErrSessionNotFound ErrorKind = "session_not_found"
	ErrSessionBusy     ErrorKind = "session_busy" // a turn is running, or another runner has the conversation
	ErrUnsupported     ErrorKind = "unsupported"
	ErrInvalidOutput   ErrorKind = "invalid_output" // the answer does not fit the schema
	ErrTimeout         ErrorKind = "timeout"        // also matches context.DeadlineExceeded
	ErrCanceled        ErrorKind = "canceled"       // also matches context.Canceled
	ErrCrashed         ErrorKind = "crashed"
	ErrProtocol        ErrorKind = "protocol"
	ErrProvider        ErrorKind = "provider" // any other failure of the agent or its model
)

// Error returns the kind's name.
func (k ErrorKind) Error() string { return string(k) }

// Error is a failure, with the facts. Get it with [errors.As].
type Error struct {
	Kind ErrorKind `json:"kind"`
	// Message names the cause and, where it can, what to do.
	Message string `json:"message"`
	// Retryable means that the same request may work later.
	Retryable bool `json:"retryable"`
	// ResetsAt is when the limit behind an [ErrRateLimited] is lifted, or zero if
	// that is not known.
	ResetsAt time.Time `json:"resetsAt,omitzero"`
	// Stderr is the end of what a failed process wrote there, secrets redacted.
	Stderr string `json:"stderr,omitempty"`
	// ExitCode is set if the process exited; it is 128+n after signal n.
	ExitCode *int `json:"exitCode,omitempty"`
	// Err is the cause on the host's side, if there is one, such as a missing
	// file or what the host gave as the reason for a cancel. JSON leaves it out.
	Err error `json:"-"`
}

// Error returns the kind and the message.
func (e *Error) Error() string { return string(e.Kind) + ": " + e.Message }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Is reports whether target is e's kind, or the standard library's error for it.
func (e *Error) Is(target error) bool {
	switch target {
	case context.Canceled:
		return e.Kind == ErrCanceled
	case context.DeadlineExceeded:
		return e.Kind == ErrTimeout
	case exec.ErrNotFound:
		return e.Kind == ErrNotInstalled
	}
	return target == e.Kind
}

// isFatal reports whether the agent's process can take no more work after e.
func (e *Error) isFatal() bool { return e.Kind == ErrCrashed || e.Kind == ErrProtocol }

// Errorf returns an error of the given kind. As with [fmt.Errorf], a %w in the
// format names the cause.
//
// For adapters.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{
		Kind: kind, Message: err.Error(), Err: errors.Unwrap(err),
		Retryable: kind == ErrRateLimited || kind == ErrTimeout || kind == ErrCrashed || kind == ErrSessionBusy,
	}
}

// asError returns a copy of err if it is typed, and else gives it a kind.
func asError(err error, kind ErrorKind) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return new(*e)
	}
	return Errorf(kind, "%w", err)
}

// An ownCause is why this package ended a context. The host's context can have
// an [*Error] as its cause too, as in an errgroup, but that is another turn's.
type ownCause struct{ err *Error }

func (c ownCause) Error() string { return c.err.Error() }

func causef(kind ErrorKind, format string, args ...any) error {
	return ownCause{Errorf(kind, format, args...)}
}

// contextError returns the error for a context that has ended.
func contextError(ctx context.Context) *Error {
	cause := context.Cause(ctx)
	if own, ok := errors.AsType[ownCause](cause); ok {
		return new(*own.err)
	}
	if given, ok := errors.AsType[*Error](cause); ok {
		if errors.Is(given, ctx.Err()) { // the host's own words for a cancel or a timeout
			return new(*given)
		}
		cause = foreignCause{cause}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Errorf(ErrTimeout, "the agent did not finish in time: %w", cause)
	}
	return Errorf(ErrCanceled, "%w", cause)
}

// A foreignCause is another turn's error, for which the host has cancelled this
// one. [errors.Is] finds that error, but not its kind, which is not this turn's.
type foreignCause struct{ error }

func (c foreignCause) Is(target error) bool {
	_, isKind := errors.AsType[ErrorKind](target)
	return !isKind && errors.Is(c.error, target)
}
