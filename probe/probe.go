// Package probe lets a provider say how providers.Detect should examine its
// command. Programs that only run or detect agents do not need it.
package probe

import "context"

// A Prober is an agentrunner.Provider that knows how its command is examined.
// Any other provider is treated as if it had the zero [Spec].
type Prober interface {
	Detection() Spec
}

// A Spec says how to examine one command. Every field is optional. Its
// functions must not sign in, call a model or change the user's files.
type Spec struct {
	// OldestTested is the oldest version that is known to work.
	OldestTested string
	// Version asks the command for its version. Nil is VersionFlag("--version").
	Version func(context.Context, Command) (string, error)
	// Auth tells whether the command has credentials. Nil is [AuthUnknown].
	Auth func(context.Context, Command) Auth
	// Needs holds, by name, the commands that this one starts in turn.
	Needs map[string]Spec
}

// Auth says whether an agent has credentials. It does not say whether their
// service will accept them: only a turn can tell.
type Auth string

// The values of [Auth].
const (
	AuthSignedIn  Auth = "signed_in"
	AuthSignedOut Auth = "signed_out"
	// AuthUnknown is for an agent that could not be asked, or that may have
	// credentials where a probe does not look, or need none.
	AuthUnknown Auth = "unknown"
)
