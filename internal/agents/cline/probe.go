package cline

import (
	"context"

	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	return probe.Spec{OldestTested: "3.0.76", Version: probe.VersionFlag("--version", "CLINE_DIR", "CLINE_DATA_DIR"), Auth: signedIn}
}

// signedIn has no verdict on a vendor with no saved key, which may need none.
func signedIn(_ context.Context, c probe.Command) probe.Auth {
	path := settingsFile(c, vendorsVar)
	saved := signin.ReadJSON[struct {
		Vendors map[string]struct {
			Settings struct {
				Key  signin.Present `json:"apiKey"`
				Auth signin.Present `json:"auth"`
			} `json:"settings"`
		} `json:"providers"`
	}](path)
	hasKey := signin.HasAny(c, "CLINE_API_KEY")
	for _, v := range saved.Vendors {
		hasKey = hasKey || bool(v.Settings.Key || v.Settings.Auth)
	}
	return signin.Verdict(hasKey, signin.Absent(path) && !signin.HasAny(c, "CLINE_PROVIDER"))
}
