package claudecode

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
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
	tool, pattern := splitRule(rule)
	switch {
	case tool != "Read", pattern == "", pattern[0] == '!':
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

// AskRules are rules that demand a decision. Claude Code applies them, but does
// not say so of a rule for one part of a command line, nor of a project's rule for
// a whole tool.
type AskRules []string

// Match returns a rule that covers a call, or "". Rules for paths and domains are
// left to Claude Code. command is that of a shell, and input the call's JSON.
func (rules AskRules) Match(tool, command, input string) string {
	var commands []string
	if len(rules) > 0 && command != "" {
		commands = simpleCommands(command)
	}
	for _, rule := range rules {
		name, content := splitRule(rule)
		_, value, _ := strings.Cut(content, ":")
		switch {
		case !coversTool(name, tool):
		case content == "", content == "*":
			return rule
		case slices.Contains(shellTools, tool):
			if slices.ContainsFunc(commands, commandPattern(content).MatchString) {
				return rule
			}
		case slices.Contains(pathTools, tool), tool == "WebFetch":
		case value == "" && strings.Contains(input, strings.Trim(content, "* ")):
			return rule
		case value != "" && strings.Contains(input, strings.Trim(value, "* ")): // such as "Agent(model:opus)"
			return rule
		}
	}
	return ""
}

func coversTool(name, tool string) bool {
	matches, _ := path.Match(name, tool) // a bad pattern matches nothing
	isItsServer := strings.HasPrefix(name, "mcp__") && strings.HasPrefix(tool, name+"__")
	return matches || isItsServer || name == "Bash" && tool == "Monitor" ||
		name == "Edit" && slices.Contains(editTools, tool) || name == "Task" && tool == "Agent"
}

// commandPattern compiles the content of a rule for a shell. A last ":*" or " *"
// stands for any further words, and any other "*" for any text.
func commandPattern(content string) *regexp.Regexp {
	ending := "$"
	for _, suffix := range []string{":*", " *"} {
		if prefix, ok := strings.CutSuffix(content, suffix); ok {
			content, ending = prefix, "(?: |$)"
		}
	}
	literal := regexp.QuoteMeta(strings.ToValidUTF8(strings.Join(unquoted(strings.Fields(content)), " "), ""))
	return regexp.MustCompile("(?s)^" + strings.ReplaceAll(literal, `\*`, ".*") + ending)
}

// launchers run the command that some of their arguments make.
var launchers = strings.Fields("builtin command env exec nice noglob nohup stdbuf sudo time timeout xargs")

// simpleCommands returns each command in a line, with single spaces and no quotes.
func simpleCommands(line string) (commands []string) {
	add := func(words []string, startsAnywhere bool) {
		for i := range unquoted(words) {
			if i == 0 || startsAnywhere {
				commands = append(commands, strings.Join(words[i:], " "))
			}
		}
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil { // such as PowerShell
		add(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|(){}", r) }), true)
		return commands
	}
	for node := range syntax.Preorder(script) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				var text strings.Builder
				_ = syntax.NewPrinter().Print(&text, word) // a builder cannot fail
				words = append(words, text.String())
			}
			add(words, slices.Contains(launchers, words[0]))
		}
	}
	return commands
}

var quotes = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// unquoted changes words in place.
func unquoted(words []string) []string {
	for i, word := range words {
		words[i] = quotes.Replace(word)
	}
	return words
}
