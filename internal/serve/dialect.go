package serve

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// A Greeter reads the parameters of initialize. It returns its dialect and the
// reply, or a nil dialect to leave the client to the next. It must not block.
type Greeter func(s *Server, params json.RawMessage) (dialect Dialect, reply any, err error)

// A Dialect is the wording of the messages on one connection.
type Dialect interface {
	// Open reads a session/new, load or resume. It returns the options for the
	// runner of c, which does not exist yet, and what speaks for c. The core sets
	// the pool and the three handlers.
	Open(ctx context.Context, c *Conversation, req rpc.Request) (agentrunner.Options, Translator, error)
	// Request returns what answers a method that the core does not serve, or nil.
	// Like Notification, it runs on the read loop and must not block.
	Request(req rpc.Request) rpc.Responder
	// Notification gets one that the core does not serve. The line is valid only
	// during the call.
	Notification(method string, line []byte)
	// Error words the failure of any request. An [*rpc.Error] is sent as it is.
	Error(err error) error
}

// A Translator is the wording of the messages of one conversation. Its methods may
// be called concurrently.
type Translator interface {
	// Opened returns the reply to the request that opened the conversation. The
	// runner is there by now. An error closes the conversation.
	Opened(ctx context.Context) (reply any, err error)
	// Announce is called once that reply has been sent.
	Announce()
	// Prompt reads the parameters of a session/prompt.
	Prompt(ctx context.Context, params json.RawMessage) (text string, with []agentrunner.PromptOption, err error)
	// Event tells the client of an event of the prompt's turn, other than the last.
	Event(e agentrunner.CodingAgentEvent)
	// Finish makes the reply to the prompt of its turn's last event.
	Finish(last agentrunner.CodingAgentEvent) (reply any, err error)
	// Background is [agentrunner.Options.OnBackground].
	Background(e agentrunner.CodingAgentEvent)
	// Permit and Ask are [agentrunner.Options.OnPermission] and OnQuestion. The
	// turn's events that came before have been through Event.
	Permit(ctx context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error)
	Ask(ctx context.Context, req agentrunner.QuestionRequest) (agentrunner.Answer, error)
	// Close releases what the translator holds. The runner has ended, or has
	// failed to start.
	Close()
}
