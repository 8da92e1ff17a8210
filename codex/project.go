package codex

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// trustFlags tell the process whether the project is trusted. A project that has
// nothing for it to load needs none, and so can share it with other folders.
func trustFlags(h *agentrunner.Host) []string {
	has := func(name string) bool {
		return slices.ContainsFunc(project.Folders(h), func(dir string) bool { return project.Exists(filepath.Join(dir, name)) })
	}
	switch o := &h.Options; {
	case o.TrustProject && (!h.MayShare() || has(".codex")):
		return []string{"-c", trustOverride(o.Dir, "trusted")}
	case !o.TrustProject && has(".codex/config.toml"):
		return []string{"-c", trustOverride(o.Dir, "untrusted")}
	}
	return nil
}

// trustOverride returns the setting under which one process takes the project
// that dir is in as "trusted" or "untrusted", wherever its root is.
func trustOverride(dir, level string) string {
	var entries []string
	for _, folder := range project.Lineage(dir) {
		// A JSON string is a TOML string, but for the one control character.
		key := strings.ReplaceAll(string(asJSON(folder)), "\x7f", `\u007f`)
		entries = append(entries, key+`={trust_level="`+level+`"}`)
	}
	return "projects={" + strings.Join(entries, ",") + "}"
}

// distrustOverride returns the settings under which Codex loads nothing of the
// project but its skills, though the user may trust it.
func distrustOverride(dir string, untrusted layers) table {
	folders := project.Lineage(dir)
	for _, l := range untrusted {
		folders = append(folders, filepath.Dir(l.Name.Folder))
	}
	return trustSettings(folders, "untrusted")
}

func trustSettings(folders []string, level string) table {
	projects := table{}
	for _, folder := range folders {
		projects[folder] = table{"trust_level": level}
	}
	return table{"projects": projects}
}

// An untrustedProject is what holds of a project that Codex does not load.
type untrustedProject struct {
	config  table  // its settings that restrict, but for the sandbox
	rules   []rule // that forbid or ask
	skipped []string
}

// hasSetting matches TOML that is more than comments.
var hasSetting = regexp.MustCompile(`(?m)^[ \t]*[^#\s\x{FEFF}]`)

func readUntrusted(untrusted layers, user table) (p untrustedProject, err error) {
	for _, l := range untrusted {
		// Codex gives a file that it does not trust and cannot parse as an empty one.
		if len(l.Config) == 0 && project.Exists(l.file()) {
			if text, ok := project.ReadFile(l.file()); !ok || hasSetting.Match(text) {
				return p, cannotHold("%s may restrict it, and cannot be read as TOML", l.file())
			}
		}
		kept, err := restrictions(l.Config, merge(user, p.config))
		if err != nil {
			return p, cannotHold("%w in %s", err, l.file())
		}
		p.config = merge(p.config, kept)
		for key, value := range l.Config {
			if !isPassedOn(key) && !covers(kept[key], value) {
				p.skipped = append(p.skipped, key+" in "+l.file())
			}
		}
		for _, name := range []string{"hooks.json", "agents"} {
			if path := filepath.Join(l.folder(), name); project.Exists(path) {
				p.skipped = append(p.skipped, path)
			}
		}
		if err := p.addRules(filepath.Join(l.folder(), "rules")); err != nil {
			return p, cannotHold("the project's rules may restrict it, and cannot be read: %w", err)
		}
	}
	return p, nil
}

// isPassedOn reports whether a setting holds by way of the sandbox or the instructions.
func isPassedOn(key string) bool {
	return slices.Contains([]string{
		"sandbox_mode", "sandbox_workspace_write", "default_permissions", "permissions",
		"developer_instructions", "model_instructions_file", "project_doc_fallback_filenames", "project_doc_max_bytes",
	}, key)
}

// covers reports whether kept has each of the settings in value.
func covers(kept, value any) bool {
	settings, _ := value.(table)
	keptSettings, _ := kept.(table)
	for key := range settings {
		if !covers(keptSettings[key], settings[key]) {
			return false
		}
	}
	return kept != nil
}

func (p *untrustedProject) addRules(dir string) error {
	entries, err := project.ReadDir(dir)
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if filepath.Ext(file) != ".rules" {
			continue
		}
		text, ok := project.ReadFile(file)
		if !ok {
			return fmt.Errorf("%s is not a plain file that can be opened", file)
		}
		rules, err := parseRules(file, text)
		if err != nil {
			return err
		}
		for _, r := range rules {
			if r.decision == "allow" {
				p.skipped = append(p.skipped, "allow rules in "+file)
			} else {
				p.rules = append(p.rules, r)
			}
		}
	}
	return err
}
