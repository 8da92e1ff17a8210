package geminicore

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A Merge is how a project's setting joins the user's, so that it cannot loosen them.
type Merge string

const (
	// Add joins two lists of what is forbidden.
	Add Merge = "add"
	// Only keeps what two lists both allow.
	Only Merge = "only"
	// Least takes the lower of two limits.
	Least Merge = "least"
	// On takes a switch only if it is on.
	On Merge = "on"
	// Off takes a switch only if it is off.
	Off Merge = "off"
	// Policy is a list that the shim checks each call against, apart from the user's.
	Policy Merge = "policy"
	// Names are those of the files of instructions.
	Names Merge = "names"
	// Sandbox starts the CLI anew in a container, which the shim cannot follow into.
	Sandbox Merge = "sandbox"

	set Merge = "set" // what On, Off and Names come to
)

// A Setting is one that holds also in a project that is not trusted.
type Setting struct {
	// Key has dots between its names. A "*" stands for any name.
	Key   string
	Merge Merge
	// As, if set, is the key that has taken this one's place.
	As string
	// Default is the list that the CLI uses when none is set.
	Default []string
}

// A restriction is the shim's Restriction.
type restriction struct {
	Key     []string `json:"key"`
	Merge   Merge    `json:"merge"`
	Value   any      `json:"value"`
	Default []string `json:"default,omitempty"`
	Dir     string   `json:"dir"`
	File    string   `json:"file"`
}

// A survey is what the folders of a project hold for one CLI.
type survey struct {
	cli  *CLI
	host *agentrunner.Host
	// root is the root of the repository, or else the working folder.
	root         string
	restrictions []restriction
	// skipped is what the CLI would load if the project were trusted.
	skipped []string
}

func (cli *CLI) survey(h *agentrunner.Host) (*survey, error) {
	s := &survey{cli: cli, host: h, root: project.Root(h), restrictions: []restriction{}}
	for _, dir := range project.Folders(h) {
		if len(dir) < len(s.root) { // above a project that is no repository
			break
		}
		settings, err := project.ReadSettings[map[string]any](s.settingsFile(dir))
		if err != nil {
			return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot tell what the project forbids: %w", err)
		}
		if err := s.section(dir, nil, settings); err != nil {
			return nil, err
		}
		for _, name := range cli.Runs {
			if path := filepath.Join(dir, name); dir == h.Options.Dir && project.Exists(path) {
				s.skipped = append(s.skipped, s.short(path))
			}
		}
	}
	return s, s.checkUserSandbox()
}

func (s *survey) settingsFile(dir string) string {
	return filepath.Join(dir, s.cli.Folder, "settings.json")
}

// short returns a path of the project as a notice shows it.
func (s *survey) short(path string) string {
	return filepath.ToSlash(paths.Short(s.root, path))
}

// section sorts the settings below a key into those that hold and those that do not.
func (s *survey) section(dir string, above []string, settings map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		key, value := append(slices.Clone(above), name), settings[name]
		setting, within := s.cli.lookUp(key)
		inner, isSection := value.(map[string]any)
		var err error
		switch {
		case value == nil, strings.HasPrefix(name, "$"):
		case setting != nil:
			err = s.take(dir, key, *setting, value)
		case within && isSection:
			err = s.section(dir, key, inner)
		default:
			s.skip(dir, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns the setting that has a key, or else whether one is within it.
func (cli *CLI) lookUp(key []string) (_ *Setting, within bool) {
	matches := func(pattern, name string) bool { return pattern == "*" || pattern == name }
	for _, setting := range cli.Settings {
		names := strings.Split(setting.Key, ".")
		if len(names) < len(key) || !slices.EqualFunc(names[:len(key)], key, matches) {
			continue
		}
		if len(names) == len(key) {
			return &setting, false
		}
		within = true
	}
	return nil, within
}

// skip notes a setting that is left out. The CLIs read only the working folder's.
func (s *survey) skip(dir string, key []string) {
	if dir == s.host.Options.Dir {
		s.skipped = append(s.skipped, strings.Join(key, ".")+" in "+s.short(s.settingsFile(dir)))
	}
}

func (s *survey) take(dir string, key []string, setting Setting, value any) error {
	r := restriction{Key: key, Merge: setting.Merge, Value: value, Default: setting.Default, Dir: dir, File: s.settingsFile(dir)}
	if setting.As != "" {
		r.Key = strings.Split(setting.As, ".")
	}
	list, isList := stringList(value)
	holds := true
	switch setting.Merge {
	case Sandbox:
		return s.checkSandbox(value, r.File)
	case On, Off:
		on := setting.Merge == On
		r.Merge, r.Value, holds = set, on, fmt.Sprint(value) == fmt.Sprint(on) // Gemini also takes "true"
	case Least:
		limit, _ := value.(float64)
		holds = limit > 0
	case Names:
		isOwn := dir == s.host.Options.Dir && !s.host.Options.TrustProject
		r.Merge, holds = set, isOwn && len(list) > 0 && !slices.ContainsFunc(list, mayBeNoInstructions)
	default:
		if r.Value = list; !isList {
			return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "%s in %s is not a list of strings", strings.Join(key, "."), r.File)
		}
	}
	if holds {
		s.restrictions = append(s.restrictions, r)
	} else {
		s.skip(dir, key)
	}
	return nil
}

// mayBeNoInstructions reports whether a name could lead to some other file of the
// user's, since the CLIs also look for it in their own folder and above the project.
func mayBeNoInstructions(name string) bool {
	return strings.ContainsAny(name, `/\`) || !strings.EqualFold(filepath.Ext(name), ".md")
}

// stringList returns a list of strings, or a list of the one.
func stringList(value any) (list []string, ok bool) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	list = []string{}
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		list = append(list, text)
	}
	return list, true
}

func (s *survey) checkUserSandbox() error {
	settings, _ := project.ReadSettings[struct { // the CLI reports a file of the user's that is broken
		Tools struct {
			Sandbox any `json:"sandbox"`
		} `json:"tools"`
	}](s.cli.UserSettings)
	return s.checkSandbox(settings.Tools.Sandbox, s.cli.UserSettings)
}

// isOn reports whether the value of a setting turns something on.
func isOn(value any) bool {
	return !slices.Contains([]string{"<nil>", "", "false", "0"}, fmt.Sprint(value))
}

// checkSandbox refuses a value of tools.sandbox that would take effect.
func (s *survey) checkSandbox(value any, file string) error {
	if s.host.Getenv("SANDBOX") != "" { // the CLI is inside one already
		return nil
	}
	source := "tools.sandbox in " + file
	if chosen := s.host.Getenv(s.cli.SandboxVariable); chosen != "" {
		value, source = strings.ToLower(strings.TrimSpace(chosen)), s.cli.SandboxVariable
	}
	if section, ok := value.(map[string]any); ok {
		value = section["enabled"]
	}
	if !isOn(value) {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrUnsupported,
		"%s asks for a sandbox in which the access level cannot be held: use a Wrapper in its place, and set %s=false", source, s.cli.SandboxVariable)
}
