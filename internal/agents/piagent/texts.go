package piagent

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// texts are the words of a project that the extension passes to pi, or keeps from it.
type texts struct {
	// System is added to the system prompt. It displaces none of the user's.
	System []string `json:"system,omitempty"`
	// Skills and Prompts are paths for pi to load.
	Skills  []string `json:"skills,omitempty"`
	Prompts []string `json:"prompts,omitempty"`
	// Withheld are files of instructions that pi loads although they lead out of the project.
	Withheld []string `json:"withheld,omitempty"`
}

var (
	contextFiles = []string{"AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"}
	systemFiles  = []string{"SYSTEM.md", "APPEND_SYSTEM.md"}
	ignoreFiles  = []string{".gitignore", ".ignore", ".fdignore"}
)

// admits reports whether there is something at file that stays in the project.
// It notes one that does not.
func (s *survey) admits(file string) bool {
	if !project.Exists(file) {
		return false
	}
	inside := paths.Within(s.root, file)
	if !inside {
		s.skipped = append(s.skipped, s.short(file)+", which leads out of the project")
	}
	return inside
}

func (s *survey) withholdLinkedContext(folders []string) {
	above := project.Lineage(s.root)[1:]
	for _, folder := range folders {
		for _, name := range contextFiles {
			file := filepath.Join(folder, name)
			if !project.Exists(file) {
				continue
			}
			// pi loads the files of all folders above, and each only under its nearest name.
			target := paths.Real(file)
			loadedAnyway := slices.Contains(contextFiles, filepath.Base(target)) && slices.Contains(above, filepath.Dir(target))
			if !loadedAnyway && !s.admits(file) {
				s.texts.Withheld = append(s.texts.Withheld, file)
			}
		}
	}
}

func (s *survey) noteRefusedTexts(folders []string) {
	var places []string
	for _, name := range append([]string{"skills", "prompts", "commands"}, systemFiles...) {
		places = append(places, filepath.Join(s.options.Dir, ".pi", name))
	}
	for _, folder := range folders {
		places = append(places, filepath.Join(folder, ".agents", "skills"))
	}
	for _, place := range places {
		if project.Exists(place) {
			s.skipped = append(s.skipped, s.short(place)+", which the user has told pi not to trust")
		}
	}
}

// collectTexts finds what pi would load from the project if it trusted it.
func (s *survey) collectTexts(folders []string, own settings) {
	dir, args := filepath.Join(s.options.Dir, ".pi"), s.args
	for _, name := range systemFiles {
		if file := filepath.Join(dir, name); s.admits(file) {
			text, _ := project.ReadInside(s.root, file) // pi too goes on without it
			s.texts.System = append(s.texts.System, strings.TrimPrefix(text, "\ufeff"))
		}
	}
	if !hasFlag(args, "--no-skills", "-ns") {
		skills := finder{survey: s, list: own.Skills, base: dir, nested: true, seen: map[string]bool{}}
		skills.search(append(own.Skills.paths(), "skills"))
		for _, folder := range folders {
			if folder != s.home {
				skills.base, skills.nestedOnly = filepath.Join(folder, ".agents"), true
				skills.search([]string{"skills"})
			}
		}
		s.texts.Skills = skills.found
	}
	if !hasFlag(args, "--no-prompt-templates", "-np") {
		prompts := finder{survey: s, list: own.Prompts, base: dir, seen: map[string]bool{}}
		prompts.search(append(own.Prompts.paths(), cmp.Or(oldCommands(s.options.Dir), "prompts")))
		s.texts.Prompts = prompts.found
	}
}

// A finder collects skills or prompt templates. pi's own search would follow
// links out of the project.
type finder struct {
	*survey
	list resourceList
	base string // the folder that the list's paths start from
	// nested means that a folder with a SKILL.md counts, at any depth.
	nested bool
	// nestedOnly means that other Markdown files count below the top folder, and not in it.
	nestedOnly bool

	seen  map[string]bool // folders, with their links resolved
	found []string
}

func (f *finder) search(places []string) {
	for _, place := range places {
		switch place = filepath.Clean(paths.Absolute(f.base, f.home, place)); {
		case !f.admits(place):
		case project.IsFolder(place):
			f.walk(place, true, nil)
		default:
			f.take(place)
		}
	}
}

func (f *finder) walk(dir string, top bool, ignored ignoreRules) {
	real := paths.Real(dir)
	if f.seen[real] {
		return
	}
	f.seen[real] = true
	ignored = ignored.with(f.root, dir)
	if skill := filepath.Join(dir, "SKILL.md"); f.nested && !ignored.has(skill) && f.admits(skill) {
		f.take(skill)
		return
	}
	entries, _ := os.ReadDir(dir) // pi too goes on without it
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."), entry.Name() == "node_modules", ignored.has(file):
		case project.IsFolder(file):
			if f.nested && f.admits(file) {
				f.walk(file, false, ignored)
			}
		case top != f.nestedOnly && filepath.Ext(file) == ".md" && f.admits(file):
			f.take(file)
		}
	}
}

// take adds a file unless the settings leave it out. A skill also goes by its folder.
func (f *finder) take(file string) {
	named := []string{file}
	if filepath.Base(file) == "SKILL.md" {
		named = append(named, filepath.Dir(file))
	}
	var names []string
	for _, full := range named {
		relative, _ := filepath.Rel(f.base, full)
		names = append(names, filepath.ToSlash(full), filepath.ToSlash(relative), filepath.Base(full))
	}
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && !f.list.leavesOut(names...) {
		f.found = append(f.found, file)
	}
}

// ignoreRules are the lines of the ignore files on the way to a folder.
type ignoreRules []ignoreRule

type ignoreRule struct {
	dir, pattern string
	negated      bool
}

func (rules ignoreRules) with(root, dir string) ignoreRules {
	rules = slices.Clone(rules)
	for _, name := range ignoreFiles {
		text, _ := project.ReadInside(root, filepath.Join(dir, name)) // most folders have none
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			pattern, negated := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(line), "/"), "!")
			if pattern == "" || strings.HasPrefix(pattern, "#") {
				continue
			}
			if !strings.Contains(pattern, "/") {
				pattern = path.Join("**", pattern)
			}
			rules = append(rules, ignoreRule{dir, strings.TrimPrefix(pattern, "/"), negated})
		}
	}
	return rules
}

func (rules ignoreRules) has(file string) bool {
	for _, rule := range slices.Backward(rules) {
		if project.MatchesGlob(rule.pattern, filepath.ToSlash(paths.Short(rule.dir, file))) {
			return !rule.negated
		}
	}
	return false
}
