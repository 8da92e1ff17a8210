package acpadapters

import (
	"cmp"
	"path/filepath"
	"regexp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

const codexFullAccess = "agent-full-access"

// The adapter cannot be asked for Codex's settings, so they are looked for in the
// files' text. These patterns err on the side of finding one.
var (
	anySetting  = regexp.MustCompile(`(?m)^[ \t]*[^#\s\x{FEFF}]`)
	comment     = regexp.MustCompile(`(?m)^[ \t]*#.*`)
	sandboxMode = regexp.MustCompile(`\bsandbox_mode\W+(read-only|workspace-write)`)
	profile     = regexp.MustCompile(`\bdefault_permissions["']?\s*[=:]\s*["']([^"']+)`)
	// loosening lets a call run unasked, or protects in a way that a mode would drop.
	loosening = regexp.MustCompile(`\bPermissionRequest\b|\w*approval_mode\W+approve\b`)
	anyRule   = regexp.MustCompile(`\bprefix_rule\b`)
	// restrictingRule is a decision that is not the default one, which allows.
	restrictingRule = regexp.MustCompile(`\bdecision\s*=\s*["'](?:prompt|forbidden)["']`)
)

type codexSettings struct {
	// fullMode is the mode for full access, which keeps a sandbox of the user's.
	fullMode string
	// loosening names a setting with which no lower level can be held.
	loosening string
}

// readCodexSettings refuses an untrusted project that has any, since the adapter
// trusts each project that the user has not decided on.
func readCodexSettings(h *agentrunner.Host) (codexSettings, error) {
	home := paths.Absolute(h.Options.Dir, environ.Home(h.Getenv), cmp.Or(h.Getenv("CODEX_HOME"), "~/.codex"))
	var s codexSettings
	s.addConfig("the variable CODEX_CONFIG", []byte(h.Getenv("CODEX_CONFIG")))
	for _, dir := range project.Folders(h) {
		folder := filepath.Join(dir, ".codex")
		if project.SameFolder(folder, home) {
			continue
		}
		if path := firstSetting(folder); path != "" && !h.Options.TrustProject {
			return s, agentrunner.Errorf(agentrunner.ErrUnsupported,
				"the ACP adapter cannot be kept from loading %s: trust the project, or use the provider codex", path)
		}
		s.addFolder(folder)
	}
	s.addFolder(home)
	s.fullMode = cmp.Or(s.fullMode, codexFullAccess)
	return s, nil
}

func firstSetting(folder string) string {
	config := filepath.Join(folder, "config.toml")
	if text, ok := project.ReadFile(config); project.Exists(config) && (!ok || anySetting.Match(text)) {
		return config
	}
	for _, name := range []string{"hooks.json", "rules", "agents"} {
		if path := filepath.Join(folder, name); project.Exists(path) {
			return path
		}
	}
	return ""
}

// addFolder takes in settings that count less than those so far.
func (s *codexSettings) addFolder(folder string) {
	for _, name := range []string{"config.toml", "hooks.json"} {
		path := filepath.Join(folder, name)
		s.addConfig(path, s.read(path))
	}
	for _, path := range project.Glob(folder, "rules/*.rules") {
		if text := s.read(path); len(anyRule.FindAll(text, -1)) > len(restrictingRule.FindAll(text, -1)) {
			s.loosening = cmp.Or(s.loosening, "the allow rules in "+path)
		}
	}
}

func (s *codexSettings) read(path string) []byte {
	text, ok := project.ReadFile(path)
	if !ok && project.Exists(path) {
		s.loosening = cmp.Or(s.loosening, path+", which cannot be read")
	}
	return comment.ReplaceAll(text, nil)
}

func (s *codexSettings) addConfig(source string, text []byte) {
	if found := loosening.Find(text); found != nil {
		s.loosening = cmp.Or(s.loosening, string(found)+" in "+source)
	}
	if found := profile.FindSubmatch(text); found != nil {
		builtIn := map[string]string{":read-only": codexReadOnly, ":workspace": "workspace-write", ":danger-full-access": codexFullAccess}
		mode, isBuiltIn := builtIn[string(found[1])]
		if !isBuiltIn { // it may deny reads, which the read-only mode would allow
			mode, s.loosening = "permission-profile:"+string(found[1]), cmp.Or(s.loosening, "default_permissions in "+source)
		}
		s.fullMode = cmp.Or(s.fullMode, mode)
	}
	if found := sandboxMode.FindSubmatch(text); found != nil {
		s.fullMode = cmp.Or(s.fullMode, string(found[1]))
	}
}
