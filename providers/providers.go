// Package providers is the catalogue of agents that agentrunner can drive, and
// finds the ones that are installed.
//
// Each function returns a provider with its default settings. For others, use
// the Provider type of package codex, claude, acp or pi.
package providers

import (
	"strings"

	"github.com/agentrunner/agentrunner"
)

// All returns every provider in the catalogue, in order of preference.
func All() []agentrunner.Provider {
	return []agentrunner.Provider{Codex(), Claude(), Cursor(), OpenCode(), Pi(), PiRPC(), Gemini(), Copilot(), Qwen()}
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
