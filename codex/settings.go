package codex

import (
	"cmp"
	"context"

	"github.com/agentrunner/agentrunner"
)

// mcpWait is how many milliseconds the first turn waits for MCP servers.
const mcpWait = 30000

// protections are what requests are held to, besides the access level.
type protections struct {
	// full means that the settings are those of full access, and hold no lower level.
	full bool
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

// A setup is how the conversation is opened at an access level.
type setup struct {
	params    ThreadParams
	held      protections
	sandboxes sandboxes
	summary   string
	// userInstructions are those of the user's settings.
	userInstructions string
	// skipped is what does not hold of an untrusted project.
	skipped []string
	// flags are the settings on Codex's command line.
	flags table
}

// setupFor turns the host's options and the settings as they are now into those of
// the conversation. It changes nothing, and may run beside a prompt.
func (a *agent) setupFor(ctx context.Context, level agentrunner.Access) (*setup, error) {
	o := &a.host.Options
	hookList := a.client.conn.Start("hooks/list", folders{[]string{o.Dir}}, nil)
	defer hookList.Forget()
	trusted, untrusted, err := a.readLayers(ctx)
	if err != nil {
		return nil, err
	}
	user := trusted.merged()
	project, err := readUntrusted(untrusted, user)
	if err != nil {
		return nil, err
	}
	held := protections{full: level == agentrunner.AccessFull, rules: project.rules, config: merge(user, project.config)}
	held.asksAll = !held.full || len(held.rules) > 0
	if held.sandbox, err = keptSandbox(trusted, untrusted); err != nil {
		return nil, err
	}
	var allowing, restricting []rule
	if held.asksAll {
		if allowing, restricting, err = a.loadedRules(ctx, trusted); err != nil {
			return nil, err
		}
	}
	if len(allowing) > 0 {
		held.rules = append(held.rules, restricting...)
	}
	hooks, err := a.hookSettings(ctx, hookList, allowing, held.asksAll)
	if err != nil {
		return nil, err
	}
	servers, err := a.mcpSettings(held.config, held.full)
	if err != nil {
		return nil, err
	}

	s := &setup{held: held, skipped: project.skipped, flags: trusted.flags()}
	s.params = ThreadParams{Cwd: o.Dir, Model: o.Model, ApprovalsReviewer: "user", ApprovalPolicy: "untrusted"}
	if !held.asksAll {
		s.params.ApprovalPolicy = "on-request" // under "never", Codex refuses `rm -f`
	}
	projectText, trust := a.projectInstructions(user, untrusted, held.sandbox)
	s.userInstructions, _ = user["developer_instructions"].(string)
	if ours := paragraphs(projectText, a.host.Instructions()); ours != "" {
		// Ours replace the user's, and must add to them.
		s.params.DeveloperInstructions = paragraphs(s.userInstructions, ours)
	}
	summary, _ := user["model_reasoning_summary"].(string)
	s.summary = cmp.Or(a.provider.ReasoningSummary, summary, "auto")
	s.params.Config = merge(a.defaults(user), a.provider.Config, project.config, trust, hooks, servers,
		a.requiredSettings(held.full), a.commandEnvironment(user), a.seatEnvironment(held.config), a.confine(s, level, user))
	return s, nil
}

type folders struct {
	Cwds []string `json:"cwds"`
}

func (a *agent) defaults(user table) table {
	config := table{
		"tools":                              table{"update_plan": table{"enabled": true}},
		"suppress_unstable_features_warning": true,
		"features": table{
			"default_mode_request_user_input": true,
			"instant_interrupt":               false, // a steer must not cut a message short
			"unbounded_connection_retries":    false,
			// A goal starts turn after turn, past any budget, so the user must have asked for them.
			"goals": subtable(user, "features")["goals"] == true,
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

// requiredSettings let the conversation be reopened at once. Below full access they
// turn off the tools that Codex never asks about.
func (a *agent) requiredSettings(full bool) table {
	config := table{"thread_unload_delay_secs": 0}
	if full {
		return config
	}
	config["features"] = table{
		"unified_exec_tty": false, // with a terminal, the model could type more commands into an approved one
		// These two read a picture from anywhere. See pictureTool.
		"view_image":       false,
		"image_generation": false,
	}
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
