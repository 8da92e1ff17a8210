package kimi

import (
	"context"
	"path/filepath"
	"regexp"

	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	return probe.Spec{OldestTested: "2.1.0", Version: probe.VersionFlag("--version", "KIMI_CODE_HOME"), Auth: signedIn}
}

var keyInConfig = regexp.MustCompile(`(?m)^\s*api_key\s*=\s*["'][^"']`)

// signedIn says "signed out" only if no model is set up, since a key may be in any variable.
func signedIn(_ context.Context, c probe.Command) probe.Auth {
	own := c.Folder("KIMI_CODE_HOME", ".kimi-code")
	login := signin.ReadJSON[map[string]signin.Present](own, "credentials", "kimi-code.json")
	config, _ := project.ReadFile(filepath.Join(own, "config.toml"))
	hasModel := signin.HasAny(c, "KIMI_MODEL_NAME")
	hasKey := keyInConfig.Match(config) || hasModel && signin.HasAny(c, "KIMI_MODEL_API_KEY")
	return signin.Verdict(hasKey || bool(login["access_token"]), !hasModel && signin.Absent(own, "config.toml"))
}
