// Package opencode holds all that is known of OpenCode. A fork of it is an [Edition].
package opencode

import (
	"cmp"
	"crypto/rand"
	"embed"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/shim"
)

//go:embed plugin.mjs config.mjs conversations.mjs edits.mjs reporter.mjs server.mjs stored.mjs untrusted.mjs usage.mjs
var pluginModules embed.FS

// Provider describes the agent.
func Provider() agentrunner.Provider { return upstream().Provider() }

// Provider describes the edition.
func (e *Edition) Provider() agentrunner.Provider {
	return acp.Provider{
		ID: e.ID, Name: e.Name, Command: e.ID, Args: []string{"acp"},
		Install: e.Install, Login: e.ID + " auth login",
		Probe: e.detection(), Gated: true,
		Can: &agentrunner.Capabilities{
			Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
			RenameSession: true, DeleteSession: true, Rewind: true,
			ListModels: true, SetModel: true, Effort: true, Steer: true,
			Images: true, Commands: true, MCPStdio: true, MCPHTTP: true,
			RetryTimeout: true, TokenBudget: true, CostBudget: true, Call: true,
			Questions: true, Subagents: true, LiveOutput: true, Plan: true, Retract: e.RetriesBrokenAnswers, Usage: true, Cost: true,
			CacheWrites: true, UsageByModel: true, HistoryTimes: true,
		},
		Dialect: e.dialect,
	}
}

func (e *Edition) dialect(h *agentrunner.Host) (acp.Dialect, error) {
	if err := adapter.RefuseFlags(h, "--hostname", "--mdns", "--no-mdns", "--cwd"); err != nil {
		return acp.Dialect{}, err
	}
	p, err := e.newProcess(h)
	if err != nil {
		return acp.Dialect{}, err
	}
	env, err := p.pluginEnv(h)
	if err != nil {
		return acp.Dialect{}, err
	}
	d := acp.Dialect{
		// No flag closes OpenCode's HTTP port, and the user's config could move
		// it to every interface.
		Flags: []string{"--hostname", "127.0.0.1", "--mdns=false"},
		Env:   env, OwnInstructions: true, Orderly: true,
		LockMessages: []string{"failed query:"},
		Opened:       p.opened, Models: p.listModels, Commands: p.listCommands, TakesFile: p.takesFile,
		Sessions: p.listSessions, Recall: p.recall, Rename: p.rename, Delete: p.remove, Prompts: p.prompts, Forget: p.forget,
		Prompt: p.prompt, Steer: p.steer, Stoppable: p.stoppable, Finish: p.finish,
		Update: p.update, Tool: p.tool, Permission: p.permission, Extension: p.extension, Error: e.explainError,
	}
	password := e.variable("SERVER_PASSWORD=") + rand.Text()
	if !p.canShare(h) {
		d.Env = append(d.Env, password)
		settings := e.processSettings(h, d.Env)
		settings.Conversation = new(p.conversationSettings(h))
		return d, shim.WriteChannel(h, settings)
	}
	// OpenCode would take the folders above the one that it starts in for a project.
	// The plugin lifts this for the conversations that trust theirs.
	startEnv := []string{password, e.variable("DISABLE_PROJECT_CONFIG=1")}
	settings := e.processSettings(h, slices.Concat(env, startEnv))
	d.Sharing = p.sharing(h, settings, startEnv)
	d.Initialized, d.Opening, d.Leave = p.enter, p.opening, p.leave
	return d, shim.WriteChannel(h, settings)
}

func (e *Edition) newProcess(h *agentrunner.Host) (_ *process, err error) {
	home := environ.Home(h.Getenv)
	data := filepath.Join(cmp.Or(h.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), e.ID)
	p := &process{edition: e, options: &h.Options, at: place{dir: h.Options.Dir, home: home, spill: filepath.Join(data, "tool-output")}}
	p.guarded = builtInRules(e.Guarded, e.Name+"'s own settings")
	p.reset()
	p.setup.Store(&setup{at: p.at})
	h.AllowReads(p.at.spill, filepath.Join(data, "plans"))
	if !h.Options.TrustProject {
		if p.project, err = e.readProject(h, p.at); err != nil {
			return nil, err
		}
		adapter.Skipped(h, p.project.skipped)
	}
	if loadsProjectRules := h.Options.TrustProject || e.Extras != nil; loadsProjectRules {
		p.user, err = e.readUser(h, p.at)
	}
	return p, err
}

func (p *process) pluginEnv(h *agentrunner.Host) ([]string, error) {
	e := p.edition
	plugins, err := e.writePlugins(h)
	if err != nil {
		return nil, err
	}
	content := e.variable("CONFIG_CONTENT")
	config, err := extendConfig(h.Getenv(content), plugins, p.project.forced())
	if err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot add a plugin to %s: %w", content, err)
	}
	env := []string{
		content + "=" + config,
		e.variable("SERVER_USERNAME=") + e.ID, e.variable("ENABLE_QUESTION_TOOL=1"),
		// Before it loads any plugin, OpenCode waits for an npm install that
		// would retry for over a minute on a machine that is offline.
		"npm_config_fetch_retries=0", "npm_config_fetch_timeout=10000",
	}
	if !h.Options.TrustProject {
		env = append(env, e.variable("DISABLE_PROJECT_CONFIG=1"))
	}
	return append(env, e.Env...), nil
}

// writePlugins returns the address of each.
func (e *Edition) writePlugins(h *agentrunner.Host) ([]any, error) {
	common, err := shim.WriteModules(h, "agents/opencode/", pluginModules)
	plugins := []any{shim.FileURL(common["plugin.mjs"])}
	if err != nil || e.Plugin == nil {
		return plugins, err
	}
	own, err := shim.WriteModules(h, "agents/"+e.ID+"/", *e.Plugin)
	return append(plugins, shim.FileURL(own["plugin.mjs"])), err
}

// members are those of a section of a config, by name.
type members = map[string]any

// extendConfig adds plugins and members to a config. It keeps the order of the keys
// within its other sections, which decides among permission rules.
func extendConfig(config string, plugins []any, added map[string]members) (string, error) {
	text, err := project.ParseSettings("the value", []byte(config))
	if err != nil {
		return "", err
	}
	var sections map[string]json.RawMessage
	if err := json.Unmarshal(text, &sections); err != nil {
		return "", err
	}
	merged := map[string]any{}
	for name, section := range sections {
		merged[name] = section
	}
	decode := func(name string, into any) {
		if section, ok := sections[name]; ok {
			err = cmp.Or(err, json.Unmarshal(section, into))
		}
	}
	var earlier []any
	decode("plugin", &earlier)
	merged["plugin"] = append(earlier, plugins...)
	for name, more := range added {
		var old members
		decode(name, &old)
		section := members{}
		maps.Copy(section, old)
		maps.Copy(section, more)
		merged[name] = section
	}
	if err != nil {
		return "", err
	}
	text, err = json.Marshal(merged)
	return string(text), err
}
