package codex

import (
	"cmp"
	"context"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// mcpWait is how many milliseconds the first turn waits for MCP servers.
const mcpWait = 30000

// protections are what requests are held to, besides the access level.
type protections struct {
	// asksAll means that Codex is set to ask about every command and patch.
	asksAll bool
	// sandbox is the one that the user or the project has set up, if any.
	sandbox *sandbox
	// rules are those of an untrusted project, which Codex does not load, and
	// the user's where the guard's prefix could keep them from matching.
	rules []rule
	// config is the settings in force, before ours.
	config table
}

// threadParams turns the host's options into the settings of the conversation.
func (a *agent) threadParams(ctx context.Context) (none ThreadParams, held protections, err error) {
	o := &a.host.Options
	hookList := a.client.conn.Start("hooks/list", folders{[]string{o.Dir}}, nil)
	skillList := a.client.conn.Start("skills/list", folders{[]string{o.Dir}}, nil)
	trusted, untrusted, err := a.readLayers(ctx)
	if err != nil {
		return none, held, err
	}
	user := trusted.merged()
	project, err := readUntrusted(untrusted, user)
	if err != nil {
		return none, held, err
	}
	held = protections{rules: project.rules, config: merge(user, project.config)}
	held.asksAll = o.Access != agentrunner.AccessFull || len(held.rules) > 0
	if held.sandbox, err = keptSandbox(trusted, untrusted); err != nil {
		return none, held, err
	}
	var allowing, restricting []rule
	if held.asksAll {
		if allowing, restricting, err = a.loadedRules(ctx, trusted); err != nil {
			return none, held, err
		}
	}
	if len(allowing) > 0 {
		held.rules = append(held.rules, restricting...)
	}
	hooks, err := a.hookSettings(ctx, hookList, allowing, held.asksAll)
	if err != nil {
		return none, held, err
	}
	if err := a.noteSkills(ctx, skillList); err != nil {
		return none, held, err
	}
	if err := a.addHostSkills(ctx); err != nil {
		return none, held, err
	}
	servers, err := a.mcpSettings(held.config)
	if err != nil {
		return none, held, err
	}
	adapter.Skipped(a.host, project.skipped)

	projectText, distrust := a.projectInstructions(user, untrusted, held.sandbox)
	params := ThreadParams{Cwd: o.Dir, Model: o.Model, ApprovalsReviewer: "user", ApprovalPolicy: "untrusted"}
	if !held.asksAll {
		params.ApprovalPolicy = "on-request" // under "never", Codex refuses `rm -f`
	}
	a.userInstructions, _ = user["developer_instructions"].(string)
	if ours := paragraphs(projectText, a.host.Instructions()); ours != "" {
		// Ours replace the user's, and must add to them.
		params.DeveloperInstructions = paragraphs(a.userInstructions, ours)
	}
	summary, _ := user["model_reasoning_summary"].(string)
	a.next.Summary = cmp.Or(a.provider.ReasoningSummary, summary, "auto")
	params.Config = merge(a.defaults(), a.provider.Config, project.config, distrust, hooks, servers,
		a.unaskedTools(), a.commandEnvironment(user), a.confine(&params, held.sandbox, user))
	return params, held, nil
}

type folders struct {
	Cwds []string `json:"cwds"`
}

func (a *agent) defaults() table {
	config := table{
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
	if len(a.host.Options.MCPServers) > 0 {
		config["mcp_optional_startup_grace_ms"] = mcpWait
	}
	return config
}

// unaskedTools turns off, below full access, the tools that Codex never asks about.
func (a *agent) unaskedTools() table {
	if a.host.Options.Access == agentrunner.AccessFull {
		return nil
	}
	config := table{"features": table{
		"unified_exec_tty": false, // with a terminal, the model could type more commands into an approved one
		// These two read a picture from anywhere. See pictureTool.
		"view_image":       false,
		"image_generation": false,
	}}
	if !a.provider.WebSearch {
		config["web_search"] = "disabled"
	}
	return config
}

// checkApprovals refuses a conversation in which the host would not be asked,
// as when an administrator's requirements have replaced our settings.
func checkApprovals(want ThreadParams, got OpenedThread) error {
	held := (got.ApprovalPolicy == nil || got.ApprovalPolicy == want.ApprovalPolicy) &&
		(got.ApprovalsReviewer == "" || got.ApprovalsReviewer == want.ApprovalsReviewer)
	if held {
		return nil
	}
	return cannotHold("its settings force the approval policy %v with the reviewer %s", got.ApprovalPolicy, got.ApprovalsReviewer)
}

// cannotHold is the error for settings under which Codex would do more than is allowed.
func cannotHold(format string, args ...any) error {
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "codex cannot be held to what is allowed: "+format, args...)
}
