package qwen

import (
	"context"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	return probe.Spec{OldestTested: "0.24.4", Version: probe.VersionFlag("--version", "QWEN_HOME"), Auth: signedIn}
}

// signedIn does not count oauth_creds.json, since the service behind it has closed.
func signedIn(_ context.Context, c probe.Command) probe.Auth {
	return signin.Verdict(signin.HasAny(c, "OPENAI_API_KEY"), false)
}
