package agentrunner

import (
	"context"
	"encoding/json"
	"io"
)

// The files named driver hold the types that an adapter implements or is given.
// A program that only runs agents needs none of them.

// Launch says how to start an agent and talk to it.
//
// For adapters.
type Launch struct {
	// Command, if set, replaces [ProviderInfo.Command]. [Options.Command]
	// replaces both.
	Command string
	// Args are the default words, which [Options.Args] replaces. [Options.ExtraArgs]
	// and then Flags follow them. Neither may hold a prompt or a secret.
	Args, Flags []string
	// Env is applied after [Options.Env], in the same form.
	Env []string
	// Carrier is the whole command line of a program, such as ssh, that carries the
	// connection to an agent elsewhere. It runs in the host's own folder and environment,
	// in place of the above. The options about the agent's process are left to the adapter.
	Carrier []string
	// InProcess means that there is no process, and Connect gets a nil conn.
	InProcess bool
	// ReadsByShell means that the agent has no tools to read and search files
	// with, so that commands which only print files count as reads.
	ReadsByShell bool
	// LockMessages are what the agent says when it has lost a race for its own
	// state, as happens when several start at once. Such a start is tried again.
	LockMessages []string

	// Sharing, if set, lets conversations in a pool share the process.
	Sharing *Sharing

	// Connect does the handshake over the process's stdin and stdout. Its
	// context covers the handshake only. Closing conn ends the process, or
	// leaves one that is shared.
	Connect func(ctx context.Context, conn io.ReadWriteCloser) (Agent, error)
	// Explain, if set, may turn the stderr of a process that exited into a
	// better error than [ErrCrashed]. It returns nil if it has none.
	Explain func(stderr string) *Error
}

// An Agent is a connected process that holds one conversation. It may also
// implement the optional interfaces, such as [ModelLister].
//
// Its methods return an [*Error] for a failure that the agent reported, and the
// process is then used again, unless the kind is [ErrCrashed] or [ErrProtocol].
// Any other error means that the connection is lost: the process is ended, and
// the host learns its exit status and stderr. They return promptly when their
// context ends.
//
// For adapters.
type Agent interface {
	// Open starts, resumes or forks the conversation, as the host's options
	// say. It is called at most once, before any Prompt.
	Open(ctx context.Context) (Session, error)

	// Prompt sends p, reports what happens to t, and returns when the agent
	// has settled: after retries, compaction and subagents. Calls never overlap.
	//
	// When t.Interrupted() closes, Prompt makes the agent stop, running commands
	// included, and returns once it has. The context is not the host's: it ends
	// only when this package has given up on the process.
	Prompt(ctx context.Context, t *Turn, p Prompt) (Outcome, error)

	// Close waits for the agent's goroutines. The process has ended, or has been left.
	Close() error
}

// Session is a conversation that an [Agent] has opened.
//
// For adapters.
type Session struct {
	ID, Model, AgentVersion string
	// NativeSchema means that the agent has taken [Options.OutputSchema]. If it
	// has not, each prompt gets an instruction to follow the schema.
	NativeSchema bool
	// NativePlan means that the agent has a plan mode, which [Prompt.Plan] turns on
	// for one prompt. If it has not, such a prompt gets an instruction.
	NativePlan bool
}

// Outcome is how a prompt ended.
//
// For adapters.
type Outcome struct {
	// StopReason defaults to [StopCompleted]. [StopEmpty], and [StopInterrupted]
	// after the host's interrupt, are worked out for the agent.
	StopReason StopReason
	// Structured is the answer for [Options.OutputSchema], if the agent gives
	// it apart from the text.
	Structured json.RawMessage
}

// ToolInternal is the kind of a tool that changes only the agent's own state,
// such as its to-do list, and so needs no decision. Hosts see it as [ToolOther].
//
// For adapters.
const ToolInternal ToolKind = "internal"
