package piagent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// settings is a settings.json, of the user or of a project.
type settings struct {
	SessionDir   string   `json:"sessionDir"`
	ProjectTrust string   `json:"defaultProjectTrust"`
	DefaultTools []string `json:"defaultTools"`
	Images       struct {
		Block bool `json:"blockImages"`
	} `json:"images"`
	Extensions resourceList `json:"extensions"`
	Skills     resourceList `json:"skills"`
	Prompts    resourceList `json:"prompts"`
}

// readSettings fails for a broken file, which may have held a restriction.
func readSettings[T any](dir, name string) (T, error) {
	value, err := project.ReadSettings[T](filepath.Join(dir, name))
	if err != nil {
		return value, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot read pi's settings: %w", err)
	}
	return value, nil
}

// user is the user's own set-up of pi.
type user struct {
	dir string // as pi is told it, perhaps with a "~"
	// localDir is the same folder as an absolute path.
	localDir string
	settings
}

func readUser(h *agentrunner.Host, args []string) (u user, err error) {
	o := &h.Options
	u.dir = cmp.Or(flagValue(args, "--agent-dir"), h.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent")
	u.localDir = paths.Absolute(o.Dir, environ.Home(h.Getenv), u.dir)
	u.settings, err = readSettings[settings](u.localDir, "settings.json")
	return u, err
}

// refuses reports whether the user has told pi to take nothing from the project in dir.
func (u user) refuses(dir string) (bool, error) {
	decisions, err := readSettings[map[string]*bool](u.localDir, "trust.json")
	for _, folder := range project.Lineage(dir) {
		if trusted := decisions[folder]; trusted != nil {
			return !*trusted, err
		}
	}
	return u.ProjectTrust == "never", err
}

// A resourceList has paths to load, and entries that start with a mark:
// "!pattern" leaves files out, "+path" takes one back in, and "-path" leaves one
// out whatever else is said.
type resourceList []string

func (l resourceList) paths() []string {
	return slices.DeleteFunc(slices.Clone(l), func(entry string) bool { return entry == "" || strings.ContainsAny(entry[:1], "!+-") })
}

// leavesOut reports whether the list turns off a resource that goes by these names.
func (l resourceList) leavesOut(names ...string) bool {
	has := func(mark string, matches func(entry, name string) bool) bool {
		return slices.ContainsFunc(l, func(entry string) bool {
			entry, marked := strings.CutPrefix(entry, mark)
			entry = strings.TrimPrefix(filepath.ToSlash(entry), "./")
			return marked && slices.ContainsFunc(names, func(name string) bool { return matches(entry, name) })
		})
	}
	equal := func(entry, name string) bool { return entry == name }
	return has("-", equal) || has("!", project.MatchesGlob) && !has("+", equal)
}
