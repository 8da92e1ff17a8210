// Package piacp holds all that is known of pi-acp, which serves the pi coding agent over ACP.
package piacp

import (
	"cmp"
	"context"
	_ "embed" // for the shim
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/shim"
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
			RenameSession: true, DeleteSession: true, Rewind: true, HistoryTimes: true, Call: true, OwnTurns: true,
			RetryTimeout: true, TokenBudget: true, CostBudget: true, CacheWrites: true, UsageByModel: true,
		},
		Dialect: func(h *agentrunner.Host) (acp.Dialect, error) {
			// pi-acp would not look for conversations where the first two put them.
			if err := adapter.RefuseFlags(h, "--agent-dir", "--session-dir", "--terminal-login"); err != nil {
				return acp.Dialect{}, err
			}
			launch, err := piagent.Prepare(h, h.Options.ExtraArgs)
			if err != nil {
				return acp.Dialect{}, err
			}
			env, err := shimEnv(h, launch)
			d := newDialect(h, launch.Process)
			return acp.Dialect{
				Env: env, Explain: piagent.Explain, Error: explainError,
				OwnInstructions: true, OwnMCP: true, OwnFork: true, Orderly: true,
				Opened: func(context.Context, *acp.Conversation) error {
					_, err := d.process.Verify()
					return err
				},
				Commands: d.commands, Rename: d.rename, Prompts: d.prompts, Forget: d.forget,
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

// shimConfig is what the shim reads from the settings of its channel.
type shimConfig struct {
	Placeholder string            `json:"placeholder"`
	Command     string            `json:"command"`
	Flags       []string          `json:"flags"`
	Env         map[string]string `json:"env"`
	Unlisted    []string          `json:"unlisted"`
}

// shimEnv writes the shim, and returns what makes pi-acp load it.
func shimEnv(h *agentrunner.Host, launch piagent.Launch) ([]string, error) {
	ownCommand := h.Getenv(commandVariable)
	command := cmp.Or(ownCommand, "pi")
	if len(h.Options.Wrapper) == 0 {
		// A missing pi is reported by pi-acp, so that a missing pi-acp comes first.
		var err error
		if command, err = h.LookPath(command); err != nil {
			command = placeholder
		}
	}
	config := shimConfig{Placeholder: placeholder, Command: command, Flags: slices.Concat(h.Options.ExtraArgs, launch.Flags), Env: map[string]string{
		"NODE_OPTIONS": cmp.Or(launch.NodeOptions, h.Getenv("NODE_OPTIONS")), commandVariable: ownCommand,
	}}
	for _, folder := range []string{filepath.Join(environ.Home(h.Getenv), ".pi", "agent"), filepath.Join(h.Options.Dir, ".pi")} {
		config.Unlisted = append(config.Unlisted, filepath.Join(folder, "prompts"), filepath.Join(folder, "skills"))
	}
	configErr := shim.WriteChannel(h, config)
	nodeOptions, shimErr := piagent.Preload(h, "agents/piacp/shim.cjs", shimSource)
	return []string{commandVariable + "=" + placeholder, "NODE_OPTIONS=" + nodeOptions}, cmp.Or(configErr, shimErr)
}

func explainError(_ string, err *acp.Error) *agentrunner.Error {
	if !strings.Contains(err.Message, "Could not start pi") {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrNotInstalled,
		"pi-acp cannot start pi; it must run on Node, and needs: npm install -g %s", piagent.Package)
}
