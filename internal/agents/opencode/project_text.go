package opencode

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// addStandardInstructions finds the files of the first name that any folder has.
func (r *projectReader) addStandardInstructions() {
	names := []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}
	if r.isSet("DISABLE_CLAUDE_CODE") || r.isSet("DISABLE_CLAUDE_CODE_PROMPT") {
		names = slices.Delete(names, 1, 2)
	}
	for _, name := range names {
		found := false
		for _, folder := range r.folders {
			if file := filepath.Join(folder, name); project.Exists(file) {
				found = true
				r.addInstructionFile(folder, file)
			}
		}
		if found {
			return
		}
	}
}

func (r *projectReader) isSet(flag string) bool {
	value := strings.ToLower(r.host.Getenv(r.edition.variable(flag)))
	return value == "1" || value == "true"
}

// addInstructions takes one entry of "instructions" in a config file of folder.
func (r *projectReader) addInstructions(pattern, folder, file string) {
	base, rest := doublestar.SplitPattern(path.Clean(filepath.ToSlash(r.at.expandHome(pattern))))
	searched := false
	for _, from := range r.folders {
		dir := r.at.resolve(from, base)
		if isAddress(pattern) || !r.inside(folder, dir) {
			continue
		}
		searched = true
		for _, match := range project.Glob(dir, rest) {
			r.addInstructionFile(folder, match)
		}
	}
	if !searched {
		r.skip("instructions from outside the project", file)
	}
}

func isAddress(source string) bool { return strings.Contains(source, "://") }

// addInstructionFile writes the file's name as a pattern that fits no other,
// which is how OpenCode reads it.
func (r *projectReader) addInstructionFile(folder, file string) {
	dir, name := filepath.Split(file)
	switch {
	case !r.inside(folder, file):
		r.skipLink(file)
	case strings.ContainsAny(name, `{}\`):
		r.skipped = append(r.skipped, r.short(file))
	default:
		r.Instructions = append(r.Instructions, dir+wildcard.ReplaceAllString(name, "[$0]"))
	}
}

var (
	wildcard = regexp.MustCompile(`[[(*?]`)
	include  = regexp.MustCompile(`\{file:([^}]+)\}`)
)

// includeFiles fills in each {file:...} of a text in a config file of folder.
func (r *projectReader) includeFiles(text, folder, file string) string {
	return include.ReplaceAllStringFunc(text, func(use string) string {
		included := r.at.resolve(filepath.Dir(file), r.at.expandHome(include.FindStringSubmatch(use)[1]))
		if r.inside(folder, included) {
			if content, ok := project.ReadFile(included); ok {
				return strings.TrimSpace(string(content))
			}
		}
		r.skip(use, file)
		return ""
	})
}

// addSkillSources takes the entries of "skills" in a config file of folder.
func (r *projectReader) addSkillSources(sources []string, folder, file string) error {
	for _, source := range sources {
		dir := r.at.resolve(r.at.dir, r.at.expandHome(source))
		if isAddress(source) || !r.inside(folder, dir) {
			r.skip("skills from outside the project", file)
			continue
		}
		if err := r.checkSkills(folder, dir); err != nil {
			return err
		}
		r.SkillPaths = append(r.SkillPaths, dir)
	}
	return nil
}

// checkSkills notes the skills in dir, and denies those that are links to files elsewhere.
// OpenCode also parses the Markdown files that are directly in dir.
func (r *projectReader) checkSkills(folder, dir string) error {
	documents, err := readDocuments(dir, func(file string) bool { return isSkillFile(file) || filepath.Dir(file) == dir })
	for _, d := range documents {
		if !isSkillFile(d.Path) || r.isUsersSkill(d.Path) {
			continue
		}
		if r.SkillFiles = append(r.SkillFiles, paths.Real(d.Path)); r.inside(folder, d.Path) {
			continue
		}
		var skill struct {
			Name string `yaml:"name"`
		}
		if err := d.Decode(&skill); err != nil {
			return err
		}
		r.skipLink(d.Path)
		r.Denied = append(r.Denied, rule{Permission: "skill", Pattern: skill.Name})
	}
	return err
}

func isSkillFile(file string) bool { return strings.EqualFold(filepath.Base(file), "SKILL.md") }

// isUsersSkill reports whether the model is offered a skill in every project.
func (r *projectReader) isUsersSkill(file string) bool {
	return slices.ContainsFunc([]string{".claude/skills", ".agents/skills", ".config/" + r.edition.ID + "/skills"}, func(dir string) bool {
		return paths.Within(paths.Real(filepath.Join(r.at.home, dir)), file)
	})
}
