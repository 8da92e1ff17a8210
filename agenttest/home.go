package agenttest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/catalog"
	"github.com/agentrunner/agentrunner/internal/scratch"
)

// A Home is a scratch home folder whose settings point one agent CLI at a [Model].
type Home struct {
	// Dir is the folder.
	Dir string

	// Env is for Options.Env. It sets the home folder and a dummy key, and unsets
	// every variable of this process but a few such as PATH, so that the CLI
	// finds none of the user's accounts or settings.
	Env []string

	// Models holds two names for Options.Model. The first is the default.
	Models [2]string
}

// NewHome fills dir with the settings that point a provider's CLI at m. The
// provider is an id, such as "claude" or "codex". The caller removes dir.
func NewHome(dir, provider string, m *Model) (*Home, error) {
	known := map[string]func(string) scratch.Setup{}
	for _, agent := range catalog.Agents() {
		if agent.Scratch != nil {
			known[agent.Provider.Info().ID] = agent.Scratch
		}
	}
	if known[provider] == nil {
		return nil, fmt.Errorf("agenttest: cannot point provider %q at a scripted model; use one of %s",
			provider, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("agenttest: %w", err)
	}
	settings := known[provider](m.URL)
	tmp := filepath.Join(dir, "tmp")
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return nil, fmt.Errorf("agenttest: %w", err)
	}
	for name, text := range settings.Files {
		if err := createFile(filepath.Join(dir, filepath.FromSlash(name)), text); err != nil {
			return nil, fmt.Errorf("agenttest: %w", err)
		}
	}
	set := append([]string{
		"HOME=" + dir, "USERPROFILE=" + dir,
		"APPDATA=" + filepath.Join(dir, "AppData", "Roaming"), "LOCALAPPDATA=" + filepath.Join(dir, "AppData", "Local"),
		"TMPDIR=" + tmp, "TEMP=" + tmp, "TMP=" + tmp,
		"npm_config_offline=true",
	}, settings.Env...)
	return &Home{Dir: dir, Env: append(inherited(set), set...), Models: settings.Models}, nil
}

// createFile never replaces a file, so that a real home given by mistake keeps
// its settings.
func createFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := f.WriteString(text); err != nil {
		f.Close()
		return err
	}
	return f.Close()
}

// inherited names the variables of this process that a CLI must not see. No list
// of credentials is ever complete, so it names all but the known harmless ones.
func inherited(set []string) []string {
	keep := []string{"PATH", "LANG", "LC_ALL", "SHELL", "TERM", "TZ", "USER", "LOGNAME", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES"}
	for _, entry := range set {
		name, _, _ := strings.Cut(entry, "=")
		keep = append(keep, strings.ToUpper(name))
	}
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name != "" && !slices.Contains(keep, strings.ToUpper(name)) && !strings.HasPrefix(name, "AGENTRUNNER_") {
			names = append(names, name)
		}
	}
	return names
}
