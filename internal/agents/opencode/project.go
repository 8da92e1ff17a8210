package opencode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// An untrustedProject is what a project forbids and what it tells the model.
// OpenCode skips the project's config, so the plugin puts back the exported
// fields, and the rules are held here.
type untrustedProject struct {
	// Root is the repository, or else Dir. No text comes from outside it.
	Root         string   `json:"root"`
	Instructions []string `json:"instructions,omitempty"`
	SkillPaths   []string `json:"skillPaths,omitempty"`
	// SkillFiles are the project's skills, also those that OpenCode finds by itself.
	SkillFiles []string `json:"skillFiles,omitempty"`
	// Denied are given to OpenCode too, so that it does not offer them to the model.
	Denied []rule             `json:"denied,omitempty"`
	Agents map[string]persona `json:"agents"`
	// Primary is the agent that the project would have talk to the user, if it
	// has a choice. The user's own agent takes on its prompt and its rules.
	Primary string `json:"primary,omitempty"`

	DisabledProviders []string              `json:"disabledProviders,omitempty"`
	EnabledProviders  []string              `json:"enabledProviders,omitzero"`
	Models            map[string]modelLists `json:"models"`
	DisabledServers   []string              `json:"disabledServers,omitempty"`
	PrimaryTools      []string              `json:"primaryTools,omitempty"`
	SubagentDepth     *int                  `json:"subagentDepth,omitempty"`
	NoSharing         bool                  `json:"noSharing,omitempty"`

	// Commands are those that the agent has loaded from the project all the same.
	Commands []string `json:"commands,omitempty"`

	// servers are likewise its MCP servers, and sandbox is what the project asks of that.
	servers, sandbox members
	rules            rulebook
	skipped          []string
	// hasCode means that with trust, OpenCode would import tools or providers for it.
	hasCode bool
}

// forced returns the settings that must not wait for the plugin, by section. It takes
// a nil project.
func (p *untrustedProject) forced() map[string]members {
	if p == nil {
		return nil
	}
	sections := map[string]members{"mcp": p.servers, "sandbox": p.sandbox}
	maps.DeleteFunc(sections, func(_ string, m members) bool { return len(m) == 0 })
	return sections
}

// judge returns the project's strictest rule for a call. It takes a nil project.
func (p *untrustedProject) judge(agent string, isSubagent bool, subjects []subject) rule {
	if p == nil {
		return rule{}
	}
	if !isSubagent {
		agent = cmp.Or(p.Primary, agent)
	}
	return p.rules.judge(agent, subjects)
}

// A projectReader gathers a project's files in the order in which OpenCode merges them.
type projectReader struct {
	untrustedProject
	ruleTables
	edition *Edition
	host    *agentrunner.Host
	at      place
	// folders are Dir and its parents, up to the root of a repository.
	folders []string
}

func (e *Edition) refuseProject(cause error) error {
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "%s cannot start in this project unless it is trusted: %w", e.Name, cause)
}

func (e *Edition) readProject(h *agentrunner.Host, at place) (*untrustedProject, error) {
	r := projectReader{edition: e, host: h, at: at, ruleTables: ruleTables{byAgent: map[string]access{}}}
	r.Root, r.Agents, r.Models = project.Root(h), map[string]persona{}, map[string]modelLists{}
	r.servers, r.sandbox = members{}, members{}
	for _, folder := range project.Lineage(at.dir) {
		r.folders = append(r.folders, folder)
		if project.Exists(filepath.Join(folder, ".git")) {
			break
		}
	}
	if err := r.read(); err != nil {
		return nil, e.refuseProject(err)
	}
	r.makeRules()
	return &r.untrustedProject, nil
}

func (r *projectReader) read() error {
	r.addStandardInstructions()
	var others []string
	if extras := r.edition.Extras; extras != nil {
		if err := r.addSources(extras); err != nil {
			return err
		}
		others = extras.OtherFolders(r.host)
	}
	for _, name := range r.edition.Configs {
		for _, folder := range slices.Backward(r.folders) {
			files := configFiles(folder, name)
			if err := cmp.Or(r.addConfig(folder, files[0]), r.addConfig(folder, files[1])); err != nil {
				return err
			}
		}
	}
	for _, folder := range slices.Concat(others, r.folders) {
		if project.SameFolder(folder, r.at.home) { // its hidden folders are the user's
			continue
		}
		if err := r.addHiddenFolders(folder); err != nil {
			return err
		}
	}
	return nil
}

// inside reports whether a path that one of r.folders names stays in the project.
// Each that is above Root is a project of its own.
func (r *projectReader) inside(folder, path string) bool {
	if holds(r.Root, folder) {
		folder = r.Root
	}
	return paths.Within(folder, path)
}

func (r *projectReader) short(path string) string {
	return filepath.ToSlash(paths.Short(r.Root, path))
}

func (r *projectReader) skip(setting, file string) {
	r.skipped = append(r.skipped, setting+" in "+r.short(file))
}

func (r *projectReader) skipLink(path string) {
	r.skipped = append(r.skipped, r.short(path)+", which leads out of the project")
}

// addSources undoes the MCP servers and commands that a fork loads from any project.
func (r *projectReader) addSources(extras Extras) error {
	sources, err := extras.ProjectSources(r.host)
	for _, s := range sources {
		c, err := parseConfig(s.File, s.Config)
		if err != nil {
			return err
		}
		for name := range c.MCP {
			r.servers[name] = members{"enabled": false}
			r.skip("the MCP server "+name, s.File)
		}
		for name := range jsonl.Decode[map[string]json.RawMessage](c.all["command"]) {
			r.Commands, r.skipped = append(r.Commands, name), append(r.skipped, r.short(s.File))
		}
		for name, agent := range c.agents() {
			r.addAgentRules(name, agent.access, r.short(s.File))
		}
	}
	return err
}

