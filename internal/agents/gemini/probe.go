package gemini

import (
	"context"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	version := func(ctx context.Context, c probe.Command) (string, error) {
		c.Env = environ.Merge(c.Env, []string{"GEMINI_CLI_NO_RELAUNCH=true"})
		return probe.VersionFlag("--version", "GEMINI_CLI_HOME")(ctx, c)
	}
	return probe.Spec{OldestTested: "0.72.0", Version: version, Auth: signedIn}
}

func signedIn(_ context.Context, c probe.Command) probe.Auth {
	home := c.Folder("GEMINI_CLI_HOME")
	found := signin.HasAny(c, "GEMINI_API_KEY") || !signin.Absent(home, ".gemini", "oauth_creds.json")
	unconfigured := signin.Absent(home, ".gemini", "settings.json") && signin.Absent(home, ".gemini", ".env") && signin.Absent(home, ".env")
	return signin.Verdict(found, unconfigured && !signin.HasLike(c, `GOOGLE_\w+|CLOUD_SHELL`))
}
