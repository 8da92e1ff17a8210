package claudecode

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// splitRule takes a permission rule such as "Bash(git push:*)" apart.
func splitRule(rule string) (tool, content string) {
	tool, content, _ = strings.Cut(strings.TrimSpace(rule), "(")
	return tool, strings.TrimSuffix(content, ")")
}

var (
	editTools  = []string{"Edit", "Write", "MultiEdit", "NotebookEdit"}
	pathTools  = append([]string{"Read", "Glob", "Grep"}, editTools...)
	shellTools = []string{"Bash", "PowerShell", "Monitor"}

	patternSyntax = regexp.MustCompile(`[\[\]()*\\]`)
)

// anchorRule returns rules that mean outside a project's file what rule means in
// it. There, "/x" starts at the project; anywhere, "//x" is absolute and "x" starts
// at the working folder dir.
func anchorRule(rule string, file settingsFile, dir string) []string {
	tool, pattern := splitRule(rule)
	from := func(folder, pattern string) string {
		if volume := filepath.VolumeName(folder); strings.HasSuffix(volume, ":") {
			folder = "/" + strings.ToLower(volume[:1]) + folder[len(volume):]
		}
		// A wildcard needs no escaping, and at worst forbids a little more.
		folder = patternSyntax.ReplaceAllString(strings.TrimSuffix(filepath.ToSlash(folder), "/"), "*")
		return tool + "(/" + folder + "/" + pattern + ")"
	}
	switch {
	case !slices.Contains(pathTools, tool), pattern == "", strings.HasPrefix(pattern, "//"), strings.HasPrefix(pattern, "~"):
		return []string{rule}
	case strings.HasPrefix(pattern, "!"): // an exception, which would reach the rules of other files
		return nil
	case pattern[0] == '/' && file.folder != dir && filepath.Base(file.path) == localSettings:
		return []string{from(file.folder, pattern[1:]), from(dir, pattern[1:])} // Claude Code takes the second
	case pattern[0] == '/':
		return []string{from(file.folder, pattern[1:])}
	case file.folder != dir:
		return []string{rule, from(file.folder, atAnyDepth(pattern))}
	}
	return []string{rule}
}

// atAnyDepth spells out that a name with no folder matches in each, as in a .gitignore.
func atAnyDepth(pattern string) string {
	pattern = strings.TrimPrefix(pattern, "./")
	if name := strings.TrimSuffix(strings.TrimSuffix(pattern, "**"), "/"); !strings.Contains(name, "/") {
		return "**/" + pattern
	}
	return pattern
}

var globSyntax = regexp.MustCompile(`[\[\]{}*?\\]`)

// globsBelow returns the globs for what a pattern names in folder, and for all in that.
func globsBelow(folder, pattern string) []string {
	glob := path.Join(globSyntax.ReplaceAllString(filepath.ToSlash(folder), `\$0`), pattern)
	return []string{glob, glob + "/**"}
}

// deniedReads returns globs for the files that a deny rule keeps from the model.
// config is the folder of the user's settings.
func deniedReads(rule, dir, home, config string) []string {
	if tool, pattern := splitRule(rule); tool == "Read" {
		return pathGlobs(pattern, dir, home, config)
	}
	return nil
}

// pathGlobs returns globs for the files that the content of a rule names.
func pathGlobs(pattern, dir, home, config string) []string {
	switch {
	case pattern == "", pattern[0] == '!':
		return nil
	case strings.HasPrefix(pattern, "//") && filepath.VolumeName(dir) != "":
		drive, rest, _ := strings.Cut(pattern[2:], "/")
		return globsBelow(drive+":", rest)
	case strings.HasPrefix(pattern, "//"):
		return globsBelow("/", pattern)
	case strings.HasPrefix(pattern, "~/"):
		return globsBelow(home, pattern[2:])
	case pattern[0] == '/':
		return append(globsBelow(config, pattern), globsBelow(dir, pattern)...)
	}
	return globsBelow(dir, atAnyDepth(pattern))
}
