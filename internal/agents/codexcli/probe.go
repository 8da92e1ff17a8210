// Package codexcli holds what is known of Codex apart from its protocol, which is
// package codex.
package codexcli

import (
	"context"
	"os"
	"path/filepath"
	"regexp"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

// Probe says how to detect the agent.
func Probe() probe.Spec {
	return probe.Spec{OldestTested: "0.177.4", Version: probe.VersionFlag("--version", "CODEX_HOME"), Auth: signedIn}
}

// otherCredentials matches settings by which Codex needs no auth.json.
var otherCredentials = regexp.MustCompile(`(?m)^[^#\n]*\b(model_provider|cli_auth_credentials_store|profile)"?\s*=`)

// signedIn ignores OPENAI_API_KEY, as Codex's app server does.
func signedIn(_ context.Context, c probe.Command) probe.Auth {
	dir := c.Folder("CODEX_HOME", ".codex")
	auth := signin.ReadJSON[struct {
		Key    signin.Present `json:"OPENAI_API_KEY"`
		Tokens signin.Present `json:"tokens"`
	}](dir, "auth.json")
	user, _ := os.ReadFile(filepath.Join(dir, "config.toml"))
	signedOut := signin.Absent(dir, "auth.json") && !otherCredentials.Match(user) && signin.Absent("/etc/codex") && !signin.HasLike(c, `CODEX_\w*TOKEN`)
	return signin.Verdict(bool(auth.Key || auth.Tokens), signedOut)
}
