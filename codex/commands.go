package codex

import (
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/policy"
)

// scriptOf returns what the model wrote in a line such as `/bin/bash -lc 'ls -a'`.
func scriptOf(line string) string {
	return strings.TrimPrefix(policy.Unwrap(line), guardPrefix)
}

var runsGit = regexp.MustCompile(`\bgit\b`)

// onlyPrintsFiles reports whether a command only shows files, wherever they are.
// It leaves out Git, which the policy would have to run.
func onlyPrintsFiles(it *Item) bool {
	if !filepath.IsAbs(it.Cwd) || runsGit.MatchString(it.Command) {
		return false
	}
	reach, _ := (&policy.Scope{Dir: it.Cwd, ReadsByShell: true}).Command(it.Command, it.Cwd)
	return reach <= policy.Outside
}

// commandKind shows a command that only reads or searches files as such, since
// Codex has no other tool for that. Its own parse of the command is a guess, so
// ours must agree.
func commandKind(it *Item) (kind agentrunner.ToolKind, paths []string) {
	kind = agentrunner.ToolRead
	if strings.Contains(it.Command, guardPrefix) && onlyPrintsFiles(it) { // Codex's parse gives up on the prefix
		if program, _, _ := strings.Cut(scriptOf(it.Command), " "); program == "rg" || program == "grep" {
			kind = agentrunner.ToolSearch
		}
		return kind, nil
	}
	for _, action := range it.CommandActions {
		switch action.Type {
		case "read":
			paths = append(paths, action.Path)
		case "search":
			kind = agentrunner.ToolSearch
		default:
			return agentrunner.ToolExecute, nil
		}
	}
	if len(it.CommandActions) == 0 || !onlyPrintsFiles(it) {
		return agentrunner.ToolExecute, nil
	}
	return kind, paths
}

// callsIn returns the words of the shell that a line starts, and of each program
// in that shell's script.
func callsIn(line string) [][]string {
	calls := parseCalls(line)
	if len(calls) != 1 || len(calls[0]) < 3 {
		return calls
	}
	script := &calls[0][len(calls[0])-1]
	*script = strings.TrimPrefix(*script, guardPrefix)
	return append(calls, parseCalls(*script)...)
}

func parseCalls(script string) (calls [][]string) {
	// The statements before one that does not parse still run.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			break
		}
		syntax.Walk(statement, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok {
				var words []string
				for _, word := range call.Args {
					words = append(words, unquoted(word.Parts, escapedBare))
				}
				calls = append(calls, words)
			}
			return true
		})
	}
	return calls
}

var (
	escapedBare   = regexp.MustCompile(`\\(.)`)
	escapedQuoted = regexp.MustCompile("\\\\([$`\"\\\\])")
)

// unquoted returns the text of a word, without what the shell would expand.
func unquoted(parts []syntax.WordPart, escaped *regexp.Regexp) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(escaped.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquoted(part.Parts, escapedQuoted))
		}
	}
	return text.String()
}
