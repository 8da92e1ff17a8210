package piagent

import (
	"context"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

// Probe says how to detect the agent.
func Probe() probe.Spec {
	return probe.Spec{OldestTested: "1.11.0", Version: probe.VersionFlag("--version", "PI_CODING_AGENT_DIR"), Auth: signedIn}
}

func signedIn(_ context.Context, c probe.Command) probe.Auth {
	dir := c.Folder("PI_CODING_AGENT_DIR", ".pi", "agent")
	models := signin.ReadJSON[struct {
		Providers map[string]struct {
			Key signin.Present `json:"apiKey"`
		} `json:"providers"`
	}](dir, "models.json")
	found := len(signin.ReadJSON[map[string]signin.Present](dir, "auth.json")) > 0 || signin.HasModelKey(c)
	for _, provider := range models.Providers {
		found = found || bool(provider.Key)
	}
	// Extensions and dozens of variables can each bring a provider.
	unconfigured := signin.Absent(dir, "settings.json") && signin.Absent(dir, "models.json") && signin.Absent(dir, "extensions")
	return signin.Verdict(found, unconfigured && !signin.HasLike(c, `\w+_(KEY|TOKEN)|(AWS|GOOGLE)_\w+`))
}
