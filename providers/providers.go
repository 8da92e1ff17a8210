// Package providers is the catalogue of agents that agentrunner can drive, and
// finds the ones that are installed.
//
// Each function returns a provider with its default settings. For others, use
// the Provider type of package codex, claude, acp or pi.
package providers

import (
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/claude"
	"github.com/agentrunner/agentrunner/codex"
	"github.com/agentrunner/agentrunner/internal/agents/acpadapters"
	"github.com/agentrunner/agentrunner/internal/agents/cline"
	"github.com/agentrunner/agentrunner/internal/agents/copilot"
	"github.com/agentrunner/agentrunner/internal/agents/cursor"
	"github.com/agentrunner/agentrunner/internal/agents/gemini"
	"github.com/agentrunner/agentrunner/internal/agents/kilo"
	"github.com/agentrunner/agentrunner/internal/agents/kimi"
	"github.com/agentrunner/agentrunner/internal/agents/opencode"
	"github.com/agentrunner/agentrunner/internal/agents/piacp"
	"github.com/agentrunner/agentrunner/internal/agents/qwen"
	"github.com/agentrunner/agentrunner/internal/catalog"
	"github.com/agentrunner/agentrunner/pi"
)

// Codex returns the provider "codex": OpenAI's Codex CLI, through its app server.
func Codex() agentrunner.Provider { return codex.Provider{} }

// Claude returns the provider "claude", which runs Claude Code.
func Claude() agentrunner.Provider { return claude.Provider{} }

// Cursor returns the provider "cursor", which runs `cursor-agent acp`. It is not
// verified against the real CLI. If Cursor makes a change that needed a decision
// without asking, the turn stops with an error.
func Cursor() agentrunner.Provider { return cursor.Provider() }

// OpenCode returns the provider "opencode", which runs `opencode acp` with a
// plugin of ours that holds the access level. It refuses an OpenCode that does
// not load the plugin.
func OpenCode() agentrunner.Provider { return opencode.Provider() }

// Kilo returns the provider "kilo", which runs `kilo acp` with the plugin of
// [OpenCode], of which it is a fork.
func Kilo() agentrunner.Provider { return kilo.Provider() }

// Pi returns the provider "pi": the pi coding agent over ACP, through pi-acp.
// [PiRPC] drives the same agent, and the same conversations, without it.
func Pi() agentrunner.Provider { return piacp.Provider() }

// PiRPC returns the provider "pi-rpc": the pi coding agent over its own
// protocol. Unlike [Pi] it needs no pi-acp, and it can steer.
func PiRPC() agentrunner.Provider { return pi.Provider{} }

// Gemini returns the provider "gemini", which runs `gemini --acp` with a shim of
// ours that holds the access level. It refuses a CLI that does not load the shim.
func Gemini() agentrunner.Provider { return gemini.Provider() }

// Copilot returns the provider "copilot", which runs `copilot --acp` with a hook
// of ours that holds the access level.
func Copilot() agentrunner.Provider { return copilot.Provider() }

// Qwen returns the provider "qwen", which runs `qwen --acp` with a shim of ours
// that holds the access level. It refuses a CLI that does not load the shim.
func Qwen() agentrunner.Provider { return qwen.Provider() }

// Kimi returns the provider "kimi", which runs `kimi acp` with a shim of ours
// that holds the access level. It refuses a CLI that does not load the shim.
func Kimi() agentrunner.Provider { return kimi.Provider() }

// Cline returns the provider "cline", which runs `cline --acp`. Its subagents
// cannot ask, so they need full access.
func Cline() agentrunner.Provider { return cline.Provider() }

// ACP returns the provider "acp": any agent that speaks the Agent Client
// Protocol, started by [agentrunner.Options.Command] and Args. It holds the
// access level on claude-agent-acp and codex-acp. Any other agent needs full
// access, or an [acp.Provider] with AsksFirst.
func ACP() agentrunner.Provider { return acpadapters.Provider() }

// All returns every provider in the catalogue, in order of preference.
func All() []agentrunner.Provider {
	var all []agentrunner.Provider
	for _, agent := range catalog.Agents() {
		all = append(all, agent.Provider)
	}
	return all
}

// Lookup returns the provider with an id, in any letter case. Long forms such as
// "codex-cli" and "claude-code-cli" work too, and "acp" gives [ACP].
func Lookup(id string) (agentrunner.Provider, error) {
	short := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(id)), "-cli"), "-code")
	var known []string
	for _, p := range append(All(), ACP()) {
		if p.Info().ID == short {
			return p, nil
		}
		known = append(known, p.Info().ID)
	}
	return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "unknown provider %q: use one of %s", id, strings.Join(known, ", "))
}
