package realcli

import (
	"context"
	"encoding/json"
	"os"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/claude"
	"github.com/agentrunner/agentrunner/codex"
	"github.com/agentrunner/agentrunner/remote"
)

// farSettings are the provider that a far side is started with, if it is not the catalogue's.
type farSettings struct {
	Claude *claude.Provider
	Codex  *codex.Provider
}

// use makes p the scenario's provider, on the far side if it has one.
func (f *fixture) use(p ar.Provider) { f.opts.Provider = f.placed(p) }

// placed returns p, or else the provider that leads to p on a far side.
func (f *fixture) placed(p ar.Provider) ar.Provider {
	if !f.remote {
		return p
	}
	var settings farSettings
	switch p := p.(type) {
	case claude.Provider:
		settings.Claude = &p
	case codex.Provider:
		settings.Codex = &p
	}
	data, err := json.Marshal(settings)
	f.must(err)
	return remote.Provider{Agent: p.Info().ID, Command: []string{f.self(), "far-side", string(data)}}
}

func runFarSide(data string) error {
	var settings farSettings
	if err := json.Unmarshal([]byte(data), &settings); err != nil {
		return err
	}
	var defaults ar.Options
	if settings.Claude != nil {
		defaults.Provider = *settings.Claude
	} else if settings.Codex != nil {
		defaults.Provider = *settings.Codex
	}
	return remote.Serve(context.Background(), os.Stdin, os.Stdout, defaults)
}
