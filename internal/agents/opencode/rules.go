package opencode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// An action is what a rule does with a call. Each is stricter than the one before.
type action int

const (
	noAction action = iota
	allow
	ask
	deny
)

// A rule is one line of OpenCode's "permission" setting.
type rule struct {
	Permission string `json:"permission"`
	Pattern    string `json:"pattern"`
	action     action
	file       string
}

func (r rule) String() string {
	return fmt.Sprintf("the rule %s %q in %s", r.Permission, r.Pattern, r.file)
}

// A subject is what OpenCode matches its rules against, such as the permission
// "bash" with the text of one command.
type subject struct{ permission, text string }

// strictest returns the strictest of the rules that decide the subjects. Each
// subject is decided by the last rule that fits it.
func strictest(rules []rule, subjects []subject) (found rule) {
	for _, s := range subjects {
		for _, r := range slices.Backward(rules) {
			if fits(r.Permission, s.permission) && fits(r.Pattern, s.text) {
				found = stricter(found, r)
				break
			}
		}
	}
	return found
}

func stricter(a, b rule) rule {
	if b.action > a.action {
		return b
	}
	return a
}

// fits matches as OpenCode does: "*" crosses folders and lines, and "git *" also
// fits "git" alone.
func fits(pattern, text string) bool {
	expression := regexp.QuoteMeta(strings.ToValidUTF8(strings.ReplaceAll(pattern, `\`, "/"), "?"))
	expression = strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(expression)
	if command, ok := strings.CutSuffix(expression, " .*"); ok {
		expression = command + "( .*)?"
	}
	flags := "(?s)"
	if runtime.GOOS == "windows" {
		flags = "(?si)"
	}
	matched, err := regexp.MatchString(flags+"^"+expression+"$", strings.ReplaceAll(text, `\`, "/"))
	return matched || err != nil
}

// A table is a "permission" or "tools" setting as it is written: an action, or
// tables by name. Their order counts.
type table struct {
	action  action
	file    string
	entries []entry
}

type entry struct {
	name string
	table
}

func (t *table) setAction(word string) error {
	t.action = map[string]action{"allow": allow, "true": allow, "ask": ask, "deny": deny, "false": deny}[strings.ToLower(word)]
	if t.action == noAction && word != "null" {
		return errors.New(`a permission must be "allow", "ask" or "deny"`)
	}
	return nil
}

// UnmarshalJSON keeps the order of the names.
func (t *table) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	first, err := decoder.Token()
	if err != nil || first == nil {
		return err
	}
	if first != json.Delim('{') {
		return t.setAction(fmt.Sprint(first))
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		e := entry{name: fmt.Sprint(name)}
		if err := decoder.Decode(&e.table); err != nil {
			return err
		}
		t.entries = append(t.entries, e)
	}
	return nil
}

// UnmarshalYAML keeps the order of the names.
func (t *table) UnmarshalYAML(node *yaml.Node) error {
	// This finds aliases that loop or multiply, which the decoding of each part would follow.
	if err := node.Decode(new(any)); err != nil {
		return err
	}
	if node.Kind != yaml.MappingNode {
		return t.setAction(node.Value)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		e := entry{name: pair[0].Value}
		if err := pair[1].Decode(&e.table); err != nil {
			return err
		}
		t.entries = append(t.entries, e)
	}
	return nil
}

// from returns a whole setting by permission, with each action marked as being in file.
func (t table) from(file string) table {
	if t.action != noAction {
		t = table{entries: []entry{{"*", t}}}
	}
	t.mark(file)
	return t
}

func (t *table) mark(file string) {
	t.file = file
	for i := range t.entries {
		t.entries[i].mark(file)
	}
}

// merge lays a later file's table over t. A name that both have keeps its place.
func (t table) merge(later table) table {
	if t.action != noAction || later.action != noAction {
		return later
	}
	t.entries = slices.Clone(t.entries)
	for _, e := range later.entries {
		if i := slices.IndexFunc(t.entries, func(old entry) bool { return old.name == e.name }); i >= 0 {
			t.entries[i].table = t.entries[i].merge(e.table)
		} else {
			t.entries = append(t.entries, e)
		}
	}
	return t
}

// access is the two settings that make rules, for all agents or for one.
type access struct {
	Permission table `json:"permission" yaml:"permission"`
	Tools      table `json:"tools"      yaml:"tools"`
}

func (a *access) add(later access, file string) {
	a.Permission = a.Permission.merge(later.Permission.from(file))
	a.Tools = a.Tools.merge(later.Tools.from(file))
}

// rules returns the rules in order. expand fills in the variables of a pattern.
func (a access) rules(expand func(string) string) (rules []rule) {
	var byPermission table
	for _, tool := range a.Tools.entries {
		if tool.name == "write" || tool.name == "patch" {
			tool.name = "edit"
		}
		byPermission = byPermission.merge(table{entries: []entry{tool}})
	}
	for _, permission := range byPermission.merge(a.Permission).entries {
		if permission.action != noAction {
			rules = append(rules, rule{permission.name, "*", permission.action, permission.file})
		}
		for _, pattern := range permission.entries {
			rules = append(rules, rule{permission.name, expand(pattern.name), pattern.action, pattern.file})
		}
	}
	return rules
}

// ruleTables are one author's settings, as far as they have been read.
type ruleTables struct {
	common  access
	byAgent map[string]access
}

func (t ruleTables) addAgentRules(name string, later access, file string) {
	merged := t.byAgent[name]
	merged.add(later, file)
	t.byAgent[name] = merged
}

func (t ruleTables) rulebook(h *agentrunner.Host, at place) rulebook {
	expand := func(pattern string) string { return at.expandHome(expandVariables(h, pattern)) }
	b := rulebook{common: t.common.rules(expand), byAgent: map[string][]rule{}}
	for name, agent := range t.byAgent {
		b.byAgent[name] = agent.rules(expand)
	}
	return b
}

// A rulebook has the rules of one author: the user, or a project.
type rulebook struct {
	common  []rule
	byAgent map[string][]rule
}

func (b rulebook) judge(agent string, subjects []subject) rule {
	return strictest(slices.Concat(b.common, b.byAgent[agent]), subjects)
}

// builtInRules reads a "permission" setting of ours, which may be empty.
func builtInRules(permission, source string) []rule {
	return access{Permission: jsonl.Decode[table]([]byte(permission)).from(source)}.rules(func(pattern string) string { return pattern })
}

// restrain gives an author's default agent the rules that it starts from, if it is
// one that only reads.
func (b rulebook) restrain(e *Edition, agent, author string) {
	if restraint := e.Restraints[agent]; restraint != "" {
		b.byAgent[agent] = slices.Concat(builtInRules(restraint, author+"'s default agent, "+agent), b.common, b.byAgent[agent])
	}
}

// outright returns the denials to which no other rule makes an exception.
func (b rulebook) outright() (denials []rule) {
	var later []rule
	for _, rules := range b.byAgent {
		later = append(later, rules...)
	}
	for _, r := range slices.Backward(b.common) {
		excepts := func(other rule) bool {
			return other.action != deny && (fits(other.Permission, r.Permission) || fits(r.Permission, other.Permission))
		}
		if r.action == deny && !slices.ContainsFunc(later, excepts) {
			denials = append(denials, r)
		}
		later = append(later, r)
	}
	return denials
}
