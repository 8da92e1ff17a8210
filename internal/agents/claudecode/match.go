package claudecode

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Rules are the permission rules in force. Claude Code applies them too, but only
// after the host has decided, and it does not always say which one made it ask.
type Rules struct {
	ask, deny []string
	dir, home string
}

// A Call is what a rule can name of a tool call.
type Call struct {
	Tool    string
	Command string // of a shell
	File    string // absolute; of a read or an edit
	Input   string // as JSON
}

// Asking returns a rule that demands a decision for a call, or "". Rules for domains
// and for searches are left to Claude Code.
func (r Rules) Asking(c Call) string {
	var commands [][]string
	if len(r.ask) > 0 && c.Command != "" {
		commands = simpleCommands(c.Command)
		commands = append(commands, plainGitCommands(commands)...)
	}
	for _, rule := range r.ask {
		name, content := splitRule(rule)
		_, value, _ := strings.Cut(content, ":")
		switch {
		case !coversTool(name, c.Tool):
		case content == "", content == "*":
			return rule
		case slices.Contains(shellTools, c.Tool):
			if namesCommand(content, commands) {
				return rule
			}
		case slices.Contains(pathTools, c.Tool):
			if r.namesFile(content, c.File) {
				return rule
			}
		case c.Tool == "WebFetch":
		case value == "" && strings.Contains(c.Input, strings.Trim(content, "* ")):
			return rule
		case value != "" && strings.Contains(c.Input, strings.Trim(value, "* ")): // such as "Agent(model:opus)"
			return rule
		}
	}
	return ""
}

// namesFile leaves rules that have exceptions to Claude Code.
func (r Rules) namesFile(content, file string) bool {
	hasExceptions := slices.ContainsFunc(r.ask, func(rule string) bool { return strings.Contains(rule, "(!") })
	return file != "" && !hasExceptions && matchesAny(pathGlobs(content, r.dir, r.home, r.dir), file)
}

// DenyingGit returns a rule that denies one of a call's Git commands, or "". To
// Claude Code, "git --no-pager diff" is no "git diff" but a command to ask about,
// which the access level would then let run.
func (r Rules) DenyingGit(c Call) string {
	if len(r.deny) == 0 || c.Command == "" {
		return ""
	}
	commands := plainGitCommands(simpleCommands(c.Command))
	for _, rule := range r.deny {
		if name, content := splitRule(rule); coversTool(name, c.Tool) && namesCommand(content, commands) {
			return rule
		}
	}
	return ""
}

// plainGitCommands returns the commands that run Git, without the options that
// stand before the subcommand.
func plainGitCommands(commands [][]string) (plain [][]string) {
	for _, words := range commands {
		if strings.TrimSuffix(path.Base(words[0]), ".exe") != "git" {
			continue
		}
		args := words[1:]
		for len(args) > 1 && strings.HasPrefix(args[0], "-") {
			if args[0] == "-C" || args[0] == "-c" {
				args = args[1:]
			}
			args = args[1:]
		}
		plain = append(plain, append([]string{"git"}, args...))
	}
	return plain
}

func namesCommand(content string, commands [][]string) bool {
	pattern := commandPattern(content)
	return slices.ContainsFunc(commands, func(words []string) bool { return pattern.MatchString(strings.Join(words, " ")) })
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

// simpleCommands returns the words of each command in a line, without quotes.
func simpleCommands(line string) (commands [][]string) {
	add := func(words []string, startsAnywhere bool) {
		for i := range unquoted(words) {
			if i == 0 || startsAnywhere {
				commands = append(commands, words[i:])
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
