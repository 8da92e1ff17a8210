package opencode

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// userRules are the user's own, read apart from those of a project, which
// OpenCode merges with them.
type userRules struct {
	rules rulebook
	// primary is the agent that the user would talk to in any other folder.
	primary string
	// native are the agent's own agents that call tools.
	native []string
}

// judge returns the user's strictest rule for a call. An agent that the project has
// chosen or added gets the rules of the user's primary one. It takes nil rules.
func (u *userRules) judge(agent string, isDefault bool, subjects []subject) rule {
	if u == nil {
		return rule{}
	}
	_, isUsers := u.rules.byAgent[agent]
	isAdded := !isUsers && !slices.Contains(u.native, agent)
	if isDefault || isAdded {
		agent = u.primary
	}
	return u.rules.judge(agent, subjects)
}

// A userReader gathers the user's settings in the order in which OpenCode merges them.
type userReader struct {
	ruleTables
	edition *Edition
	host    *agentrunner.Host
	primary string
}

func (e *Edition) readUser(h *agentrunner.Host, at place) (*userRules, error) {
	r := userReader{ruleTables: ruleTables{byAgent: map[string]access{}}, edition: e, host: h}
	if err := cmp.Or(r.readExtras(), r.read(at)); err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot tell what the user's settings for %s forbid: %w", e.Name, err)
	}
	u := &userRules{rules: r.rulebook(h, at), primary: cmp.Or(r.primary, e.MainAgent), native: append([]string{e.MainAgent}, e.OtherAgents...)}
	if e.Extras != nil && !h.Options.TrustProject {
		u.rules.common = append(builtInRules(e.Extras.LiftedDefaults(), e.Name+"'s defaults"), u.rules.common...)
	}
	u.rules.restrain(e, u.primary, "the user")
	return u, nil
}

func (r *userReader) readExtras() error {
	if r.edition.Extras == nil {
		return nil
	}
	sources, err := r.edition.Extras.UserSources(r.host)
	for _, s := range sources {
		err = cmp.Or(err, r.addText(s.File, string(s.Config)))
	}
	return err
}

func (r *userReader) read(at place) error {
	e := r.edition
	global := e.configFolder(r.host, at.home)
	var errs []error
	for _, file := range e.globalConfigs(global) {
		errs = append(errs, r.addConfig(file))
	}
	if file := r.host.Getenv(e.variable("CONFIG")); file != "" {
		errs = append(errs, r.addConfig(at.resolve(at.dir, file)))
	}
	errs = append(errs, r.addAgentFiles(global))
	for _, name := range e.Folders {
		errs = append(errs, r.addFolder(filepath.Join(at.home, name)))
	}
	if dir := r.host.Getenv(e.variable("CONFIG_DIR")); dir != "" {
		errs = append(errs, r.addFolder(at.resolve(at.dir, dir)))
	}
	content, permission := e.variable("CONFIG_CONTENT"), e.variable("PERMISSION")
	errs = append(errs, r.addText(content, r.host.Getenv(content)))
	// OpenCode too passes over a value that is not JSON.
	r.common.add(access{Permission: jsonl.Decode[table]([]byte(r.host.Getenv(permission)))}, permission)
	return cmp.Or(errs...)
}

func (r *userReader) addFolder(dir string) error {
	for _, name := range r.edition.FolderConfigs {
		if err := r.addConfig(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return r.addAgentFiles(dir)
}

func (r *userReader) addConfig(file string) error {
	text, ok := project.ReadFile(file)
	if !ok && project.Exists(file) {
		return fmt.Errorf("%s cannot be read", file)
	}
	return r.addText(file, string(text))
}

func (r *userReader) addText(source, text string) error {
	plain, err := project.ParseSettings(source, []byte(expandVariables(r.host, text)))
	if err != nil {
		return err
	}
	var c config
	if err := jsonl.Unmarshal(plain, &c); err != nil {
		return fmt.Errorf("%s is not valid: %w", source, err)
	}
	r.common.add(c.access, source)
	r.primary = cmp.Or(r.edition.agent(c.DefaultAgent), r.primary)
	for name, agent := range c.agents() {
		r.addAgentRules(r.edition.agent(name), agent.access, source)
	}
	return nil
}

func (r *userReader) addAgentFiles(folder string) error {
	for _, name := range []string{"agent", "agents", "mode", "modes"} {
		dir := filepath.Join(folder, name)
		files, err := project.FilesBelow(dir, ".md")
		if err != nil {
			return err
		}
		for _, file := range files {
			d, err := project.ReadDocument(file)
			if err != nil {
				return err
			}
			if agent, err := parseAgent(dir, d); err == nil { // OpenCode skips or reports any other
				r.addAgentRules(r.edition.agent(agent.Name), agent.access, file)
			}
		}
	}
	return nil
}
