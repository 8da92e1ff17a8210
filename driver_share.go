package agentrunner

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner/internal/mux"
	"github.com/agentrunner/agentrunner/internal/proc"
)

// Sharing says how the conversations of a [Pool] share a process that speaks
// JSON-RPC, a message to a line. It counts only if [Host.MayShare].
//
// Each conversation still has its own [Launch] and its own [Agent], whose
// connection carries only that conversation's messages. The handshake "initialize"
// reaches the agent once, and all get its reply.
//
// The process is that of the first launch, and starts in an empty folder. A later
// launch joins it if the provider, the command line, the environment, TrustProject
// and Key are equal. The private files of that launch are dropped.
//
// For adapters.
type Sharing struct {
	// Key stands for all else that is process-wide, such as the handshake's
	// parameters, private files, and settings that the agent reads only as it starts.
	Key string
	// InFolder means that the process depends on the folder that it starts in. It
	// then starts in [Options.Dir], and takes only conversations of that folder.
	InFolder bool
	// Exclusive, if not empty, is what no two conversations on a process may have in
	// common at one time, such as a folder by which the agent keeps its settings.
	Exclusive string
	// Cached has, by any name, a digest of what the process reads for one conversation
	// and keeps for later ones, such as a folder's instructions. The launch joins no
	// process that has ever had another digest under one of these names.
	Cached map[string]string
	// Env is applied after [Launch.Env] and is not compared, as for a random password.
	Env []string
	// Common is the [Seat.Common] of all on the process, if this launch starts it.
	// If it is an [io.Closer], it is closed when that process has ended.
	Common any

	// Subjects returns the ids of the conversations and subagents that a message of
	// the agent's names. For a reply, method is the call's and body is the result.
	// For any other message, body is its parameters. It must be quick.
	//
	// A reply goes to its caller, and another message to the owner of the first id
	// that has one. The receiver then owns those ids that have no owner yet. A message
	// waits up to 30 s for an owner. With no id, a notification goes to all, and a
	// request is refused.
	Subjects func(method string, body json.RawMessage) []string
	// MaxMemory returns the resident bytes past which a process with so many
	// conversations is replaced. Nil is 900 MiB, and 16 MiB for each.
	MaxMemory func(conversations int) int64
}

// A Leaver is an [Agent] that can close its conversation on a process that lives on.
// An agent whose launch has [Sharing] must be one.
//
// Leave stops and unloads those of ids that the agent has loaded, with their commands
// and MCP servers, so that another process can resume them. They are the ids that the
// connection owns, the earliest first. It is called once, at any time, also during
// Open or Prompt. After an error the process is ended.
//
// For adapters.
type Leaver interface {
	Leave(ctx context.Context, ids []string) error
}

// A Seat is a conversation's place on a shared process.
//
// For adapters.
type Seat struct {
	// Common is the [Sharing.Common] of the launch that started the process.
	Common any
	// Env is for each command that the conversation runs. What has these variables is
	// ended with the conversation. The MCP servers in [Host.Options] already have them.
	Env []string

	port     *mux.Port
	commands proc.Group
}

// Claim makes the connection the owner of an id that no message has given it. It
// owns [Options.SessionID] from the start, unless it forks that.
func (s *Seat) Claim(id string) { s.port.Claim(id) }

// EndWith is for an agent that cannot give its commands [Seat.Env], but sets a
// variable of its own for each conversation. Those of its descendants that have the
// NAME=value entry are ended with the conversation.
func (s *Seat) EndWith(entry string) { s.commands.Include(entry) }

// MayShare reports whether a launch with [Sharing] will get a [Seat].
func (h *Host) MayShare() bool { return h.Options.Pool != nil && !h.Options.KeepDescendants }

// Seat returns the conversation's place on a shared process, from [Launch.Connect]
// on. It is nil if the process is not shared.
func (h *Host) Seat() *Seat {
	if h.process == nil || h.process.tenancy == nil {
		return nil
	}
	return &h.process.tenancy.Seat
}
