package claudecode

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A Setup is what Claude Code must be given beside what it loads by itself.
//
// It can only load an untrusted project whole or not at all, so the project's
// restrictions and its text are read here. Its own flag for taking the text alone,
// --project-config-root, would follow links out of the project, and would give
// the user's hooks a false CLAUDE_PROJECT_DIR.
type Setup struct {
	// Settings outrank the user's and the project's, and their lists are added to theirs.
	Settings Settings
	// Text is nil for a trusted project.
	Text *Text
	// Skipped names what an untrusted project does not get.
	Skipped []string

	sources    []string // from which Settings has values
	askRules   []string // those in Settings that the project or the host has
	hostDenies bool     // the host has rules of its own
}

// preferences run nothing and grant nothing, so a personal file may set them
// whoever wrote it.
var preferences = []string{"model", "effortLevel", "language", "alwaysThinkingEnabled", "attribution", "includeCoAuthoredBy"}

// NewSetup reads the user's and the project's files. settings and deny are the host's.
func NewSetup(h *agentrunner.Host, settings map[string]any, deny []string, ignoreUser bool) (*Setup, error) {
	hosts, err := hostSettings(settings)
	if err != nil {
		return nil, err
	}
	hosts.Add("permissions.deny", deny)
	var user settingsFile
	if !ignoreUser {
		if user, err = readSettings(filepath.Join(ConfigDir(h), "settings.json"), ConfigDir(h)); err != nil {
			return nil, err
		}
	}
	files, err := projectSettings(h)
	if err != nil {
		return nil, err
	}
	s, state := &Setup{Settings: Settings{}}, readUserState(h)
	trustedByUser, importsOutside := state.answers(h)
	if !h.Options.TrustProject {
		for _, file := range files {
			isPersonal := !ignoreUser && file.isPersonal(h, environ.Merge(os.Environ(), h.Options.Env))
			s.takeUntrusted(h, file, isPersonal, trustedByUser)
		}
	}
	merge(s.Settings, hosts)
	if len(settings) > 0 {
		s.sources = append(s.sources, "Provider.Settings")
	}
	for _, file := range files {
		s.sources = append(s.sources, file.path)
		// Claude Code does not look above Dir for a trusted project's settings.json.
		if !h.Options.TrustProject || file.folder != h.Options.Dir {
			file.addRestrictions(s.Settings, h.Options.Dir)
		}
	}
	s.askRules, s.hostDenies = s.Settings.Strings("permissions.ask"), len(hosts.Strings("permissions.deny"))+len(hosts.Strings("permissions.ask")) > 0
	s.Settings.Add("permissions.allow", []string{witnessRule})
	s.admitFolders(h)

	loaded := Settings{} // all that Claude Code will have
	merge(loaded, map[string]any{"env": state.Env})
	merge(loaded, user.Settings)
	if h.Options.TrustProject {
		for _, file := range files {
			merge(loaded, file.Settings)
		}
	}
	merge(loaded, s.Settings)
	s.keepHostEnvironment(h, loaded)

	if h.Options.TrustProject {
		return s, nil
	}
	return s, s.readText(h, user, append(files, settingsFile{Settings: hosts}), importsOutside)
}

// hostSettings returns a copy that has only the types that JSON decodes to.
func hostSettings(given map[string]any) (Settings, error) {
	settings := Settings{}
	data, err := json.Marshal(given)
	if err == nil && given != nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot encode Provider.Settings: %w", err)
	}
	return settings, nil
}

// takeUntrusted takes what may be had of a file beside its restrictions. It is the
// user's own, and taken whole, if it is personal and they have trusted its folder.
func (s *Setup) takeUntrusted(h *agentrunner.Host, file settingsFile, isPersonal, trustedByUser bool) {
	if isPersonal && trustedByUser {
		merge(s.Settings, file.Settings)
		return
	}
	for _, key := range file.unrestricting() {
		if isPersonal && slices.Contains(preferences, key) {
			s.Settings.Add(key, file.get(key))
		} else {
			s.Skipped = append(s.Skipped, key+" in "+paths.Short(h.Options.Dir, file.path))
		}
	}
}

// admitFolders keeps a limit to the working folders from shutting out the host's.
func (s *Setup) admitFolders(h *agentrunner.Host) {
	s.Settings.Add("permissions.additionalDirectories", h.Options.WriteDirs)
	s.Settings.Add("permissions.blockReadsExemptPaths", h.Options.ReadDirs)
	for _, skill := range h.Options.Skills {
		s.Settings.Add("permissions.blockReadsExemptPaths", []string{filepath.Dir(skill.Path)})
	}
}

func (s *Setup) keepHostEnvironment(h *agentrunner.Host, loaded Settings) {
	fromSettings, _ := loaded["env"].(map[string]any)
	if values := hostEnvironment(h, fromSettings); len(values) > 0 {
		s.Settings.Add("env", values)
	}
	if hasCredential(h) && loaded["apiKeyHelper"] != nil {
		s.Settings.Add("apiKeyHelper", "")
	}
}

func (s *Setup) readText(h *agentrunner.Host, user settingsFile, files []settingsFile, importsOutside bool) error {
	home := environ.Home(h.Getenv)
	s.Text = &Text{
		dir: h.Options.Dir, root: project.Root(h), config: ConfigDir(h), importsOutside: importsOutside,
		skillOverrides: map[string]any{},
	}
	for _, file := range append([]settingsFile{user}, files...) {
		s.Text.withheld = append(s.Text.withheld, file.Strings("claudeMdExcludes")...)
		overrides, _ := file.get("skillOverrides").(map[string]any)
		maps.Copy(s.Text.skillOverrides, overrides)
	}
	for _, rule := range slices.Concat(user.Strings("permissions.deny"), s.Settings.Strings("permissions.deny")) {
		s.Text.withheld = append(s.Text.withheld, deniedReads(rule, h.Options.Dir, home, user.folder)...)
	}
	skipped, err := s.Text.load(project.Folders(h))
	if err != nil {
		return agentrunner.Errorf(agentrunner.ErrProvider, "cannot read the project's instructions: %w", err)
	}
	s.Skipped = append(s.Skipped, skipped...)
	s.Settings.Add("permissions.blockReadsExemptPaths", s.Text.Readable)
	return nil
}

// UserFiles returns the user's folders that Claude Code tells the model to read.
func UserFiles(h *agentrunner.Host) (folders []string) {
	config := ConfigDir(h)
	for _, name := range []string{"plans", "skills", "plugins/cache"} {
		folders = append(folders, filepath.Join(config, name))
	}
	skills, _ := os.ReadDir(filepath.Join(config, "skills")) // one that is left out needs a decision
	for _, skill := range skills {
		if skill.Type()&os.ModeSymlink != 0 {
			folders = append(folders, filepath.Join(config, "skills", skill.Name()))
		}
	}
	return folders
}
