package codex

import (
	"errors"
	"slices"
)

// toolFeatures only give the model tools. Other features, such as hooks, protect.
var toolFeatures = []string{
	"apps", "browser_use", "browser_use_external", "computer_use", "image_generation", "memories",
	"multi_agent", "multi_agent_v2", "shell_tool", "unified_exec_tty", "view_image",
}

// restrictions returns the settings of a project that are tighter than the user's.
func restrictions(project, user table) (table, error) {
	var kept []table
	keepFalse := func(keys ...string) {
		if last := len(keys) - 1; subtable(project, keys[:last]...)[keys[last]] == false {
			kept = append(kept, nested(false, keys...))
		}
	}
	keepFalse("allow_login_shell")
	keepFalse("agents", "enabled")
	keepFalse(environmentPolicy, "ignore_default_excludes")
	for _, feature := range toolFeatures {
		keepFalse("features", feature)
	}
	if isTighter(project["web_search"], user["web_search"], "live", "indexed", "cached", "disabled") {
		kept = append(kept, table{"web_search": project["web_search"]})
	}
	for _, keys := range serversOf(project, user) {
		if server := serverRestrictions(subtable(project, keys...), subtable(user, keys...)); len(server) > 0 {
			kept = append(kept, nested(server, keys...))
		}
	}
	environment, err := environmentRestrictions(subtable(project, environmentPolicy), subtable(user, environmentPolicy))
	if len(environment) > 0 {
		kept = append(kept, table{environmentPolicy: environment})
	}
	return merge(kept...), err
}

// isTighter compares two values of a setting, whose values are given loosest first.
func isTighter(project, user any, values ...any) bool {
	return slices.Index(values, project) > max(slices.Index(values, user), 0)
}

// serversOf returns the keys of the servers and connectors that a project has
// settings for. It leaves out those that the settings would bring into being.
func serversOf(project, user table) (all [][]string) {
	for name := range subtable(project, "mcp_servers") {
		if subtable(user, "mcp_servers", name) != nil {
			all = append(all, []string{"mcp_servers", name})
		}
	}
	for name := range subtable(project, "apps") {
		if subtable(user, "apps", name) != nil || subtable(user, "apps", "_default")["enabled"] != false {
			all = append(all, []string{"apps", name})
		}
	}
	for id := range subtable(user, "plugins") {
		for name := range subtable(project, "plugins", id, "mcp_servers") {
			all = append(all, []string{"plugins", id, "mcp_servers", name})
		}
	}
	return all
}

// serverRestrictions is for a server, a connector, or one of their tools.
func serverRestrictions(project, user table) table {
	kept := table{}
	for key, value := range project {
		switch key {
		case "enabled", "default_tools_enabled", "destructive_enabled", "open_world_enabled":
			if value == false {
				kept[key] = false
			}
		case defaultMode, toolMode:
			if value == "prompt" || value == "writes" { // which could be looser than what it overrides
				kept[key] = "prompt"
			}
		case "disabled_tools":
			kept[key] = union(texts(user[key]), texts(value))
		case "enabled_tools":
			if kept[key] = union(texts(value), nil); user[key] != nil {
				kept[key] = intersection(texts(user[key]), texts(value))
			}
		case "tools":
			for name := range subtable(project, key) {
				if tool := serverRestrictions(subtable(project, key, name), nil); len(tool) > 0 {
					kept = merge(kept, nested(tool, key, name))
				}
			}
		}
	}
	return kept
}

// environmentRestrictions is for the variables that commands get.
func environmentRestrictions(project, user table) (table, error) {
	kept := table{}
	if isTighter(project["inherit"], user["inherit"], "all", "core", "none") {
		kept["inherit"] = project["inherit"]
	}
	exclude, include := variableFilters(project)
	if len(exclude)+len(include) == 0 {
		return kept, nil
	}
	userExclude, userInclude := variableFilters(user)
	exclude = union(userExclude, exclude)
	if len(include) == 0 || len(userInclude) == 0 {
		include = union(userInclude, include)
	} else if include = intersection(userInclude, include); len(include) == 0 { // which would mean all
		return nil, errors.New("the user's " + environmentPolicy + " has no variable in common with that")
	}
	// Lists replace the filters of the layers below, where a table would add to them.
	kept["exclude"], kept["include_only"] = exclude, include
	return kept, nil
}

// variableFilters reads both of the ways to write them.
func variableFilters(policy table) (exclude, include []string) {
	exclude, include = texts(policy["exclude"]), texts(policy["include_only"])
	for pattern, action := range subtable(policy, "filters") {
		if action == "include" {
			include = append(include, pattern)
		} else {
			exclude = append(exclude, pattern)
		}
	}
	return exclude, include
}

// union is never nil, as TOML has no null.
func union(a, b []string) []string {
	all := append(append([]string{}, a...), b...)
	slices.Sort(all)
	return slices.Compact(all)
}

func intersection(a, b []string) []string {
	return slices.DeleteFunc(union(a, nil), func(s string) bool { return !slices.Contains(b, s) })
}
