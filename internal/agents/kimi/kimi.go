// Package kimi holds all that is known of Kimi Code.
package kimi

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed shim.mjs services.mjs gate.mjs events.mjs server.mjs
var modules embed.FS

const install = "npm install -g @moonshot-ai/kimi-code"

// Provider describes the agent.
func Provider() agentrunner.Provider {
	return acp.Provider{
		ID: "kimi", Name: "Kimi Code", Command: "kimi", Args: []string{"acp"},
		Install: install, Login: "kimi login",
		Probe: detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true, DeleteSession: true,
			ListModels: true, SetModel: true, Effort: true, Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
			RetryTimeout: true, TokenBudget: true, Call: true,
			Questions: true, Subagents: true, LiveOutput: true, Plan: true, Retract: true,
			Usage: true, UsageByModel: true, OwnTurns: true,
		},
		Dialect: dialect,
	}
}

type shimSettings struct {
	Instructions string             `json:"instructions"`
	TrustProject bool               `json:"trustProject"`
	HostEnv      map[string]*string `json:"hostEnv"`
}

func dialect(h *agentrunner.Host) (acp.Dialect, error) {
	if err := cmp.Or(adapter.RefuseFlags(h, "--login", "--yolo", "-y", "--auto", "--plan"), distrust(h)); err != nil {
		return acp.Dialect{}, err
	}
	paths, err := shim.WriteModules(h, "agents/kimi/", modules)
	env := []string{"NODE_OPTIONS=" + strings.TrimSpace(h.Getenv("NODE_OPTIONS")+" --import "+shim.FileURL(paths["shim.mjs"]))}
	settings := shimSettings{Instructions: h.Instructions(), TrustProject: h.Options.TrustProject, HostEnv: shim.ReplacedEnv(h, env)}
	if len(h.Options.MCPServers) > 0 && h.Getenv("KIMI_MCP_TOOL_TIMEOUT_MS") == "" {
		env = append(env, "KIMI_MCP_TOOL_TIMEOUT_MS=2147483647") // the most that it takes; the default is a minute
	}
	p := &process{calls: map[string]*toolCall{}, failedServers: adapter.FailedServers{}}
	return acp.Dialect{
		Env: env, OwnInstructions: true, Orderly: true, Anchored: true,
		Initialized: greetShim, Opened: opened, SetAccess: setAccess, Commands: commands, Sessions: sessions,
		Prompt: p.prompt, Finish: p.finish, Update: p.update, Tool: describeReplayed, Permission: permission, Extension: p.extension,
	}, cmp.Or(err, shim.WriteChannel(h, settings))
}

// greetShim refuses a CLI that runs without the shim, or whose insides it does not know.
func greetShim(ctx context.Context, c *acp.Conversation) error {
	err := c.Client.Call(ctx, shim.Prefix+"hello", struct{}{}, nil)
	if reply, refused := errors.AsType[*acp.Error](err); refused {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"Kimi Code %s cannot run the shim that holds the access level (%s): use its npm package (%s) in place of the standalone program, and let a wrapper pass NODE_OPTIONS",
			c.Handshake.Agent.Version, reply.Message, install)
	}
	return err
}

func opened(ctx context.Context, c *acp.Conversation) error {
	o, id := &c.Host.Options, c.Session().ID
	if o.Fork && len(o.MCPServers) > 0 { // a fork ignores the servers, and a resume takes them
		if err := c.Client.Call(ctx, "session/close", map[string]string{"sessionId": id}, nil); err != nil {
			return err
		}
		if _, err := c.Client.ResumeSession(ctx, acp.SessionRequest{ID: id, Dir: o.Dir, MCPServers: o.MCPServers}); err != nil {
			return err
		}
	}
	// Kimi names this mode whichever it is in. In another, its guards and questions would be off.
	if _, err := c.Client.SetOption(ctx, id, "mode", "default"); err != nil {
		return err
	}
	var report struct {
		Readable []string `json:"readable"`
	}
	err := c.Client.Call(ctx, shim.Prefix+"opened", struct{}{}, &report)
	c.Host.AllowReads(report.Readable...)
	return err
}

// setAccess has nothing to set, since the shim asks about every call.
func setAccess(_ context.Context, c *acp.Conversation, level agentrunner.Access) (bindsRunningTurn bool, err error) {
	return true, refuseLinkedTexts(c.Host, level)
}

// commands adds the short name of each skill, which Kimi takes but does not list.
func commands(ctx context.Context, c *acp.Conversation) ([]agentrunner.Command, error) {
	listed, err := c.Commands(ctx)
	for _, command := range listed {
		if name, isSkill := strings.CutPrefix(command.Name, "skill:"); isSkill {
			command.Name = name
			listed = append(listed, command)
		}
	}
	return listed, err
}
