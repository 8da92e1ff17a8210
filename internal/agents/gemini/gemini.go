// Package gemini holds all that is known of Gemini CLI.
package gemini

import (
	"context"
	_ "embed"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
)

//go:embed shim.mjs
var shimSource []byte

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "gemini", Name: "Gemini CLI", Command: "gemini", Args: []string{"--acp"},
		Install: "npm install -g @google/gemini-cli", Login: "gemini",
		Probe: detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, History: true, ListModels: true, SetModel: true,
			Images: true, MCPStdio: true, MCPHTTP: true,
			Subagents: true, LiveOutput: true, Plan: true, Usage: true,
		},
		Dialect: dialect,
	}
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	d, err := geminicore.Dialect(h, shimSource, "GEMINI_CLI_NO_RELAUNCH")
	// The bare names are unset: with either, Gemini takes itself for nested and refuses to start.
	d.Env = append(d.Env, "GEMINI_CLI_TRUST_WORKSPACE="+strconv.FormatBool(h.Options.TrustProject), "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NESTED_SESSION")
	d.Flags = []string{"--approval-mode=default"}
	if h.Options.Model != "" {
		d.Flags = append(d.Flags, "--model="+h.Options.Model)
	}
	// Gemini takes more models than it lists, and leaves it to the API to refuse one.
	d.Configure = func(ctx context.Context, c *acp.Conversation, model, _ string) error {
		return c.Client.Call(ctx, "session/set_model", struct {
			Session string `json:"sessionId"`
			Model   string `json:"modelId"`
		}{c.Session().ID, model}, nil)
	}
	prompt := d.Prompt
	d.Prompt = func(c *acp.Conversation, p *agentrunner.Prompt) error {
		if strings.HasPrefix(strings.TrimSpace(strings.ReplaceAll(p.Text, "\uFEFF", "")), "$") { // starts a command, as "/" does
			p.Text = "\u200b" + p.Text
		}
		return prompt(c, p)
	}
	return d, err
}
