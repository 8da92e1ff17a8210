package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/probe"
)

// Provider is an agent that speaks ACP on its stdin and stdout.
//
// The protocol lets an agent run a tool without asking. A conversation below
// full access is therefore unsupported, unless AsksFirst, Modes or Gated is set.
type Provider struct {
	// ID, Name, Command, Install and Login are as in [agentrunner.ProviderInfo].
	// ID defaults to "acp", and Name to ID.
	ID, Name, Command, Install, Login string
	// Args are the words that make Command speak ACP.
	Args []string
	// AsksFirst is the host's word that the agent asks for permission before it
	// changes anything. If the agent then reports a change that needed a decision
	// and was not allowed, the turn stops with [agentrunner.ErrUnsupported].
	AsksFirst bool
	// Modes names the agent's mode for each access level, and is the host's word,
	// like AsksFirst, that the agent asks in those below full. A level that it
	// leaves out gets the mode of the next lower one, or else is unsupported.
	Modes map[agentrunner.Access]string
	// PlanMode is the agent's mode for a turn that only plans, if it has one.
	PlanMode string
	// Gated is for the author of a Dialect, in place of AsksFirst. It means that a
	// hook inside the agent puts every tool call to [agentrunner.Turn.Permit] before
	// it runs. This package cannot see those decisions, so it takes any reported
	// change for an allowed one.
	Gated bool
	// Can is what the agent is known to do, less what its handshake then lacks.
	// If it is nil, any option may be tried, and the handshake decides.
	Can *agentrunner.Capabilities
	// Probe says how providers.Detect examines Command. The zero value asks it
	// for --version.
	Probe probe.Spec
	// Dialect, if set, is called for each launch, before the process starts or is joined.
	// The functions that it returns can share state for the life of that connection.
	Dialect func(h *agentrunner.Host) (Dialect, error)
	// Recognize, if set, may tell from the handshake which agent this is. A provider
	// that it returns replaces this one, in all but what concerns the launch.
	Recognize func(h *agentrunner.Host, handshake Handshake) (*Provider, error)
}

// Info describes the provider.
func (p Provider) Info() agentrunner.ProviderInfo {
	id := cmp.Or(p.ID, "acp")
	return agentrunner.ProviderInfo{ID: id, Name: cmp.Or(p.Name, id), Command: p.Command, Install: p.Install, Login: p.Login}
}

// Capabilities returns Can, or else all that the protocol lets a host ask for.
func (p Provider) Capabilities() agentrunner.Capabilities {
	if p.Can != nil {
		return *p.Can
	}
	return agentrunner.Capabilities{
		Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
		ListModels: true, SetModel: true, Effort: true,
		Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
		RenameSession: true, DeleteSession: true, Account: true, Call: true, Steer: true,
	}
}

// Detection returns Probe.
func (p Provider) Detection() probe.Spec { return p.Probe }

// Launch says how to start the agent.
func (p Provider) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	d, err := p.newDialect(h)
	if err != nil {
		return agentrunner.Launch{}, err
	}
	return agentrunner.Launch{
		Command: d.Command, Args: p.Args, Flags: d.Flags, Env: d.Env, LockMessages: d.LockMessages, Explain: d.Explain,
		Sharing: d.sharing(h),
		Connect: func(ctx context.Context, conn io.ReadWriteCloser) (agentrunner.Agent, error) {
			a := agent{newConversation(h, p, d, conn)}
			if err := a.greet(ctx); err != nil {
				_ = a.Close()
				return nil, err
			}
			return a, nil
		},
	}, nil
}

func (p Provider) newDialect(h *agentrunner.Host) (Dialect, error) {
	if p.Dialect == nil {
		return Dialect{}, nil
	}
	return p.Dialect(h)
}

// agent is the side of a conversation that a runner sees.
type agent struct{ *Conversation }

func (a agent) Capabilities() agentrunner.Capabilities {
	can, has := a.provider.Capabilities(), a.Handshake.Capabilities
	can.Resume = can.Resume && (has.LoadSession || has.Session.Resume != nil)
	can.Fork = can.Fork && (has.Session.Fork != nil || a.dialect.OwnFork)
	can.ListSessions = can.ListSessions && a.canList()
	can.History = can.History && has.LoadSession
	can.RenameSession = can.RenameSession && (has.Session.Title != nil || a.dialect.Rename != nil)
	can.DeleteSession = can.DeleteSession && (has.Session.Delete != nil || a.dialect.Delete != nil)
	can.Rewind = can.Rewind && a.dialect.Prompts != nil && a.dialect.Forget != nil
	can.Account = can.Account && (has.Quota != nil || a.dialect.Account != nil)
	can.Steer = can.Steer && a.canSteer()
	can.Images = can.Images && has.Prompt.Image
	can.MCPHTTP = can.MCPHTTP && (has.MCP.HTTP || a.dialect.OwnMCP)
	return can
}

func (a agent) TakesFile(mediaType string) bool {
	return a.dialect.TakesFile != nil && a.dialect.TakesFile(a.Conversation, mediaType)
}

func (a agent) Call(ctx context.Context, method string, params json.RawMessage) (result json.RawMessage, err error) {
	if params == nil {
		params = json.RawMessage("{}")
	}
	if a.dialect.CheckCall != nil {
		if err := a.dialect.CheckCall(method, params); err != nil {
			return nil, err
		}
	}
	err = a.Client.Call(ctx, method, params, &result)
	if reply, refused := errors.AsType[*Error](err); refused {
		return nil, agentrunner.Errorf(agentrunner.ErrProvider, "the agent refused %s: %s", method, describe(reply))
	}
	return result, err
}

func (a agent) Close() error {
	if a.dialect.Closed != nil {
		defer a.dialect.Closed()
	}
	defer a.followers.Wait()
	return a.Client.Close()
}
