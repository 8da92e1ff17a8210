// Package remote runs an agent on another machine or in a container. A command such
// as ssh carries one pair of pipes to "agentrunner serve", which runs beside the agent:
//
//	opts.Provider = remote.Provider{Agent: "claude", Command: []string{"ssh", "build-box", "agentrunner", "serve"}}
//	opts.Dir = "/srv/checkout" // on the far side
//
// All else works as with a local agent. [Serve] is the far side as a function.
package remote

import (
	"cmp"
	"context"
	"io"
	"reflect"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// Provider is an agent on the far side of a command.
//
// Of the [agentrunner.Options], Dir, ReadDirs, WriteDirs, Command and Wrapper name
// things on the far side, and the access level is judged there. Env changes the far
// side's environment: none of the host's own variables cross. The handlers run in the
// host, and OnRaw gets the lines of the connection, not the agent's.
//
// Skills and attachments are the host's files. They are copied to private folders
// on the far side, which last as long as the connection. A runner's next connection
// copies them to the same paths again.
//
// An MCP server whose URL is on loopback is the host's, and is reached through the
// connection. Any other is started or reached by the far side.
//
// A connection that is lost, or silent for 30 seconds, ends the turn with a retryable
// [agentrunner.ErrCrashed], and the far side ends its agent. The next turn runs
// Command again and resumes.
type Provider struct {
	// Agent is the id of a provider on the far side, such as "claude". Empty is the one
	// that the far side was started with.
	Agent string
	// Command is the program, with its arguments, whose stdin and stdout lead to
	// "agentrunner serve". It runs in the host's own folder and environment, once for
	// each runner, and has no terminal to ask for a password on.
	Command []string
}

// Info has the agent's id and name, as far as the host knows them.
func (p Provider) Info() agentrunner.ProviderInfo {
	info := agentrunner.ProviderInfo{ID: cmp.Or(p.Agent, "remote"), Name: cmp.Or(p.Agent, "Remote agent"), Remote: true}
	if known := p.known(); known != nil {
		info.ID, info.Name = known.Info().ID, known.Info().Name
	}
	return info
}

// Capabilities are those of the catalogue's agent. For any other they are all true,
// until the far side has started it.
func (p Provider) Capabilities() (can agentrunner.Capabilities) {
	if known := p.known(); known != nil {
		return known.Capabilities()
	}
	for _, field := range reflect.ValueOf(&can).Elem().Fields() {
		field.SetBool(true)
	}
	return can
}

// known returns the catalogue's provider, or nil if only the far side can tell what the agent is.
func (p Provider) known() agentrunner.Provider {
	known, err := providers.Lookup(p.Agent)
	if err != nil || known.Info().ID == providers.ACP().Info().ID {
		return nil
	}
	return known
}

// Launch runs Command.
func (p Provider) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	if len(p.Command) == 0 || p.Command[0] == "" {
		return agentrunner.Launch{}, agentrunner.Errorf(agentrunner.ErrInvalidOptions,
			"a remote agent needs the command that leads to it, such as: ssh HOST agentrunner serve")
	}
	a := newAgent(p, h)
	return agentrunner.Launch{
		Carrier: slices.Clone(p.Command),
		Explain: a.explain,
		Connect: func(ctx context.Context, pipes io.ReadWriteCloser) (agentrunner.Agent, error) {
			return a, a.connect(ctx, pipes)
		},
	}, nil
}
