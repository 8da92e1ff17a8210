// Package geminicore holds what Gemini CLI and its fork Qwen Code have in common.
package geminicore

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed core.mjs
var coreSource []byte

// shimSettings are the shim's Settings.
type shimSettings struct {
	Instructions string             `json:"instructions"`
	TrustProject bool               `json:"trustProject"`
	Servers      []string           `json:"servers"`
	HostEnv      map[string]*string `json:"hostEnv"`
}

// Dialect returns what Gemini CLI and Qwen Code have in common. Node loads
// the shim in source ahead of the CLI, and noRelaunch is the variable that keeps the CLI from
// starting itself a second time.
func Dialect(h *agentrunner.Host, source []byte, noRelaunch string) (acp.Dialect, error) {
	path, shimErr := h.WriteFile("agents/cli/shim.mjs", source, false)
	_, coreErr := h.WriteFile("agents/geminicore/core.mjs", coreSource, false)
	nodeOptions := []string{"NODE_OPTIONS=" + strings.TrimSpace(h.Getenv("NODE_OPTIONS")+" --import "+shim.FileURL(path))}
	settings := shimSettings{h.Instructions(), h.Options.TrustProject, []string{}, shim.ReplacedEnv(h, nodeOptions)}
	for _, server := range h.Options.MCPServers {
		settings.Servers = append(settings.Servers, server.Name)
	}
	s := newTurnState()
	return acp.Dialect{
		Env: append(nodeOptions, noRelaunch+"=true"), OwnInstructions: true, Orderly: true,
		Explain:     explainShim,
		Initialized: greetShim,
		Opened: func(ctx context.Context, c *acp.Conversation) error {
			var failed map[string]string
			err := c.Client.Call(ctx, shim.Prefix+"opened", struct{}{}, &failed)
			for _, name := range slices.Sorted(maps.Keys(failed)) {
				adapter.FailedServers{}.Report(h, name, failed[name])
			}
			return err
		},
		Prompt: s.prompt, Finish: s.finish, Update: s.update, Permission: s.permission, Extension: s.extension,
	}, cmp.Or(shimErr, coreErr, shim.WriteChannel(h, settings))
}

// greetShim refuses a CLI that runs without the shim.
func greetShim(ctx context.Context, c *acp.Conversation) error {
	err := c.Client.Call(ctx, shim.Prefix+"hello", struct{}{}, nil)
	if reply, ok := errors.AsType[*acp.Error](err); ok && reply.Code == rpc.CodeMethodNotFound {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"%s %s has not loaded the shim that holds the access level: use its npm package, turn off its own sandbox, and let a wrapper pass NODE_OPTIONS",
			c.Host.Options.Provider.Info().Name, c.Handshake.Agent.Version)
	}
	return err
}

func explainShim(stderr string) *agentrunner.Error {
	_, rest, found := strings.Cut(stderr, "Error: agentrunner cannot drive this version")
	if !found {
		return nil
	}
	line, _, _ := strings.Cut(rest, "\n")
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "cannot hold the access level on this version of the agent%s", line)
}
