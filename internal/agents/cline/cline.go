// Package cline holds all that is known of the Cline CLI.
package cline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "cline", Name: "Cline", Command: "cline", Args: []string{"--acp"},
		Install: "npm install -g cline", Login: "cline auth",
		Probe: detection(), AsksFirst: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, ListSessions: true, History: true,
			ListModels: true, SetModel: true, Effort: true, MCPStdio: true, MCPHTTP: true,
			Call: true, Usage: true, Cost: true, CacheWrites: true,
		},
		Dialect: dialect,
	}
}

// refusedFlags would loosen the level, move the settings that are read here, or
// be ignored over ACP.
var refusedFlags = strings.Fields(`--auto-approve --yolo -y --zen -z --plan -p --config --data-dir --hooks-dir --cwd -c --worktree
	--id --provider -P --model -m --key -k --system -s --timeout -t --retries --compaction`)

const effortFlag = "--thinking"

var efforts = []string{"none", "low", "medium", "high", "xhigh"}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	root := workspaceRoot(h)
	if err := cmp.Or(adapter.RefuseFlags(h, refusedFlags...), distrust(h, root)); err != nil {
		return acp.Dialect{}, err
	}
	vendor, vendorErr := chooseVendor(h)
	flags, flagsErr := effortFlags(h, vendor.effort)
	settingsEnv, settingsErr := writeSettings(h)
	servers, serversEnv, serversErr := writeServers(h)
	rulesEnv, rulesErr := writeInstructions(h)
	p := &process{host: h, root: root, servers: servers}
	h.AllowReads(usersSkills(h)...)
	return acp.Dialect{
		Flags: flags,
		// By default a daemon would run the conversation: outside the wrapper, and after Close.
		Env:             slices.Concat([]string{"CLINE_SESSION_BACKEND_MODE=local", "CLINE_NO_AUTO_UPDATE=1"}, vendor.env, settingsEnv, serversEnv, rulesEnv),
		OwnInstructions: true, OwnMCP: true, Orderly: true,
		// CLINE_MODEL counts only if it is in Cline's catalogue.
		Opened:    func(ctx context.Context, c *acp.Conversation) error { return c.Configure(ctx, vendor.model, "") },
		Configure: configure, Models: models, Sessions: sessions,
		SetAccess: p.setAccess, Prepare: p.prepare, Prompt: keepSlash, Finish: p.finish, Update: p.update, Tool: p.tool, Permission: p.permission,
		Error: explain,
	}, cmp.Or(vendorErr, flagsErr, settingsErr, serversErr, rulesErr)
}

// effortFlags sets the host's effort, or else the one that the user has saved.
func effortFlags(h *agentrunner.Host, saved string) ([]string, error) {
	hasOwnFlag := adapter.RefuseFlags(h, effortFlag)
	switch effort := h.Options.Effort; {
	case effort != "":
		return []string{effortFlag, effort}, cmp.Or(hasOwnFlag, checkEffort(effort))
	case hasOwnFlag == nil && slices.Contains(efforts, saved):
		return []string{effortFlag, saved}, nil
	}
	return nil, nil
}

func checkEffort(effort string) error {
	if effort == "" || slices.Contains(efforts, effort) {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cline does not take the effort %q; it offers: %s", effort, strings.Join(efforts, ", "))
}

// configure has the process replaced for another effort, which is only a flag.
func configure(ctx context.Context, c *acp.Conversation, model, effort string) error {
	changesEffort := effort != "" && effort != c.Host.Options.Effort
	if changesEffort {
		if err := cmp.Or(checkEffort(effort), adapter.RefuseFlags(c.Host, effortFlag)); err != nil {
			return err
		}
	}
	err := c.Configure(ctx, model, "")
	if err == nil && changesEffort {
		c.Host.Restart()
	}
	return err
}

func models(ctx context.Context, c *acp.Conversation) ([]agentrunner.Model, error) {
	list, err := c.Models(ctx)
	for i := range list {
		list[i].Efforts = slices.Clone(efforts)
	}
	return list, err
}
