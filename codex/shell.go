package codex

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Codex reads files by running commands. This file knows the commands that can
// do nothing else, and takes all that it does not understand to do more.

// A command is what Codex runs for the model.
type command struct {
	script string
	// syntax is "sh" or "powershell" if one of the system's shells runs script.
	syntax string
}

var (
	systemShell      = regexp.MustCompile(`^(?:/usr|/usr/local|/opt/homebrew|/run/current-system/sw|/nix/store/[^/]+)?/bin/(?:ba|da|z)?sh$`)
	systemPowerShell = regexp.MustCompile(`(?i)^[a-z]:\\(?:windows\\system32\\windowspowershell\\v1\.0\\powershell|program files\\powershell\\\d+\\pwsh)\.exe$`)
)

// parseCommand takes the script out of a line such as `/bin/bash -lc 'ls -a'`.
func parseCommand(line string) command {
	args := unquote(line)
	if len(args) < 3 {
		return command{script: line}
	}
	shell, flags, script := args[0], strings.Join(args[1:len(args)-1], " "), args[len(args)-1]
	switch {
	case systemShell.MatchString(shell) && path.Clean(shell) == shell && (flags == "-lc" || flags == "-c"):
		return command{strings.TrimPrefix(script, guardPrefix), "sh"}
	case systemPowerShell.MatchString(shell) && (flags == "-Command" || flags == "-NoProfile -Command"):
		return command{script, "powershell"}
	}
	return command{script: line}
}

// unquote splits a list of arguments that was quoted as for a POSIX shell. It
// returns nil if a quote is left open.
func unquote(line string) (args []string) {
	var arg []byte
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == quote && quote != 0:
			quote = 0
		case c == '\\' && i+1 < len(line) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\", line[i+1]) >= 0):
			i++
			arg = append(arg, line[i])
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == ' ':
			args, arg = append(args, string(arg)), arg[:0]
		default:
			arg = append(arg, c)
		}
	}
	if quote != 0 {
		return nil
	}
	return append(args, string(arg))
}

// A grammar is the part of a shell's language that has no effect of its own:
// words with nothing to expand, joined into pipes and lists.
type grammar struct {
	// token matches a redirection that loses nothing (group 1), an operator (2)
	// or a word (3).
	token *regexp.Regexp
	// words unquotes a word.
	words func(string) []string
}

var grammars = map[string]grammar{
	"sh": {
		token: regexp.MustCompile(`^[ \t]*(?:(2>&1|[12]?> ?/dev/null)|(&&|\|\||[|;\n])|` +
			`((?:[\pL\pN_./:,=+@%~*?\[\]-]|'[^']*'|"(?:[^"$` + "`" + `\\]|\\[^\n])*")+))`),
		words: unquote,
	},
	"powershell": {
		token: regexp.MustCompile(`^[ \t]*(?:(2>&1)|([|;\n])|([\w./:\\*-]+|'[\w ./:\\*|?+^=,-]*'))`),
		words: func(word string) []string { return []string{strings.Trim(word, "'")} },
	},
}

// wildcard matches a word that the shell expands to file names.
var wildcard = regexp.MustCompile(`^(?:[^'"]|'[^']*'|"(?:[^"\\]|\\.)*")*[*?\[]`)

// onlyReads reports whether the command surely changes nothing and runs nothing
// else. If it is confined to a sandbox, looking as if it only reads is enough.
func (c command) onlyReads(confined bool) bool {
	g, known := grammars[c.syntax]
	if !known {
		return false
	}
	var args []string
	var wild, joined bool
	for rest := strings.TrimSpace(c.script) + "\n"; rest != ""; {
		m := g.token.FindStringSubmatch(rest)
		// Two tokens that touch are one to the shell, such as `>/dev/null.txt`.
		if m == nil || joined && m[2] == "" && rest[0] != ' ' && rest[0] != '\t' {
			return false
		}
		rest, joined = rest[len(m[0]):], m[2] == ""
		switch {
		case m[3] != "":
			args = append(args, g.words(m[3])...)
			wild = wild || wildcard.MatchString(m[3])
		case m[2] != "" && len(args) > 0:
			if ok := reads(c.syntax, args, wild && !confined) || confined && readsIfConfined(args); !ok {
				return false
			}
			args, wild = nil, false
		}
	}
	return true
}

var (
	// harmless programs only read, whatever their arguments.
	harmless = strings.Fields("basename cat cd cmp cut df diff dirname du echo egrep false fgrep grep head id ls " +
		"md5sum nl od pwd readlink realpath sha1sum sha256sum stat tac tail tr true uname wc which whoami")
	harmlessCmdlets = strings.Fields("get-childitem get-content get-item get-location measure-object resolve-path " +
		"select-object select-string sort-object test-path cat dir gc gci ls pwd sls type")

	// risky has the arguments with which a program writes or runs something.
	risky = map[string]*regexp.Regexp{
		"find": regexp.MustCompile(`^-(?:delete|exec|ok|fls|fprint)`),
		"rg":   regexp.MustCompile(`^(?:--pre(?:=|$)|--hostname-bin|--search-zip|-\w*z)`),
		"sort": regexp.MustCompile(`^(?:--|-\w*[oT])`),
		"uniq": regexp.MustCompile(`^(?:[^-]|-$|--$)`),
	}
	sedPrint    = regexp.MustCompile(`^(?:(?:\d+|\$)(?:,(?:\+?\d+|\$))?p;? ?)+$`)
	networkPath = regexp.MustCompile(`[\\/]{2}`)
)

// reads reports whether one program only reads. A wildcard can expand to a file
// whose name is an option.
func reads(syntax string, args []string, wild bool) bool {
	name, args := args[0], args[1:]
	if syntax == "powershell" {
		return !slices.ContainsFunc(args, networkPath.MatchString) &&
			(slices.Contains(harmlessCmdlets, strings.ToLower(name)) || name == "rg" && !slices.ContainsFunc(args, risky[name].MatchString))
	}
	switch {
	case slices.Contains(harmless, name):
		return true
	case wild:
		return false
	case name == "sed":
		return len(args) >= 2 && args[0] == "-n" && sedPrint.MatchString(args[1]) &&
			!slices.ContainsFunc(args[2:], func(arg string) bool { return strings.HasPrefix(arg, "-") })
	}
	return risky[name] != nil && !slices.ContainsFunc(args, risky[name].MatchString)
}

// readsIfConfined knows the programs that are meant to read, but can be made to
// do more: Git runs what a repository's configuration names.
func readsIfConfined(args []string) bool {
	if args[0] != "git" {
		return slices.Contains([]string{"date", "file", "jq", "printf", "tree"}, args[0])
	}
	for args = args[1:]; len(args) > 1 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		if args[0] == "-C" {
			args = args[1:]
		}
	}
	line := strings.Join(args, " ")
	return line == "branch" || line == "branch --show-current" || line == "remote -v" || len(args) > 0 &&
		slices.Contains(strings.Fields("blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status"), args[0])
}
