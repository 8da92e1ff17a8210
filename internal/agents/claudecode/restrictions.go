package claudecode

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// A restriction returns the part of a project's value that can only take away, in
// a form that means the same outside the project's file, or nil. dir is the
// working folder.
type restriction func(value any, file settingsFile, dir string) any

// restrictions are the settings that hold for an untrusted project.
var restrictions = map[string]restriction{
	"permissions.deny": permissionRules,
	"permissions.ask":  permissionRules,

	"permissions.blockReadsOutsideWorkingDirectories":         only(true),
	"permissions.blockFileToolReadsOutsideWorkingDirectories": only(true),
	"permissions.blockWritesOutsideWorkingDirectories":        only(true),
	"permissions.disableBypassPermissionsMode":                only("disable"),
	"permissions.disableAutoMode":                             only("disable"),

	"sandbox.enabled":                      only(true),
	"sandbox.failIfUnavailable":            only(true),
	"sandbox.allowUnsandboxedCommands":     only(false),
	"sandbox.autoAllowBashIfSandboxed":     only(false),
	"sandbox.enableWeakerNestedSandbox":    only(false),
	"sandbox.enableWeakerNetworkIsolation": only(false),
	"sandbox.allowNestedUserNamespaces":    only(false),
	"sandbox.network.allowAllUnixSockets":  only(false),
	"sandbox.network.allowLocalBinding":    only(false),
	"sandbox.network.deniedDomains":        wholeList,
	"sandbox.network.deny":                 wholeList,
	"sandbox.network.ask":                  wholeList,
	"sandbox.filesystem.denyRead":          sandboxPaths,
	"sandbox.filesystem.denyWrite":         sandboxPaths,
	"sandbox.filesystem.deny":              sandboxPaths,
	sandboxAsk:                             sandboxPaths,
	"sandbox.credentials.files":            deniedCredentials,
	"sandbox.credentials.envVars":          deniedCredentials,

	"deniedMcpServers":           wholeList,
	"skillOverrides":             skillsTurnedOff,
	"autoMemoryEnabled":          only(false),
	"disableArtifact":            only(true),
	"disableAutoMode":            only("disable"),
	"disableBundledSkills":       only(true),
	"disableClaudeAiConnectors":  only(true),
	"disableRemoteControl":       only(true),
	"disableSkillShellExecution": only(true),
	"disableWorkflows":           only(true),
	"isolatePeerMachines":        only(true),
}

// sandboxAsk is passed on as a denial. Outside a project's file, a yes to it would
// open a path that was closed without it.
const sandboxAsk = "sandbox.filesystem.ask"

func (f settingsFile) addRestrictions(to Settings, dir string) {
	for _, key := range slices.Sorted(maps.Keys(restrictions)) {
		value := restrictions[key](f.get(key), f, dir)
		if key == sandboxAsk {
			key = "sandbox.filesystem.deny"
		}
		if list, isList := value.([]any); value != nil && (!isList || len(list) > 0) {
			to.Add(key, value)
		}
	}
}

// unrestricting returns the keys of f that are no restrictions.
func (f settingsFile) unrestricting() (keys []string) {
	var visit func(prefix string, object map[string]any)
	visit = func(prefix string, object map[string]any) {
		for name, value := range object {
			key := prefix + name
			inner, isObject := value.(map[string]any)
			switch keep := restrictions[key]; {
			case key == "$schema", key == "claudeMdExcludes", keep != nil && keep(value, f, f.folder) != nil:
			case isObject && holdsRestrictions(key):
				visit(key+".", inner)
			default:
				keys = append(keys, key)
			}
		}
	}
	visit("", f.Settings)
	return keys
}

func holdsRestrictions(key string) bool {
	for inner := range restrictions {
		if strings.HasPrefix(inner, key+".") {
			return true
		}
	}
	return false
}

func only(strict any) restriction {
	return func(value any, _ settingsFile, _ string) any {
		if value == strict {
			return strict
		}
		return nil
	}
}

func wholeList(value any, _ settingsFile, _ string) any {
	list, _ := value.([]any)
	return list
}

func permissionRules(value any, file settingsFile, dir string) any {
	var rules []string
	for _, rule := range stringsIn(value) {
		rules = append(rules, anchorRule(rule, file, dir)...)
	}
	return rules
}

func sandboxPaths(value any, file settingsFile, _ string) any {
	list, _ := value.([]any)
	var entries []any
	for _, entry := range list {
		if object, ok := entry.(map[string]any); ok {
			kept := map[string]any{"path": anchorPaths(object["path"], file.folder)}
			if object["access"] == "write" {
				kept["access"] = "write"
			}
			entries = append(entries, kept)
		} else {
			entries = append(entries, anchorPaths(entry, file.folder))
		}
	}
	return entries
}

// anchorPaths makes a path of the sandbox absolute, or each in a list.
func anchorPaths(value any, folder string) any {
	switch value := value.(type) {
	case string:
		if !filepath.IsAbs(value) && !strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "~") {
			return filepath.Join(folder, value)
		}
	case []any:
		anchored := make([]any, len(value))
		for i, path := range value {
			anchored[i] = anchorPaths(path, folder)
		}
		return anchored
	}
	return value
}

// deniedCredentials also denies those that are only masked, since a mask names
// hosts that get the real value.
func deniedCredentials(value any, file settingsFile, _ string) any {
	list, _ := value.([]any)
	var entries []any
	for _, entry := range list {
		object, _ := entry.(map[string]any)
		if path, ok := object["path"].(string); ok {
			entries = append(entries, map[string]any{"path": anchorPaths(path, file.folder), "mode": "deny"})
		} else if name, ok := object["name"].(string); ok {
			entries = append(entries, map[string]any{"name": name, "mode": "deny"})
		}
	}
	return entries
}

func skillsTurnedOff(value any, _ settingsFile, _ string) any {
	overrides, _ := value.(map[string]any)
	off := maps.Clone(overrides)
	maps.DeleteFunc(off, func(_ string, state any) bool { return state != "off" })
	if len(off) == 0 {
		return nil
	}
	return off
}
