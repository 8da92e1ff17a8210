package realcli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"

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

// skillPath returns where the agent finds a skill of the host's, once it has started.
func (f *fixture) skillPath(path string) string {
	f.Helper()
	if !f.remote {
		return path
	}
	f.runner()
	copies, _ := filepath.Glob(filepath.Join(os.TempDir(), "agentrunner-skill-*", "skill", filepath.Base(filepath.Dir(path)), "SKILL.md"))
	i := slices.IndexFunc(copies, func(other string) bool { return f.read(other) == f.read(path) })
	if i < 0 {
		f.Fatalf("the far side has no copy of %s", path)
	}
	return copies[i]
}

// pathIn returns the path by which text, which the model was told, should name a file of the host's.
func (f *fixture) pathIn(text, path string) string {
	f.Helper()
	if !f.remote {
		return path
	}
	found := regexp.MustCompile(regexp.QuoteMeta(os.TempDir()) + `/agentrunner-[\w/-]+/` + regexp.QuoteMeta(filepath.Base(path))).FindString(text)
	if found == "" {
		f.Fatalf("the model was told of no copy of %s", path)
	}
	return found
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
