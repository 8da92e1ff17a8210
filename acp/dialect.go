package acp

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner"
)

// A Dialect is what is peculiar to one agent. Every field is optional.
//
// Its fields are in groups, by when they run and what they may wait for.
type Dialect struct {
	// SETTINGS. These are read once the dialect has been made.

	// Command, Flags, Env, LockMessages and Explain are as in [agentrunner.Launch].
	Command                  string
	Flags, Env, LockMessages []string
	Explain                  func(stderr string) *agentrunner.Error
	// Sharing is as in [agentrunner.Launch]. Its Subjects defaults to [Subjects].
	Sharing *agentrunner.Sharing
	// ClientMeta and SessionMeta are sent as the _meta of the client's
	// capabilities and of the request that opens the conversation.
	ClientMeta, SessionMeta any
	// InitializeMeta is sent as the _meta of the handshake's request.
	InitializeMeta any

	// OwnInstructions means that the dialect gives the agent the host's
	// Instructions. If not, they are the protocol's system prompt where the agent
	// takes one, and else follow the first prompt in a <system> block.
	OwnInstructions bool
	// OwnMCP means that the dialect gives the agent the host's MCP servers.
	OwnMCP bool
	// OwnFork means that the launch does the forking, so that session/new opens
	// the copy.
	OwnFork bool
	// OwnPlan means that the dialect puts the agent in its plan mode for a prompt
	// with Plan, where [Provider.PlanMode] would not do.
	OwnPlan bool
	// Orderly means that the agent is known to send no part of a turn or of a
	// replay after its reply. If not, the next prompt waits for a short silence.
	Orderly bool
	// Anchored means that a resumed conversation works in the folder where it
	// began, so that one which session/list shows in another folder is refused.
	Anchored bool
	// StopPrompt is sent to stop a turn of the agent's own, if a cancel reaches only
	// a prompt's. It must be a command that does nothing else.
	StopPrompt string

	// CALLS. These run on the caller's goroutine, and may wait for the agent.
	// State that they share with the next group needs a lock of its own.

	// Initialized runs after the handshake.
	Initialized func(ctx context.Context, c *Conversation) error
	// Opening may change or refuse the request that is about to start, resume, fork
	// or replay the conversation.
	Opening func(ctx context.Context, c *Conversation, req *SessionRequest) error
	// Opened runs when the conversation has been started, resumed or forked,
	// after its mode is set and before its model and effort are.
	Opened func(ctx context.Context, c *Conversation) error
	// Configure replaces [Conversation.Configure], which it may call.
	Configure func(ctx context.Context, c *Conversation, model, effort string) error
	// Models replaces [Conversation.Models], which it may call.
	Models func(ctx context.Context, c *Conversation) ([]agentrunner.Model, error)
	// SetAccess replaces [Conversation.SetAccess], which it may call. It is as in
	// [agentrunner.AccessSetter], so it does not run for the level of the launch.
	SetAccess func(ctx context.Context, c *Conversation, level agentrunner.Access) (bindsRunningTurn bool, err error)
	// Prepare runs before each prompt, once the mode is set. It may change or refuse it.
	Prepare func(ctx context.Context, c *Conversation, p *agentrunner.Prompt) error
	// Commands replaces [Conversation.Commands], which it may call.
	Commands func(ctx context.Context, c *Conversation) ([]agentrunner.Command, error)
	// Account replaces quota/status. The dialect then emits the limits events too.
	Account func(ctx context.Context, c *Conversation) (agentrunner.Account, error)
	// TakesFile reports whether the model gets a file of some type that is embedded
	// in a prompt. Any other goes as a reference.
	TakesFile func(c *Conversation, mediaType string) bool
	// Prompts and Forget are as in [agentrunner.Rewinder]. A prompt's text may be
	// as this package sent it.
	Prompts func(ctx context.Context, c *Conversation) ([]agentrunner.StoredPrompt, error)
	Forget  func(ctx context.Context, c *Conversation, id string) error

	// Leave replaces [Conversation.Leave], which it may call. It is as in
	// [agentrunner.Leaver], so it can run beside any other function.
	Leave func(ctx context.Context, c *Conversation, ids []string) error

	// The next four run on a connection that has no conversation open.

	// Recall runs before the replay for a history, to fetch what that lacks.
	Recall func(ctx context.Context, c *Conversation) error
	// Rename and Delete replace session/set_title and session/delete, for the
	// conversation in the host's options.
	Rename func(ctx context.Context, c *Conversation, title string) error
	Delete func(ctx context.Context, c *Conversation) error
	// Sessions replaces [Client.ListSessions] for the host's list. Those of other
	// folders are then left out.
	Sessions func(ctx context.Context, c *Conversation) ([]agentrunner.SessionInfo, error)

	// HOOKS. These run one at a time, in the order of the wire, so the state that
	// they share needs no lock. They must not wait for the agent or the host; a
	// [Responder] that they return may.

	// Prompt starts a turn. It may change or refuse what is about to be sent.
	// A leading "/" that is no command has had U+200B put before it.
	Prompt func(c *Conversation, p *agentrunner.Prompt) error
	// Steer takes each steer of the running turn, as [agentrunner.Turn.Steers]
	// describes, in place of _session/steering.
	Steer func(c *Conversation, s *agentrunner.Steer)
	// Stoppable reports whether the running turn can take a cancel yet. It is
	// asked again after a pause.
	Stoppable func(c *Conversation) bool
	// Continue gets the result of a prompt that has neither failed nor been stopped.
	// If it returns a text, the turn goes on with that as a further prompt.
	Continue func(c *Conversation, result *PromptResult) string
	// Finish ends a turn, with its result or else its error. It may still emit
	// events and change the result, and returns the turn's error.
	Finish func(c *Conversation, result *PromptResult, err error) error

	// Update sees each update first, and may change it. It returns false to drop
	// it. It also sees a replay, and updates with another conversation's id,
	// which are then dropped.
	Update func(c *Conversation, u *Update) bool
	// Tool corrects t, after what the protocol defines has been taken from call.
	Tool func(c *Conversation, t *Tool, call *ToolCall)
	// Permission sees each permission request first, and may change it. It
	// returns nil, or what answers the request in place of the access level.
	Permission func(c *Conversation, req *PermissionRequest) Responder
	// Extension gets every other request and notification. It returns what
	// answers a request, or nil to leave it to this package. What it returns for
	// a notification is not called.
	Extension func(c *Conversation, method string, params json.RawMessage) Responder

	// OTHERS. These may run on any goroutine, and get no conversation.

	// Closed runs when the process has ended or has been left, if Initialized may have run.
	Closed func()
	// StoredDir returns the folder of the conversation in the host's options, which
	// spares Anchored a list of all. It returns "" if it cannot tell.
	StoredDir func() string
	// CheckCall may refuse a call of the host's own.
	CheckCall func(method string, params json.RawMessage) error
	// Error explains an error reply to a method, or returns nil to leave that
	// to this package.
	Error func(method string, err *Error) *agentrunner.Error
}
