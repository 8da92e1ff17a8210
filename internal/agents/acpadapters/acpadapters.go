// Package acpadapters is the provider "acp": any ACP agent, with what is known of
// the ACP project's own adapters for Claude Code and Codex. Those are told by their
// handshake, so nothing about their launch is ours to choose.
package acpadapters

import (
	"context"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// Provider returns the provider "acp".
func Provider() acp.Provider {
	return acp.Provider{ID: "acp", Name: "ACP agent", Recognize: recognize, Dialect: func(*agentrunner.Host) (acp.Dialect, error) {
		// Without these, agents send a command's output in a fence, with no exit code.
		return acp.Dialect{ClientMeta: map[string]bool{"terminal_output": true, "terminal_output_delta": true}}, nil
	}}
}

func recognize(h *agentrunner.Host, handshake acp.Handshake) (*acp.Provider, error) {
	switch handshake.Agent.Name {
	case "@agentclientprotocol/claude-agent-acp":
		return claudeProvider(), nil
	case "@agentclientprotocol/codex-acp":
		return codexProvider(h)
	}
	return nil, nil
}

// refuseBelowFull makes d refuse each level but full, if there is a cause.
func refuseBelowFull(d *acp.Dialect, cause, provider string) {
	check := func(level agentrunner.Access) error {
		if cause == "" || level == agentrunner.AccessFull {
			return nil
		}
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"the access level %s cannot be held through the ACP adapter, because of %s: use the provider %s", level, cause, provider)
	}
	d.Opened = func(_ context.Context, c *acp.Conversation) error { return check(c.Host.Options.Access) }
	d.SetAccess = func(ctx context.Context, c *acp.Conversation, level agentrunner.Access) (bool, error) {
		if err := check(level); err != nil {
			return false, err
		}
		return c.SetAccess(ctx, level)
	}
}
