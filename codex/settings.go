package codex

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// table is a table of config.toml.
type table = map[string]any

const (
	// readOnlyProfile is a sandbox that can read all but one empty file of ours.
	// Codex never lets a command out of a sandbox that hides a file, not
	// after an approval and not for one of the user's allow rules.
	readOnlyProfile = "agentrunner-read-only"
	// mcpWait is how many milliseconds the first turn waits for MCP servers.
	mcpWait = 30000
)

// userConfig is what we need to know of the configuration that we overlay.
type userConfig struct {
	Instructions string `json:"developer_instructions"`
	Summary      string `json:"model_reasoning_summary"`
	MCPServers   map[string]struct {
		Tools map[string]struct{} `json:"tools"`
	} `json:"mcp_servers"`

	RootMarkers []string `json:"project_root_markers"`
	DocNames    []string `json:"project_doc_fallback_filenames"`
	DocBytes    *int64   `json:"project_doc_max_bytes"`
}

// threadParams turns the host's options into the settings of the conversation.
func (a *agent) threadParams(ctx context.Context) (ThreadParams, error) {
	o := &a.host.Options
	listing := a.client.conn.Start("hooks/list", folders{[]string{o.Dir}}, nil)
	user, trust, err := a.readConfig(ctx)
	if err != nil {
		return ThreadParams{}, err
	}
	hooks, err := a.hookStates(ctx, listing, trust.configDirs)
	if err != nil {
		return ThreadParams{}, err
	}
	instructions := o.SystemPrompt
	if all, err := a.loadSkills(ctx); err != nil {
		return ThreadParams{}, err
	} else if !all {
		instructions = a.host.Instructions()
	}
	if parts := slices.DeleteFunc([]string{trust.docs, instructions}, func(s string) bool { return s == "" }); len(parts) > 0 {
		// Ours replace the user's, and must add to them.
		instructions = strings.TrimPrefix(user.Instructions+"\n\n"+strings.Join(parts, "\n\n"), "\n\n")
	}
	a.next.Summary = cmp.Or(a.provider.ReasoningSummary, user.Summary, "auto")

	defaults := table{
		"tools":                              table{"update_plan": table{"enabled": true}},
		"suppress_unstable_features_warning": true,
		"features": table{
			"default_mode_request_user_input": true,
			"instant_interrupt":               false, // a steer must not cut a message short
			"unbounded_connection_retries":    false,
			"goals":                           false, // with a goal, Codex starts turns that nobody can stop
			// These two install things into the user's configuration.
			"skill_mcp_dependency_install": false,
			"tool_suggest":                 false,
		},
	}
	if len(o.MCPServers) > 0 {
		defaults["mcp_optional_startup_grace_ms"] = mcpWait
	}
	params := ThreadParams{Cwd: o.Dir, Model: o.Model, DeveloperInstructions: instructions}
	params.Config = merge(defaults, a.provider.Config, trust.config, hooks, a.holdAccess(&params), a.mcpServers(user))
	return params, nil
}

// holdAccess makes Codex bring to the host all that the access level does not
// allow. An approved command runs with no sandbox, because Codex would run it a
// second time after the sandbox had stopped it halfway.
func (a *agent) holdAccess(p *ThreadParams) table {
	p.ApprovalsReviewer, p.ApprovalPolicy, p.Sandbox = "user", "untrusted", "danger-full-access"
	if a.host.Options.Access == agentrunner.AccessFull {
		p.ApprovalPolicy = "on-request" // under "never", Codex refuses `rm -f`
		return nil
	}
	// With a terminal, the model could type more commands into an approved one.
	config := table{"features": table{"unified_exec_tty": false}}
	if !a.provider.WebSearch {
		config["web_search"] = "disabled"
	}
	switch {
	case a.hiddenFile != "":
		p.Sandbox, p.Permissions = "", readOnlyProfile
		config["permissions"] = table{readOnlyProfile: table{"filesystem": table{":root": "read", a.hiddenFile: "deny"}}}
		config["default_permissions"] = readOnlyProfile
		// This keeps the file hidden and drops the profile's name, which Codex would
		// store and then miss when the user resumed the conversation without us.
		a.next.SandboxPolicy.Type = "readOnly"
	case a.host.Options.Access == agentrunner.AccessReadOnly && !a.provider.NoSandbox:
		p.Sandbox = "read-only"
	}
	return config
}

// checkApprovals refuses a conversation in which the host would not be asked,
// as when an administrator's requirements have replaced our settings.
func checkApprovals(access agentrunner.Access, want ThreadParams, got OpenedThread) error {
	held := (got.ApprovalPolicy == nil || got.ApprovalPolicy == want.ApprovalPolicy) &&
		(got.ApprovalsReviewer == "" || got.ApprovalsReviewer == want.ApprovalsReviewer)
	if held || access == agentrunner.AccessFull {
		return nil
	}
	return agentrunner.Errorf(agentrunner.ErrUnsupported,
		"codex cannot hold the access level %s: its settings force the approval policy %v with the reviewer %s", access, got.ApprovalPolicy, got.ApprovalsReviewer)
}

// mcpServers adds the host's servers, and puts the user's under the access level.
func (a *agent) mcpServers(user userConfig) table {
	o, servers := &a.host.Options, table{}
	if o.Access != agentrunner.AccessFull {
		for name, server := range user.MCPServers {
			tools := table{}
			for tool := range server.Tools {
				tools[tool] = table{"approval_mode": "prompt"}
			}
			servers[name] = table{"default_tools_approval_mode": "prompt", "tools": tools}
		}
	}
	for _, s := range o.MCPServers {
		server := table{"default_tools_approval_mode": "approve"}
		if s.Ask {
			server["default_tools_approval_mode"] = "prompt"
		}
		if s.URL != "" {
			server["url"], server["http_headers"] = s.URL, stringTable(s.Headers)
		} else {
			server["command"], server["args"], server["env"] = s.Command, append([]string{}, s.Args...), stringTable(s.Env)
		}
		// Codex would mix the fields of two servers that have one name.
		name := s.Name
		if _, taken := user.MCPServers[name]; taken {
			servers[name] = table{"enabled": false}
			name += aliasSuffix
		}
		servers[name] = server
	}
	if len(servers) == 0 {
		return nil
	}
	return table{"mcp_servers": servers}
}

// aliasSuffix marks a server of the host's whose name the user has taken. No
// name that a host can choose has a "@".
const aliasSuffix = "@host"

// serverName returns the host's name for an MCP server.
func serverName(name string) string { return strings.TrimSuffix(name, aliasSuffix) }

// stringTable is never nil, as TOML has no null.
func stringTable(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

// merge overlays tables, each over those before it, and changes none of them.
func merge(layers ...table) table {
	merged := table{}
	for _, layer := range layers {
		for key, value := range layer {
			if over, ok := value.(table); ok {
				below, _ := merged[key].(table)
				value = merge(below, over)
			}
			merged[key] = value
		}
	}
	return merged
}