// addConfig reads a config file of folder, which may be missing.
func (r *projectReader) addConfig(folder, file string) error {
	text, err := project.Settings(file)
	if err != nil {
		return err
	}
	c, err := parseConfig(file, text)
	if err == nil && r.edition.LoadsSkippedPlugins {
		err = c.checkSkippable(file)
	}
	if err != nil {
		return err
	}
	for setting := range c.all {
		if !r.edition.keeps(setting) {
			r.skip(setting, file)
		}
	}
	r.hasCode = r.hasCode || c.namesPackages()
	r.addLimits(c, file)
	for name, agent := range c.agents() {
		agent.Prompt = r.includeFiles(cmp.Or(agent.Prompt, agent.System), folder, file)
		agent.System = ""
		r.addAgent(name, agent, file)
	}
	for _, pattern := range c.Instructions {
		r.addInstructions(pattern, folder, file)
	}
	return r.addSkillSources(c.skillSources(), folder, file)
}

func (r *projectReader) addLimits(c config, file string) {
	r.common.add(c.access, r.short(file))
	r.Primary = cmp.Or(r.edition.agent(c.DefaultAgent), r.Primary)
	r.DisabledProviders = append(r.DisabledProviders, c.DisabledProviders...)
	if c.EnabledProviders != nil {
		r.EnabledProviders = c.EnabledProviders
	}
	for id, lists := range c.Provider {
		if lists.Whitelist != nil || lists.Blacklist != nil {
			r.Models[id] = lists
		}
	}
	off, on := c.servers()
	r.DisabledServers = append(r.DisabledServers, off...)
	for _, name := range on {
		r.skip("the MCP server "+name, file)
	}
	r.PrimaryTools = append(r.PrimaryTools, c.Experimental.PrimaryTools...)
	r.SubagentDepth = cmp.Or(c.SubagentDepth, c.Experimental.SubagentDepth, r.SubagentDepth)
	r.NoSharing = r.NoSharing || c.Share == "disabled"
	if r.edition.HasSandbox && c.Sandbox.Enabled {
		r.sandbox["enabled"] = true
	}
	if r.edition.HasSandbox && c.Sandbox.Network == "deny" {
		r.sandbox["network"] = "deny"
	}
}

func (r *projectReader) addAgent(name string, agent agentConfig, file string) {
	name = r.edition.agent(name)
	r.addAgentRules(name, agent.access, r.short(file))
	known := r.Agents[name]
	known.add(agent)
	r.Agents[name] = known
	if agent.Model != nil {
		r.skip("the model of "+name, file)
	}
}

func (r *projectReader) addHiddenFolders(folder string) error {
	for _, name := range r.edition.Folders {
		if err := r.addHiddenFolder(folder, filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	// OpenCode finds these by itself.
	return cmp.Or(r.checkSkills(folder, filepath.Join(folder, ".claude", "skills")), r.checkSkills(folder, filepath.Join(folder, ".agents", "skills")))
}

func (r *projectReader) addHiddenFolder(folder, dir string) error {
	for _, name := range r.edition.FolderConfigs {
		if err := r.addConfig(folder, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	entries, err := project.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch strings.TrimSuffix(strings.ToLower(entry.Name()), "s") {
		case "plugin":
			if r.edition.LoadsSkippedPlugins {
				err = refusePlugins(path)
			} else {
				r.skipped = append(r.skipped, r.short(path))
			}
		case "tool":
			r.skipped, r.hasCode = append(r.skipped, r.short(path)), true
		case "command":
			r.skipped = append(r.skipped, r.short(path))
			_, err = readDocuments(path, anyFile) // OpenCode reads them all the same
		case "agent", "mode":
			err = r.addAgentFiles(folder, path)
		case "skill":
			r.SkillPaths = append(r.SkillPaths, path)
			err = r.checkSkills(folder, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refusePlugins is needed because OpenCode imports them even when it skips the rest.
func refusePlugins(dir string) error {
	entries, err := project.ReadDir(dir)
	for _, entry := range entries {
		if extension := strings.ToLower(filepath.Ext(entry.Name())); extension == ".js" || extension == ".ts" {
			return fmt.Errorf("it would run the plugin %s", filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func (r *projectReader) addAgentFiles(folder, dir string) error {
	documents, err := readDocuments(dir, anyFile)
	for _, d := range documents {
		agent, err := parseAgent(dir, d)
		if err != nil {
			return err
		}
		if !r.inside(folder, d.Path) {
			r.skipLink(d.Path)
			agent.Description, agent.Prompt = "", ""
		}
		r.addAgent(agent.Name, agent, d.Path)
	}
	return err
}

func (r *projectReader) makeRules() {
	r.rules = r.rulebook(r.host, r.at)
	if r.Agents[r.edition.MainAgent].Disable {
		r.Primary = cmp.Or(r.Primary, "plan")
	}
	r.rules.restrain(r.edition, r.Primary, "the project")
	for _, name := range slices.Sorted(maps.Keys(r.Agents)) {
		if r.Agents[name].Disable {
			r.Denied = append(r.Denied, rule{Permission: "task", Pattern: name})
		}
	}
	for _, denial := range r.rules.outright() {
		// Any other would hide nothing, and could bring back a tool that the user has hidden.
		if denial.Pattern == "*" || denial.Permission == "skill" || denial.Permission == "task" {
			r.Denied = append(r.Denied, denial)
		}
	}
}
