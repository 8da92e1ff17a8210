// Package piacp holds all that is known of pi-acp, which serves the pi coding agent over ACP.
package piacp

import (
	"cmp"
	"context"
	_ "embed" // for the shim
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "pi", Name: "Pi", Command: "pi-acp",
		Install: "npm install -g pi-acp " + piagent.Package, Login: piagent.Login,
		Probe: detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
			ListModels: true, SetModel: true, Effort: true, Images: true, Commands: true,
			MCPStdio: true, MCPHTTP: true, LiveOutput: true, Retract: true, Usage: true, Cost: true,
		},
		Dialect: func(h *agentrunner.Host) (acp.Dialect, error) {
			env, err := shimEnv(h)
			d := newDialect(h)
			return acp.Dialect{
				Env: env, Explain: piagent.Explain, Error: explainError,
				OwnInstructions: true, OwnMCP: true, OwnFork: true, Orderly: true,
				Opened: func(context.Context, *acp.Conversation) error {
					_, err := d.process.Verify()
					return err
				},
				Models: d.models, Prompt: d.prompt, Finish: d.finish,
				Update: d.update, Extension: d.extension, Permission: d.permission,
			}, err
		},
	}
}

//go:embed shim.cjs
var shimSource []byte

const (
	commandVariable = "PI_ACP_PI_COMMAND"
	// placeholder is no program, so a pi-acp that has not loaded the shim
	// starts nothing.
	placeholder = "agentrunner-pi"
)

// shimEnv writes the shim and the extension, and returns what makes pi-acp load them.
func shimEnv(h *agentrunner.Host) ([]string, error) {
	flags, err := piagent.Flags(h)
	if err != nil {
		return nil, err
	}
	nodeOptions, ownCommand := h.Getenv("NODE_OPTIONS"), h.Getenv(commandVariable)
	command := cmp.Or(ownCommand, "pi")
	if len(h.Options.Wrapper) == 0 {
		// A missing pi is reported by pi-acp, so that a missing pi-acp comes first.
		if command, err = h.LookPath(command); err != nil {
			command = placeholder
		}
	}
	config, err := jsonl.Marshal(struct {
		Placeholder string            `json:"placeholder"`
		Command     string            `json:"command"`
		Flags       []string          `json:"flags"`
		Env         map[string]string `json:"env"`
	}{placeholder, command, flags, map[string]string{"NODE_OPTIONS": nodeOptions, commandVariable: ownCommand}})
	_, configErr := h.WriteFile("shim.json", config, false)
	path, shimErr := h.WriteFile("shim.cjs", shimSource, false)
	require := `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
	env := []string{commandVariable + "=" + placeholder, "NODE_OPTIONS=" + strings.TrimSpace(nodeOptions+" "+require)}
	return env, cmp.Or(err, configErr, shimErr)
}

func explainError(_ string, err *acp.Error) *agentrunner.Error {
	if !strings.Contains(err.Message, "Could not start pi") {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrNotInstalled,
		"pi-acp cannot start pi; it must run on Node, and needs: npm install -g %s", piagent.Package)
}
