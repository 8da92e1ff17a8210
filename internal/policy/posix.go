package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// A shell is the language of a script.
type shell int

const (
	unknownShell shell = iota
	posixShell
	powerShell
)

// maxFolders bounds the folders that a script may be in at one point.
const maxFolders = 8

var (
	systemShell      = regexp.MustCompile(`^(?:/usr|/usr/local|/opt/homebrew|/run/current-system/sw|/nix/store/[^/]+)?/bin/(?:ba|da|z)?sh$`)
	systemPowerShell = regexp.MustCompile(`(?i)^[a-z]:\\(?:windows\\system32\\windowspowershell\\v1\.0\\powershell|` +
		`(?:program files\\(?:powershell\\\d+|windowsapps\\microsoft\.powershell\w*_[\w.]+)|` +
		`users\\[^\\/.][^\\/]*\\appdata\\local\\microsoft\\windowsapps(?:\\microsoft\.powershell\w*)?)\\pwsh)\.exe$`)

	// controlCharacter matches what the parser and a shell may read differently.
	controlCharacter = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]`)
	// plainAfterDollar are the characters before which "$" is text in every shell.
	plainAfterDollar = `|)/\ `
)

// Unwrap returns the script in a line such as `/bin/bash -lc 'ls -a'`, if one of
// the system's own shells runs it. It returns any other line as it is.
func Unwrap(line string) string {
	script, _ := unwrap(line)
	return script
}

func unwrap(line string) (string, shell) {
	statements, err := parse(line)
	if err != nil || len(statements) != 1 || !isPlain(statements[0]) || len(statements[0].Redirs) > 0 {
		return line, unknownShell
	}
	words, err := arguments(statements[0].Cmd, "")
	if err != nil || len(words) < 3 || slices.ContainsFunc(words, func(w word) bool { return w.wild }) {
		return line, unknownShell
	}
	args := texts(words)
	program, flags, script := args[0], strings.Join(args[1:len(args)-1], " "), args[len(args)-1]
	switch {
	case systemShell.MatchString(program) && path.Clean(program) == program && (flags == "-lc" || flags == "-c"):
		return script, posixShell
	case systemPowerShell.MatchString(program) && (flags == "-Command" || flags == "-NoProfile -Command"):
		return script, powerShell
	}
	return line, unknownShell
}

func parse(script string) ([]*syntax.Stmt, error) {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
	if err != nil || controlCharacter.MatchString(script) {
		return nil, errUnknown
	}
	// An interactive zsh runs what others take for a comment.
	hasComment := false
	syntax.Walk(file, func(node syntax.Node) bool {
		_, isComment := node.(*syntax.Comment)
		hasComment = hasComment || isComment
		return true
	})
	if hasComment {
		return nil, errUnknown
	}
	return file.Stmts, nil
}

// posix analyses a script for sh, bash or zsh.
func (c *command) posix(script, dir string) error {
	statements, err := parse(script)
	if err != nil || len(statements) == 0 {
		return errUnknown
	}
	dirs := []string{dir}
	for _, statement := range statements {
		after, err := c.statement(statement, dirs, position{})
		if err != nil {
			return err
		}
		dirs = union(after.success, after.failure)
	}
	return nil
}

// folders are those that the shell may be in after a statement.
type folders struct{ success, failure []string }

// A position is where a statement stands in a pipeline.
type position struct{ inPipeline, piped bool }

// statement analyses a statement that starts in any of dirs.
func (c *command) statement(s *syntax.Stmt, dirs []string, at position) (after folders, err error) {
	if !isPlain(s) || len(dirs) > maxFolders {
		return after, errUnknown
	}
	if pair, ok := s.Cmd.(*syntax.BinaryCmd); ok {
		return c.pair(pair, dirs, at)
	}
	after.failure = dirs
	for _, dir := range dirs {
		words, err := arguments(s.Cmd, c.scope.Home)
		if err == nil {
			err = c.settleWildcards(words, dir)
		}
		switch {
		case err != nil || words[0].wild:
			err = errUnknown
		case words[0].text == "cd" && !at.inPipeline:
			dir, err = c.changeFolder(dir, words[1:])
		default:
			err = c.program(call{name: words[0].text, args: words[1:], dir: dir, piped: at.piped})
		}
		if err != nil {
			return after, err
		}
		after.success = append(after.success, dir)
	}
	return after, nil
}

// pair analyses two statements that an operator joins.
func (c *command) pair(pair *syntax.BinaryCmd, dirs []string, at position) (folders, error) {
	isPipe := pair.Op == syntax.Pipe
	first, err := c.statement(pair.X, dirs, position{inPipeline: at.inPipeline || isPipe, piped: at.piped})
	switch {
	case err != nil:
		return first, err
	case isPipe:
		return c.statement(pair.Y, dirs, position{inPipeline: true, piped: true})
	case pair.Op == syntax.AndStmt:
		second, err := c.statement(pair.Y, first.success, at)
		return folders{second.success, union(first.failure, second.failure)}, err
	case pair.Op == syntax.OrStmt:
		second, err := c.statement(pair.Y, first.failure, at)
		return folders{union(first.success, second.success), second.failure}, err
	}
	return first, errUnknown
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// changeFolder takes only a way with no link in it, since the shell and the
// system disagree on the parent of a link.
func (c *command) changeFolder(dir string, args []word) (string, error) {
	if len(args) != 1 || args[0].wild || args[0].text == "" || strings.ContainsAny(args[0].text[:1], "-+") {
		return "", errUnknown
	}
	target := absolute(dir, args[0].text)
	c.reaches(c.scope.file(target))
	if len(paths.Follow(target).Links) > 0 || !isFolder(target) {
		return "", errUnknown
	}
	return paths.Real(target), nil
}

// isPlain reports whether a statement runs in the foreground and writes no file.
func isPlain(s *syntax.Stmt) bool {
	for _, r := range s.Redirs {
		isOutput := r.N == nil || r.N.Value == "1" || r.N.Value == "2"
		discards := r.Op == syntax.RdrOut && r.Word.Lit() == "/dev/null"
		merges := r.Op == syntax.DplOut && (r.Word.Lit() == "1" || r.Word.Lit() == "2")
		if !isOutput || !discards && !merges {
			return false
		}
	}
	return !s.Background && !s.Coprocess && !s.Negated
}

// arguments returns the words of a simple command that sets no variable, except
// to turn the pager off.
func arguments(cmd syntax.Command, home string) (words []word, err error) {
	simple, ok := cmd.(*syntax.CallExpr)
	if !ok || slices.ContainsFunc(simple.Assigns, doesMoreThanStopPager) || len(simple.Args) == 0 {
		return nil, errUnknown
	}
	for _, arg := range simple.Args {
		w, err := unquote(arg, home)
		if err != nil {
			return nil, err
		}
		words = append(words, w)
	}
	return words, nil
}

func doesMoreThanStopPager(a *syntax.Assign) bool {
	isPlain := a.Name != nil && a.Value != nil && a.Index == nil && !a.Append
	return !isPlain || a.Value.Lit() != "cat" || a.Name.Value != "PAGER" && a.Name.Value != "GIT_PAGER"
}

// unquote fails on a word that has anything to expand but wildcards and "~/".
func unquote(arg *syntax.Word, home string) (w word, err error) {
	split := &syntax.Word{Parts: slices.Clone(arg.Parts)}
	syntax.SplitBraces(split)
	if slices.ContainsFunc(split.Parts, func(part syntax.WordPart) bool { _, ok := part.(*syntax.BraceExp); return ok }) {
		return w, errUnknown
	}
	for parts := arg.Parts; len(parts) > 0; {
		raw, rest := leadingText(parts)
		text, ok := "", false
		switch part := parts[0].(type) {
		case *syntax.Lit:
			var wild bool
			text, wild, ok = unescape(raw, false)
			w.wild, parts = w.wild || wild, rest
		case *syntax.SglQuoted:
			text, ok, parts = part.Value, !part.Dollar, parts[1:]
		case *syntax.DblQuoted:
			raw, expansions := leadingText(part.Parts)
			text, _, ok = unescape(raw, true)
			ok, parts = ok && !part.Dollar && len(expansions) == 0, parts[1:]
		}
		if !ok {
			return w, errUnknown
		}
		w.text += text
	}
	switch start, _ := leadingText(arg.Parts); {
	case home != "" && (start == "~" && w.text == "~" || strings.HasPrefix(start, "~/")):
		w.text = home + w.text[1:]
	case strings.HasPrefix(start, "~"), strings.HasPrefix(start, "=") && strings.Trim(w.text, "=") != "":
		return w, errUnknown // another user's home, or zsh's path of a program
	}
	return w, nil
}

// leadingText joins the unquoted parts that a word starts with.
func leadingText(parts []syntax.WordPart) (raw string, rest []syntax.WordPart) {
	for i, part := range parts {
		literal, ok := part.(*syntax.Lit)
		if !ok {
			return raw, parts[i:]
		}
		raw += literal.Value
	}
	return raw, nil
}

// unescape removes the backslashes from text that is bare or in double quotes.
func unescape(raw string, quoted bool) (text string, wild, ok bool) {
	var out strings.Builder
	for i := 0; i < len(raw); i++ {
		char, hasNext := raw[i], i+1 < len(raw)
		switch {
		case char == '\\' && hasNext && (!quoted || strings.IndexByte("$`\"\\\n", raw[i+1]) >= 0):
			if i++; raw[i] != '\n' {
				out.WriteByte(raw[i])
			}
			continue
		case char == '$' && hasNext && strings.IndexByte(plainAfterDollar, raw[i+1]) < 0:
			return "", false, false
		}
		wild = wild || char == '*' || char == '?' || char == '['
		out.WriteByte(char)
	}
	return out.String(), wild, true
}

// settleWildcards makes plain words of those that match no file. It fails if one
// can turn into an option.
func (c *command) settleWildcards(words []word, dir string) error {
	for i, w := range words {
		if !w.wild {
			continue
		}
		p := c.pattern(dir, w.text)
		c.reaches(c.scope.matches(p, func(string) Reach { return Inside })) // the shell lists folders
		found, complete := p.expand()
		isOption := func(path string) bool { return strings.HasPrefix(path, dir+separator+"-") }
		if !complete || slices.ContainsFunc(found, isOption) || strings.Contains(w.text, "***") {
			return errUnknown
		}
		isDeep := slices.Contains(p.elements, "**")
		if isDeep && wildcard.MatchString(p.elements[0]) {
			if options, _ := (pattern{dir, []string{"-*"}}).expand(); len(options) > 0 {
				return errUnknown
			}
		}
		words[i].wild = len(found) > 0 || isDeep
	}
	return nil
}
