package opencode

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// setup is what is known of OpenCode once the conversation is open.
type setup struct {
	at place
	// servers are the names of all MCP servers, the user's too.
	servers []string
	// rules are those that OpenCode has loaded, without its defaults.
	rules rulebook
	// defaultAgent talks to the user, unless a command names another.
	defaultAgent string
	// scriptedSkills are the files of an untrusted project's skills that have
	// shell commands to fill in, by name.
	scriptedSkills map[string]string
	pdfModels      []string
}

// openedState is the plugin's account of OpenCode.
type openedState struct {
	// Directory is where a resumed conversation works.
	Directory       string           `json:"directory"`
	Worktree        string           `json:"worktree"`
	ConfiguredModel string           `json:"configuredModel"`
	DefaultAgent    string           `json:"defaultAgent"`
	PDFModels       []string         `json:"pdfModels"`
	Permission      table            `json:"permission"`
	Agents          map[string]table `json:"agents"`
	Servers         map[string]struct {
		Status string `json:"status"`
		Error  string `json:"error"`
	} `json:"servers"`
	Skills []struct {
		Name string `json:"name"`
		File string `json:"file"`
		// Untrusted means that it is the project's, and Scripted that it has shell commands.
		Untrusted bool `json:"untrusted"`
		Scripted  bool `json:"scripted"`
	} `json:"skills"`
}

// pluginParams are those of the plugin's methods about a conversation.
type pluginParams struct {
	Folder  string `json:"folder,omitempty"`
	Session string `json:"session,omitempty"`
	Resumed bool   `json:"resumed,omitempty"`
	Title   string `json:"title,omitempty"`
	Message string `json:"message,omitempty"`
	// Discard is a conversation to delete.
	Discard string `json:"discard,omitempty"`
}

func (p *process) callPlugin(ctx context.Context, c *acp.Conversation, method string, params, result any) error {
	err := c.Client.Call(ctx, shim.Prefix+method, params, result)
	if reply, ok := errors.AsType[*acp.Error](err); ok && reply.Code == rpc.CodeMethodNotFound {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"%s %s has not loaded the plugin that holds the access level: do not use --pure or %s, and let a wrapper see the temporary folder",
			p.edition.Name, c.Handshake.Agent.Version, p.edition.variable("PURE"))
	}
	return err
}

func (p *process) opened(ctx context.Context, c *acp.Conversation) error {
	params := pluginParams{Folder: p.folder(), Session: c.Session().ID, Resumed: p.options.SessionID != ""}
	var state openedState
	if err := p.callPlugin(ctx, c, "opened", params, &state); err != nil {
		return err
	}
	if extras := p.edition.Extras; extras != nil && p.project != nil {
		if err := extras.CheckWorktree(p.project.Root, state.Worktree); err != nil {
			return p.edition.refuseProject(err)
		}
	}
	if err := p.checkResumedIn(state.Directory); err != nil {
		return err
	}
	if err := p.useDefaultAgent(ctx, c, state.DefaultAgent); err != nil {
		return err
	}
	s := p.newSetup(&state)
	p.setup.Store(s)
	p.allowSkillReads(c.Host, &state)
	for _, name := range s.servers {
		if server := state.Servers[name]; server.Status != "connected" && server.Status != "disabled" {
			adapter.FailedServers{}.Report(c.Host, name, cmp.Or(server.Error, server.Status))
		}
	}
	model := c.Session().Option(acp.CategoryModel)
	if want := state.ConfiguredModel; p.options.Model+p.options.SessionID == "" && want != "" && model != nil && model.Current != want {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions,
			"%s's config names the model %q, which it does not have, and it would use %q: mend the config or choose a model", p.edition.Name, want, model.Current)
	}
	return nil
}

// checkResumedIn takes the folder that a stored conversation works in, if it is known.
func (p *process) checkResumedIn(directory string) error {
	if directory != "" && !project.SameFolder(directory, p.options.Dir) {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the conversation %s works in %s, not in %s: use it there", p.options.SessionID, directory, p.options.Dir)
	}
	return nil
}

// useDefaultAgent is needed because the ACP server passes over a default agent that
// can also be a subagent, as most can, and stores the conversation with the main one.
func (p *process) useDefaultAgent(ctx context.Context, c *acp.Conversation, agent string) error {
	mode := c.Session().Option(acp.CategoryMode)
	hasOwnAgent := p.options.SessionID != "" && mode != nil && mode.Current != p.edition.MainAgent
	if agent == "" || hasOwnAgent {
		return nil
	}
	return c.SetMode(ctx, agent)
}

func (p *process) newSetup(state *openedState) *setup {
	rules := func(t table) []rule {
		return access{Permission: t.from(p.edition.Name + "'s config")}.rules(p.at.expandHome)
	}
	s := &setup{
		at: p.at, servers: slices.Sorted(maps.Keys(state.Servers)), defaultAgent: cmp.Or(state.DefaultAgent, p.edition.MainAgent),
		rules:          rulebook{common: rules(state.Permission), byAgent: map[string][]rule{}},
		scriptedSkills: map[string]string{}, pdfModels: state.PDFModels,
	}
	s.at.worktree = state.Worktree
	for name, permission := range state.Agents {
		s.rules.byAgent[name] = rules(permission)
	}
	for _, skill := range state.Skills {
		if skill.Untrusted && skill.Scripted {
			s.scriptedSkills[skill.Name] = skill.File
		}
	}
	return s
}

// allowSkillReads opens the folder of each skill. An untrusted project gets no
// more than its own files that way.
func (p *process) allowSkillReads(h *agentrunner.Host, state *openedState) {
	for _, skill := range state.Skills {
		folder := paths.Real(filepath.Dir(skill.File))
		if !holds(folder, p.at.dir) && (!skill.Untrusted || holds(p.project.Root, folder)) {
			h.AllowReads(folder)
		}
	}
}

// listModels adds every model's efforts, and removes the conversation that
// was started only to get the list.
func (p *process) listModels(ctx context.Context, c *acp.Conversation) ([]agentrunner.Model, error) {
	scratch := c.Session().ID == ""
	models, err := c.Models(ctx)
	if err != nil {
		return nil, err
	}
	params := pluginParams{Folder: p.folder()}
	if scratch {
		params.Discard = c.Session().ID
	}
	var efforts map[string][]string
	err = c.Client.Call(ctx, shim.Prefix+"efforts", params, &efforts)
	for i, m := range models {
		if models[i].Efforts = nil; len(efforts[m.ID]) > 0 {
			models[i].Efforts = efforts[m.ID]
		}
	}
	return models, err
}

// listCommands adds /compact, which the ACP server runs and does not list.
func (p *process) listCommands(ctx context.Context, c *acp.Conversation) ([]agentrunner.Command, error) {
	commands, err := c.Commands(ctx)
	commands = slices.DeleteFunc(commands, func(c agentrunner.Command) bool { return slices.Contains(p.edition.Unusable, c.Name) })
	return append(commands, agentrunner.Command{Name: "compact", Description: "Summarize the conversation to free its context"}), err
}

// takesFile asks the model's own entry: OpenCode gives any other model an error in
// place of the file.
func (p *process) takesFile(c *acp.Conversation, mediaType string) bool {
	model := c.Session().Option(acp.CategoryModel)
	return mediaType == "application/pdf" && model != nil && slices.Contains(p.setup.Load().pdfModels, model.Current)
}
