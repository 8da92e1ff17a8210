// Package claudecode holds what is known of Claude Code apart from its protocol,
// which is package claude.
package claudecode

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime"
	"strings"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

// Probe says how to detect the agent.
func Probe() probe.Spec {
	return probe.Spec{OldestTested: "2.1.358", Version: probe.VersionFlag("--version", "CLAUDE_CONFIG_DIR"), Auth: signedIn}
}

// signedIn keeps the CLI away from a stored login, which even `auth status`
// would refresh, and asks it only about the other ways to sign in.
func signedIn(ctx context.Context, c probe.Command) probe.Auth {
	const store = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	dir := c.Folder("CLAUDE_CONFIG_DIR", ".claude")
	login := signin.ReadJSON[map[string]signin.Present](cmp.Or(c.Getenv(store), dir), ".credentials.json")
	state := signin.ReadJSON[map[string]signin.Present](c.Folder("CLAUDE_CONFIG_DIR"), ".claude.json")
	settings := signin.ReadJSON[struct {
		Helper signin.Present            `json:"apiKeyHelper"`
		Env    map[string]signin.Present `json:"env"`
	}](dir, "settings.json")
	inKeychain := state["oauthAccount"] && runtime.GOOS == "darwin"
	if login["claudeAiOauth"] || inKeychain || state["primaryApiKey"] || settings.Helper ||
		settings.Env["ANTHROPIC_API_KEY"] || settings.Env["ANTHROPIC_AUTH_TOKEN"] || settings.Env["CLAUDE_CODE_OAUTH_TOKEN"] {
		return probe.AuthSignedIn
	}

	// It exits 1 when signed out.
	out, _ := c.Run(ctx, probe.Run{Args: []string{"auth", "status"}, Divert: []string{"CLAUDE_CONFIG_DIR", store}})
	var status struct {
		LoggedIn *bool `json:"loggedIn"`
	}
	if json.Unmarshal(out, &status) != nil || status.LoggedIn == nil {
		return probe.AuthUnknown
	}
	doubt := bool(state["oauthAccount"])
	for key := range settings.Env {
		doubt = doubt || strings.HasPrefix(key, "CLAUDE_CODE_USE_") // a cloud's own credentials
	}
	return signin.Verdict(*status.LoggedIn, !doubt)
}
