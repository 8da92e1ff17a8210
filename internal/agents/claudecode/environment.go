package claudecode

import (
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
)

// hostEnvironment returns the variables that settings would set against the
// host's Env, with the host's values. Settings cannot unset one; empty does as well.
func hostEnvironment(h *agentrunner.Host, fromSettings map[string]any) map[string]any {
	_, hasAddress := environ.Get(h.Options.Env, "ANTHROPIC_BASE_URL")
	values := map[string]any{}
	for name := range fromSettings {
		divertsCalls := hasAddress && slices.Contains(routeVariables, name)
		replacesKey := hasCredential(h) && slices.Contains(credentialVariables, name)
		if hostNames(h, name) || divertsCalls || replacesKey {
			values[name] = h.Getenv(name)
		}
	}
	return values
}

var (
	credentialVariables = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}
	// routeVariables send the model's calls elsewhere than to ANTHROPIC_BASE_URL.
	routeVariables = []string{
		"ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
		"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
	}
)

func hasCredential(h *agentrunner.Host) bool {
	return slices.ContainsFunc(credentialVariables, func(name string) bool {
		value, _ := environ.Get(h.Options.Env, name)
		return value != ""
	})
}

// hostNames reports whether the host's Env sets or unsets a variable.
func hostNames(h *agentrunner.Host, name string) bool {
	_, sets := environ.Get(h.Options.Env, name)
	_, survives := environ.Get(append([]string{name + "="}, h.Options.Env...), name)
	return sets || !survives
}
