package claudecode

import (
	"path/filepath"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// Loaded is what the files say of a Claude Code that cannot be asked for its
// settings. It lacks those of an organization and of plugins.
type Loaded struct {
	Rules     Rules
	Sandboxed bool
	// Answerer is a file whose PermissionRequest hook can answer in the host's place.
	Answerer string
}

// FromFiles reads the settings that Claude Code will have beside those of s.
func (s *Setup) FromFiles(h *agentrunner.Host) (loaded Loaded, err error) {
	user, err := readSettings(filepath.Join(ConfigDir(h), "settings.json"), ConfigDir(h))
	if err != nil {
		return loaded, err
	}
	files := []settingsFile{user, {Settings: s.Settings, path: filepath.Join(".claude", localSettings)}}
	if h.Options.TrustProject {
		projects, err := projectSettings(h)
		if err != nil {
			return loaded, err
		}
		files = append(files, projects...)
	}
	var list RuleList
	for i, file := range files {
		source := map[int]string{0: "userSettings", 1: OurSource}[i]
		for _, behavior := range []string{"allow", "ask", "deny"} {
			for _, rule := range file.Strings("permissions." + behavior) {
				list.State.Rules = append(list.State.Rules, listedRule{Behavior: behavior, Source: source, Rule: rule})
			}
		}
		loaded.Sandboxed = loaded.Sandboxed || file.get("sandbox.enabled") == true
		if project.HasEntries(file.get("hooks.PermissionRequest")) {
			loaded.Answerer = file.path
		}
	}
	loaded.Rules, err = s.Rules(h, list)
	return loaded, err
}
