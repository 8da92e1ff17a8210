package agentrunner

import (
	"context"
	"encoding/json"
)

// These are what an Agent implements for the capabilities that it claims.

// A ModelLister is an [Agent] that can list its models, before or after Open
// and during a turn.
//
// For adapters.
type ModelLister interface {
	Models(ctx context.Context) ([]Model, error)
}

// A Configurer is an [Agent] that can change its model and effort between
// turns. It gets both; an empty one is left as it is. After an error, both
// must be as they were.
//
// For adapters.
type Configurer interface {
	Configure(ctx context.Context, model, effort string) error
}

// An Archive reads stored conversations. It is an [Agent], on which Open is
// then not called, or a [Provider] that needs no process for it.
//
// For adapters.
type Archive interface {
	// Sessions lists the conversations of h.Options.Dir.
	Sessions(ctx context.Context, h *Host) ([]SessionInfo, error)
	// History passes the conversation h.Options.SessionID to emit, which works
	// like [Turn.Emit], with an [EventUserMessage] for each prompt.
	History(ctx context.Context, h *Host, emit func(CodingAgentEvent)) error
}

// A Negotiator is an [Agent] that learned its capabilities in the handshake.
// They replace its provider's.
//
// For adapters.
type Negotiator interface {
	Capabilities() Capabilities
}

// A Renamer gives the stored conversation h.Options.SessionID a title, which
// [Archive.Sessions] then shows. Another process may have the conversation open.
// Like an [Archive], it is an [Agent] or a [Provider].
//
// For adapters.
type Renamer interface {
	RenameSession(ctx context.Context, h *Host, title string) error
}

// A Deleter deletes the stored conversation h.Options.SessionID, which no runner
// has open. Like an [Archive], it is an [Agent] or a [Provider].
//
// For adapters.
type Deleter interface {
	DeleteSession(ctx context.Context, h *Host) error
}

// An AccessSetter is an [Agent] whose own settings depend on the access level.
// One that puts every call to [Turn.Permit] at every level need not be.
//
// SetAccess is called after Open, at any time: also during a turn, and while the
// host decides a request. Calls never overlap. The level must hold from the next
// prompt on. The result says whether it also binds a turn that is running, from
// its next tool call and with its subagents. If not, and the level is lower, that
// turn is interrupted. After an [*Error], the level must be as it was.
//
// For adapters.
type AccessSetter interface {
	SetAccess(ctx context.Context, level Access) (bindsRunningTurn bool, err error)
}

// A CommandLister is an [Agent] that can list its commands, after Open and during
// a turn. A command that it leaves out is refused, so it lists aliases too.
//
// For adapters.
type CommandLister interface {
	Commands(ctx context.Context) ([]Command, error)
}

// An AccountReader is an [Agent] that can tell its account, after Open and during
// a turn. It reports a change with an [EventLimits].
//
// For adapters.
type AccountReader interface {
	Account(ctx context.Context) (Account, error)
}

// A Caller is an [Agent] that passes on a request of the host's, after Open and
// during a turn. Params is valid JSON, or nil. The agent's refusal is an [*Error].
//
// For adapters.
type Caller interface {
	Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
}

// A FileTaker is an [Agent] that can give its model files of some types, such as
// "application/pdf", in [Prompt.Files]. It is asked before each prompt.
//
// For adapters.
type FileTaker interface {
	TakesFile(mediaType string) bool
}

// A Rewinder is an [Agent] that can make its model forget. Both methods are called
// after Open, and between turns.
//
// For adapters.
type Rewinder interface {
	// Prompts lists the stored prompts that the conversation can go back to, oldest
	// first. It leaves out steers, as far as the agent tells them apart.
	Prompts(ctx context.Context) ([]StoredPrompt, error)
	// Forget drops the prompt with an id and all that follows it, also from what a
	// later process resumes and from [Archive.History]. It changes no other file.
	Forget(ctx context.Context, id string) error
}

// StoredPrompt is where a turn begins in a stored conversation.
//
// For adapters.
type StoredPrompt struct {
	ID string
	// Text is as the host wrote it, also for a command if that can be told.
	Text string
}
