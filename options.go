package agentrunner

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"
)

// Options say which agent to run, where, and what it may do. Only Provider is
// required. An option that the provider cannot honour is an [ErrUnsupported]
// before any prompt is sent; [Provider.Capabilities] tells beforehand.
type Options struct {
	// Provider is the agent. Package providers has a function for each, and package
	// remote runs one elsewhere, which moves the folders below to that side.
	Provider Provider
	// Dir is the folder that the agent works in. Empty is the current one.
	Dir string
	// Model and Effort are the agent's own names for them; see [ListModels].
	// Empty leaves the agent's default. One that the agent rejects is an error.
	Model, Effort string

	// SystemPrompt is added to the agent's own.
	SystemPrompt string
	// Skills are made known to the model.
	Skills []Skill
	// MCPServers are ready before the first turn. One that fails to start is
	// reported by a notice.
	MCPServers []MCPServer
	// OutputSchema is a JSON Schema for the answer of every turn. The answer
	// is validated, and one that does not fit is an [ErrInvalidOutput].
	OutputSchema json.RawMessage

	// SessionID resumes a conversation, without replaying it. One that cannot
	// be resumed is an error, never a fresh start. One that another runner has
	// open, in any process, is an [ErrSessionBusy].
	SessionID string
	// Fork continues in a copy of SessionID and leaves the original as it is.
	Fork bool

	// Access is what the agent may do, until [Runner.SetAccess]. The zero value is
	// [AccessAsk] if OnPermission is set, and [AccessReadOnly] if not.
	Access Access
	// OnPermission decides a request that Access leaves to the host. It may be
	// called concurrently, and its context ends when the request is withdrawn.
	// If it is nil, fails or panics, the request is denied and the turn goes on.
	OnPermission func(context.Context, PermissionRequest) (Decision, error)
	// OnQuestion answers what the agent asks its user, and is called in the
	// same way. If it is nil, fails or panics, the question is declined.
	OnQuestion func(context.Context, QuestionRequest) (Answer, error)
	// ReadDirs are folders besides Dir that the agent may read and search.
	// WriteDirs are readable too, and count as inside Dir for edits.
	ReadDirs, WriteDirs []string
	// TrustProject lets the hooks, plugins and MCP servers that Dir configures
	// run. Its instructions, such as AGENTS.md, reach the model either way.
	TrustProject bool

	// Command replaces the provider's executable. A bare name is looked up in
	// PATH and then, unless Env sets PATH, in the usual install folders.
	Command string
	// Args, if not nil, replaces the provider's default words, such as "acp".
	// Flags that hold the protocol and the access level still follow them.
	Args []string
	// ExtraArgs follow the default words, or Args. A flag that ours would
	// override is an [ErrUnsupported].
	ExtraArgs []string
	// Wrapper is a command to run the agent under, such as a sandbox: the
	// launch is Wrapper, Command, Args. Command need not exist outside it. The
	// temporary folder must be visible inside, as it holds private files.
	Wrapper []string
	// Env changes the host's environment for the agent: "KEY=value" sets a
	// variable and a bare "KEY" unsets it.
	Env []string
	// KeepDescendants leaves processes that the agent started, such as a dev
	// server, running when the agent ends.
	KeepDescendants bool

	// Pool, if set, holds the agent's process, which other conversations may share.
	Pool *Pool

	// StartTimeout bounds the launch and the handshake, but not the wait for room
	// in a pool. Zero is 60 seconds.
	StartTimeout time.Duration
	// IdleTimeout ends a turn in which nothing happens for so long, not
	// counting the time that a tool runs or the host decides. Zero is 30 minutes.
	IdleTimeout time.Duration
	// RetryTimeout ends a turn whose model calls have failed for so long, with the
	// last of those failures. Zero leaves it to the agent when to give up.
	RetryTimeout time.Duration
	// SleepAfter makes a runner that has been idle for so long give up its process.
	// Its next turn resumes, with the same model, level and remembered approvals.
	// Work in the background keeps it awake. Zero is never.
	SleepAfter time.Duration
	// Budget limits what each turn may spend. The zero value is no limit.
	Budget Budget

	// OnBackground gets, in order, what a warm agent says outside the host's turns.
	// A turn that the agent starts by itself ends with done or error like any
	// other. It is not called after [Runner.Close] has returned.
	OnBackground func(CodingAgentEvent)
	// OnRaw gets each line of the agent's protocol, secrets included. It runs
	// while the pipe waits, so it must be quick and must not call the Runner.
	OnRaw func(RawMessage)
	// Logger gets phase timings and, at debug level, the protocol with prompts
	// and secrets redacted. Its handler must not call the Runner. Nil is silent.
	Logger *slog.Logger
}

// Skill is a folder of instructions that the model reads when it needs them.
type Skill struct {
	// Name defaults to the folder's name.
	Name string `json:"name,omitempty"`
	// Path is the folder or its SKILL.md.
	Path string `json:"path"`
}

// MCPServer is a Model Context Protocol server for the agent to use. It has
// either a Command, for stdio, or a URL, for streamable HTTP.
type MCPServer struct {
	// Name is made of letters, digits, "_" and "-".
	Name    string            `json:"name"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Ask puts the server's tools under [Options.Access] like any other change.
	// Without it they are always allowed, since the host chose them.
	Ask bool `json:"ask,omitempty"`
}

// RawMessage is one line of an agent's protocol.
type RawMessage struct {
	// Sent is true for a line to the agent and false for one from it.
	Sent bool
	// Line has no line ending and need not be JSON. The receiver may keep it.
	Line []byte
}
