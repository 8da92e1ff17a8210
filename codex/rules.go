package codex

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	starlark "go.starlark.net/syntax"
)

// A rule allows, asks about or forbids the commands that start in a certain way.
type rule struct {
	file     string
	pattern  [][]string // what each word may be
	decision string     // "allow", "prompt" or "forbidden"
}

// matches takes a program by its name alone, wherever it is.
func (r rule) matches(words []string) bool {
	if len(words) < len(r.pattern) {
		return false
	}
	for i, choices := range r.pattern {
		byName := i == 0 && slices.Contains(choices, path.Base(words[0]))
		if !byName && !slices.Contains(choices, words[i]) {
			return false
		}
	}
	return true
}

// strictestRule returns the rule that forbids a command line, or else one that
// asks about it, or nil.
func strictestRule(rules []rule, line string) (found *rule) {
	if len(rules) == 0 {
		return nil
	}
	calls := callsIn(line)
	for i, r := range rules {
		if !slices.ContainsFunc(calls, r.matches) {
			continue
		}
		if found = &rules[i]; r.decision == "forbidden" {
			break
		}
	}
	return found
}

// parseRules reads a file of rules, which is a program in Starlark. It runs
// nothing, and so takes only calls with literal arguments.
func parseRules(file string, text []byte) (rules []rule, err error) {
	source := strings.TrimPrefix(string(text), "\uFEFF")
	program, err := (&starlark.FileOptions{}).Parse(file, source, 0)
	if err != nil {
		return nil, err
	}
	for _, statement := range program.Stmts {
		r, ok := literalRule(statement)
		if !ok {
			return nil, fmt.Errorf("%s is not a rule with literal arguments", starlark.Start(statement))
		}
		if r.file = file; r.pattern != nil {
			rules = append(rules, r)
		}
	}
	return rules, nil
}

// literalRule returns a rule with no pattern for a statement that is not about commands.
func literalRule(statement starlark.Stmt) (r rule, ok bool) {
	expression, ok := statement.(*starlark.ExprStmt)
	if !ok {
		return r, false
	}
	call, ok := expression.X.(*starlark.CallExpr)
	if !ok {
		_, isDocstring := expression.X.(*starlark.Literal)
		return r, isDocstring
	}
	if name := identifier(call.Fn); name != "prefix_rule" {
		return r, name == "host_executable" || name == "network_rule"
	}
	arguments := map[string]starlark.Expr{}
	for i, argument := range call.Args {
		if named, ok := argument.(*starlark.BinaryExpr); ok && named.Op == starlark.EQ {
			arguments[identifier(named.X)] = named.Y
		} else if order := []string{"pattern", "decision"}; i < len(order) {
			arguments[order[i]] = argument
		}
	}
	r.decision = "allow"
	if decision := arguments["decision"]; decision != nil {
		r.decision = strings.Join(literalTexts(decision), " ")
	}
	pattern, ok := arguments["pattern"].(*starlark.ListExpr)
	if !ok || len(pattern.List) == 0 || !slices.Contains([]string{"allow", "prompt", "forbidden"}, r.decision) {
		return r, false
	}
	for _, word := range pattern.List {
		r.pattern = append(r.pattern, literalTexts(word))
	}
	return r, !slices.ContainsFunc(r.pattern, func(choices []string) bool { return choices == nil })
}

func identifier(e starlark.Expr) string {
	if name, ok := e.(*starlark.Ident); ok {
		return name.Name
	}
	return ""
}

// literalTexts returns a string or a list of them, and nil for anything else.
func literalTexts(e starlark.Expr) (all []string) {
	items := []starlark.Expr{e}
	if list, ok := e.(*starlark.ListExpr); ok {
		items = list.List
	}
	for _, item := range items {
		literal, ok := item.(*starlark.Literal)
		if !ok || literal.Token != starlark.STRING {
			return nil
		}
		all = append(all, fmt.Sprint(literal.Value))
	}
	return all
}

// loadedRules returns the rules that Codex has. A file that only Codex understands
// counts as an allow rule with no pattern. The files come from Codex, since a
// wrapper may hide them from us.
func (a *agent) loadedRules(ctx context.Context, stack layers) (allowing, restricting []rule, err error) {
	for _, l := range stack {
		files, err := a.ruleFiles(ctx, l.folder())
		if err != nil {
			return nil, nil, err
		}
		for _, file := range files {
			text, err := a.readFile(ctx, file)
			if err != nil {
				return nil, nil, err
			}
			rules, err := parseRules(file, text)
			if err != nil {
				rules = []rule{{file: file, decision: "allow"}}
			}
			for _, r := range rules {
				if r.decision == "allow" {
					allowing = append(allowing, r)
				} else {
					restricting = append(restricting, r)
				}
			}
		}
	}
	return allowing, restricting, nil
}

type pathParams struct {
	Path string `json:"path"`
}

func (a *agent) ruleFiles(ctx context.Context, folder string) (files []string, err error) {
	if folder == "" {
		return nil, nil
	}
	dir := filepath.Join(folder, "rules")
	listing, err := call[struct {
		Entries []struct {
			Name string `json:"fileName"`
		} `json:"entries"`
	}](ctx, a.client, "fs/readDirectory", pathParams{dir})
	if isMissing(err) {
		return nil, nil
	}
	for _, entry := range listing.Entries {
		if filepath.Ext(entry.Name) == ".rules" {
			files = append(files, filepath.Join(dir, entry.Name))
		}
	}
	return files, err
}

// readFile returns a file as Codex sees it. A missing one is empty.
func (a *agent) readFile(ctx context.Context, file string) ([]byte, error) {
	reply, err := call[struct {
		Data []byte `json:"dataBase64"`
	}](ctx, a.client, "fs/readFile", pathParams{file})
	if isMissing(err) {
		return nil, nil
	}
	return reply.Data, err
}

// isMissing knows the systems' numbers for a missing file and a missing folder.
func isMissing(err error) bool {
	return refusalSays(err, "(os error 2)") || refusalSays(err, "(os error 3)")
}
