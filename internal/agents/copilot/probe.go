package copilot

import (
	"context"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	// With --version it would first unpack over 200 MB.
	return probe.Spec{OldestTested: "1.0.102", Version: probe.VersionFlag("--binary-version", "COPILOT_HOME", "COPILOT_CACHE_HOME"), Auth: signedIn}
}

// signedIn never says "signed out": the token may be in the system's keychain.
func signedIn(_ context.Context, c probe.Command) probe.Auth {
	own := signin.ReadJSON[map[string]signin.Present](c.Folder("COPILOT_HOME", ".copilot"), "providers.json")
	return signin.Verdict(signin.HasAny(c, "COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL") || bool(own["providers"]), false)
}
