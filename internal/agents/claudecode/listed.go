package claudecode

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
)

// OurSource is Claude Code's name for [Setup.Settings].
const OurSource = "flagSettings"

// witnessRule shows in the list that Claude Code has taken [Setup.Settings]. For one
// value that is not valid it drops them all, and still reports them as applied. The
// rule grants nothing that the launch flags do not.
const witnessRule = "Glob"

// A RuleList is the answer to list_permission_rules. It alone has the rules of
// managed settings, which can come from a server or from the system.
type RuleList struct {
	State struct {
		Rules       []listedRule `json:"rules"`
		ManagedOnly bool         `json:"managedOnly"`
	} `json:"state"`
}

type listedRule struct {
	Behavior    string `json:"behavior"`
	Source      string `json:"source"`
	Rule        string `json:"rule"`
	NotInEffect bool   `json:"notInEffect"`
}

// checkTaken fails if the list shows that Claude Code ignores a part of s.Settings.
func (s *Setup) checkTaken(list RuleList) error {
	isOurs := func(r listedRule) bool { return r.Source == OurSource }
	switch rules := list.State.Rules; {
	case len(rules) > 0 && !slices.ContainsFunc(rules, isOurs):
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "Claude Code would ignore the settings that restrict it, "+
			"because a value is not valid in %s", cmp.Or(strings.Join(s.sources, " or "), "the options"))
	case list.State.ManagedOnly && s.hostDenies:
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"Claude Code would ignore the rules in Provider.Deny and Provider.Settings, because its managed settings have allowManagedPermissionRulesOnly")
	}
	return nil
}

// Rules returns the rules of s and of the list together, and holds s.Text to them.
// It fails if one cannot hold.
func (s *Setup) Rules(h *agentrunner.Host, list RuleList) (Rules, error) {
	if err := s.checkTaken(list); err != nil {
		return Rules{}, err
	}
	rules := Rules{ask: slices.Clone(s.askRules), dir: h.Options.Dir, home: environ.Home(h.Getenv)}
	for _, listed := range list.State.Rules {
		rule := listed.Rule
		if _, content := splitRule(rule); listed.Source == "userSettings" && strings.HasPrefix(content, "/") {
			user := settingsFile{folder: ConfigDir(h), path: filepath.Join(ConfigDir(h), "settings.json")}
			rule = anchorRule(rule, user, rules.dir)[0]
		}
		switch {
		case listed.NotInEffect:
		case listed.Behavior == "ask" && listed.Source != OurSource:
			rules.ask = append(rules.ask, rule)
		case listed.Behavior == "deny":
			rules.deny = append(rules.deny, rule)
		}
	}
	if s.Text == nil {
		return rules, nil
	}
	for _, rule := range rules.deny {
		if file := s.Text.withhold(deniedReads(rule, rules.dir, rules.home, rules.dir)); file != "" {
			return Rules{}, agentrunner.Errorf(agentrunner.ErrUnsupported, "the project's instructions import %s, which the rule %s denies: "+
				"remove the import, or copy the rule to permissions.deny in the user's settings", file, rule)
		}
	}
	return rules, nil
}
