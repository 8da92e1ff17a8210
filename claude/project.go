package claude

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// The flag that keeps an untrusted project's hooks from running also drops its
// instructions and its deny rules. This file reads those, to pass them on.

const (
	maxInstructions = 1 << 20 // bytes after which no further file is added
	maxImportDepth  = 5
)

// configDir returns the folder of the user's settings and conversations.
func configDir(h *agentrunner.Host) string {
	return paths.Absolute(h.Options.Dir, environ.Home(h.Getenv), cmp.Or(h.Getenv("CLAUDE_CONFIG_DIR"), "~/.claude"))
}

// projectDenials returns the project's deny rules, which can only take away.
func projectDenials(dir string) (rules []string) {
	for _, name := range []string{"settings.json", "settings.local.json"} {
		file, _ := project.ReadSettings[settings](filepath.Join(dir, ".claude", name))
		for _, rule := range file.Permissions.Deny {
			if rule != "" {
				rules = append(rules, anchor(rule, dir))
			}
		}
	}
	return rules
}

var (
	projectPathRule = regexp.MustCompile(`^(Read|Edit|Write|NotebookEdit|Glob|Grep)\((/[^/].*)$`)
	patternSyntax   = regexp.MustCompile(`[\[\]()*\\]`)
)

// anchor rewrites a rule such as "Read(/secrets/**)", whose path starts at the
// project only in the project's own file, to "Read(//dir/secrets/**)".
func anchor(rule, dir string) string {
	m := projectPathRule.FindStringSubmatch(rule)
	if m == nil {
		return rule
	}
	if volume := filepath.VolumeName(dir); strings.HasSuffix(volume, ":") {
		dir = "/" + strings.ToLower(volume[:1]) + dir[len(volume):]
	}
	// A wildcard needs no escaping, and at worst denies a little more.
	return m[1] + "(/" + patternSyntax.ReplaceAllString(strings.TrimSuffix(filepath.ToSlash(dir), "/"), "*") + m[2]
}

// projectInstructions returns the instruction files of dir and the folders above
// it, the outermost first, as a part of a system prompt.
func projectInstructions(dir, userConfig string) string {
	in := instructions{seen: map[string]bool{}}
	repository := ""
	for _, folder := range slices.Backward(project.Lineage(dir)) {
		own := filepath.Join(folder, ".claude")
		// A repository of dotfiles does not make the home folder a project.
		if project.Exists(filepath.Join(folder, ".git")) && own != userConfig {
			repository = folder
		}
		in.root = cmp.Or(repository, folder)
		found := in.add(filepath.Join(folder, "CLAUDE.md"), 0)
		if own != userConfig { // which Claude Code reads by itself
			found = in.add(filepath.Join(own, "CLAUDE.md"), 0) || found
			in.addRules(filepath.Join(own, "rules"))
		}
		if !found {
			in.add(filepath.Join(folder, "AGENTS.md"), 0)
		}
		in.add(filepath.Join(folder, "CLAUDE.local.md"), 0)
	}
	return in.text.String()
}

type instructions struct {
	// root is the folder that no link or import may leave.
	root string
	seen map[string]bool
	text strings.Builder
}

var (
	codeSpans = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	imports   = regexp.MustCompile(`(?:^|\s)@([^\s~/]\S*)`)
)

// add appends a file and those that it imports with "@path", and reports whether
// the file could be read.
func (in *instructions) add(path string, depth int) bool {
	real, err := filepath.EvalSymlinks(path)
	if err != nil || depth > maxImportDepth || in.text.Len() > maxInstructions {
		return false
	}
	if in.seen[real] {
		return true
	}
	text, ok := project.ReadInside(in.root, real)
	if !ok {
		return false
	}
	in.seen[real] = true
	in.text.WriteString("Project instructions from " + path + ":\n\n" + text + "\n\n")
	for _, match := range imports.FindAllStringSubmatch(codeSpans.ReplaceAllString(text, ""), -1) {
		in.add(filepath.Join(filepath.Dir(real), match[1]), depth+1)
	}
	return true
}

func (in *instructions) addRules(dir string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".md" {
			in.add(path, 0)
		}
		return nil
	})
}
