package qwen

import (
	"context"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	return probe.Spec{OldestTested: "0.24.4", Version: probe.VersionFlag("--version", "QWEN_HOME"), Auth: signedIn}
}

func signedIn(_ context.Context, c probe.Command) probe.Auth {
	return signin.Verdict(signin.HasAny(c, "OPENAI_API_KEY") || !signin.Absent(c.Folder("QWEN_HOME", ".qwen"), "oauth_creds.json"), false)
}
