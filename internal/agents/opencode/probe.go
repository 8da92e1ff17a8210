package opencode

import (
	"context"
	"path/filepath"
	"runtime"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

func (e *Edition) detection() probe.Spec {
	return probe.Spec{OldestTested: e.OldestTested, Version: version, Auth: e.signedIn}
}

// version diverts the XDG folders, which OpenCode fills at any start,
// but not from mise, whose shim may be what starts it.
func version(ctx context.Context, c probe.Command) (string, error) {
	var divert, mise []string
	for kind, inHome := range map[string]string{"CONFIG": ".config", "CACHE": ".cache", "DATA": ".local/share", "STATE": ".local/state"} {
		xdg, own := "XDG_"+kind+"_HOME", "MISE_"+kind+"_DIR"
		divert = append(divert, xdg)
		if runtime.GOOS != "windows" && c.Getenv(own) == "" {
			mise = append(mise, own+"="+filepath.Join(c.Folder(xdg, inHome), "mise"))
		}
	}
	c.Env = environ.Merge(c.Env, mise)
	return probe.VersionFlag("--version", divert...)(ctx, c)
}

// signedIn never says "signed out": OpenCode has models that need no account.
func (e *Edition) signedIn(_ context.Context, c probe.Command) probe.Auth {
	stored := signin.ReadJSON[map[string]signin.Present](c.Folder("XDG_DATA_HOME", ".local", "share"), e.ID, "auth.json")
	config := signin.ReadJSON[struct {
		Provider map[string]struct {
			Options struct {
				Key signin.Present `json:"apiKey"`
			} `json:"options"`
		} `json:"provider"`
	}](c.Folder("XDG_CONFIG_HOME", ".config"), e.ID, e.ID+".json")
	found := len(stored) > 0 || signin.HasModelKey(c) || signin.HasAny(c, e.variable("API_KEY"))
	for _, provider := range config.Provider {
		found = found || bool(provider.Options.Key)
	}
	return signin.Verdict(found, false)
}
