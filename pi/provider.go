// Package pi drives the pi coding agent over its own protocol, "pi --mode rpc".
//
// [Provider] is the adapter for package agentrunner. [Client] is the bare
// protocol, for a program that starts pi itself.
package pi

import (
	"context"
	"io"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/probe"
)

// Provider is the provider "pi-rpc". The zero value is ready for use.
type Provider struct {
	// Extensions are further extensions to load, as for pi's -e flag. They run
	// inside pi with the user's rights, whatever the access level.
	Extensions []string
	// SessionDir is where pi stores and looks for conversations. Empty leaves
	// that to pi's settings.
	SessionDir string
}

// Info describes pi.
func (Provider) Info() agentrunner.ProviderInfo {
	return agentrunner.ProviderInfo{
		ID: "pi-rpc", Name: "Pi (RPC)", Command: "pi",
		Install: "npm install -g " + piagent.Package, Login: piagent.Login,
	}
}

// Capabilities says what pi can do.
func (Provider) Capabilities() agentrunner.Capabilities {
	return agentrunner.Capabilities{
		Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
		ListModels: true, SetModel: true, Effort: true, Steer: true, Images: true, Commands: true,
		MCPStdio: true, MCPHTTP: true, LiveOutput: true, Retract: true, Usage: true, Cost: true,
		RenameSession: true, DeleteSession: true, Rewind: true, HistoryTimes: true, Call: true, OwnTurns: true,
		RetryTimeout: true, TokenBudget: true, CostBudget: true, CacheWrites: true, UsageByModel: true,
	}
}

// Detection says how providers.Detect examines the command.
func (Provider) Detection() probe.Spec { return piagent.Probe() }

// Launch says how to start pi with the extension that holds the access level.
func (p Provider) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	if p.SessionDir != "" {
		if err := adapter.RefuseFlags(h, "--session-dir"); err != nil {
			return agentrunner.Launch{}, err
		}
	}
	launch, err := piagent.Prepare(h, slices.Concat(h.Options.Args, h.Options.ExtraArgs))
	if err != nil {
		return agentrunner.Launch{}, err
	}
	var env []string
	if launch.NodeOptions != "" {
		env = []string{"NODE_OPTIONS=" + launch.NodeOptions}
	}
	flags := launch.Flags
	if h.Options.SessionID != "" && !h.Options.Fork {
		flags = append(flags, "--session", h.Options.SessionID)
	}
	if p.SessionDir != "" {
		flags = append(flags, "--session-dir", p.SessionDir)
	}
	for _, extension := range p.Extensions {
		flags = append(flags, "-e", extension)
	}
	return agentrunner.Launch{
		Args: []string{"--mode", "rpc", "--no-themes"}, Flags: flags, Env: env, Explain: piagent.Explain,
		Connect: func(ctx context.Context, conn io.ReadWriteCloser) (agentrunner.Agent, error) {
			return connect(ctx, h, launch.Process, conn)
		},
	}, nil
}
