package cursor

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	return probe.Spec{Version: probe.VersionFlag("--version"), Auth: signedIn}
}

var emailLine = regexp.MustCompile(`User Email:?[ \t]*(.*)`)

func signedIn(ctx context.Context, c probe.Command) probe.Auth {
	if signin.HasAny(c, "CURSOR_API_KEY", "CURSOR_AUTH_TOKEN") {
		return probe.AuthSignedIn
	}
	out, _ := c.Run(ctx, probe.Run{Args: []string{"about", "--format", "json"}})
	var about map[string]signin.Present
	if json.Unmarshal(out, &about) == nil {
		email, reported := about["userEmail"]
		return signin.Verdict(bool(email), reported)
	}
	out, _ = c.Run(ctx, probe.Run{Args: []string{"about"}}) // older builds have no --format
	line := string(emailLine.Find(out))
	return signin.Verdict(strings.Contains(line, "@"), strings.Contains(line, "Not logged in"))
}
