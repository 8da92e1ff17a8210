package codex

import (
	"maps"
	"regexp"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// replacedByFlags matches the settings that a later flag of ours may replace, in
// any of the ways to write "-c key=value".
var replacedByFlags = regexp.MustCompile(`(?s)^(?:-c=?|--config=)?\s*(?:(projects)\s*[.=]|(hooks)\s*[.=].*\b(?:PreToolUse|PermissionRequest)\b)`)

// checkArgs refuses the host's arguments that ours would override.
func checkArgs(h *agentrunner.Host) error {
	for _, word := range slices.Concat(h.Options.Args, h.Options.ExtraArgs) {
		if m := replacedByFlags.FindStringSubmatch(word); m != nil {
			return overridden(m[1] + m[2])
		}
	}
	if len(h.Options.Args) > 0 { // which name the transport themselves
		return adapter.RefuseFlags(h)
	}
	return adapter.RefuseFlags(h, "--listen", "--stdio")
}

// checkFlags refuses the settings on the command line that those of the
// conversation would override. Codex has parsed them by now.
func (a *agent) checkFlags(s *setup) error {
	ours := merge(a.defaults(s.flags), a.requiredSettings(s.held.full))
	for _, key := range []string{"approval_policy", "approvals_reviewer"} {
		if s.flags[key] != nil {
			return overridden(key)
		}
	}
	if key := firstConflict(s.flags, ours); key != "" {
		return overridden(key)
	}
	return nil
}

// firstConflict returns the dotted key of a setting that two tables differ in, or "".
func firstConflict(theirs, ours table) string {
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		if inner, isTable := ours[key].(table); isTable {
			if below := firstConflict(subtable(theirs, key), inner); below != "" {
				return key + "." + below
			}
		} else if ours[key] != nil && string(asJSON(ours[key])) != string(asJSON(theirs[key])) {
			return key
		}
	}
	return ""
}

func overridden(key string) error {
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "codex does not support the setting %s as an argument, since agentrunner sets that itself: use its options", key)
}
