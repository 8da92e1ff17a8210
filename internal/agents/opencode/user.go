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

// nativeAgents are those of OpenCode's own that call tools.
var nativeAgents = []string{"build", "plan", "general", "explore"}

// userRules are the user's own, read apart from those of a trusted project, which
// OpenCode lays over them.
type userRules struct {
	rules rulebook
	// primary is the agent that the user would talk to in any other folder.
	primary string
}

// judge returns the user's strictest rule for a call. An agent that the project has
// chosen or added gets the rules of the user's primary one. It takes nil rules.
func (u *userRules) judge(agent string, isDefault bool, subjects []subject) rule {
	if u == nil {
		return rule{}
	}
	_, isUsers := u.rules.byAgent[agent]
	isAdded := !isUsers && !slices.Contains(nativeAgents, agent)
	if isDefault || isAdded {
		agent = u.primary
	}
	return u.rules.judge(agent, subjects)
}

// A userReader gathers the user's settings in the order in which OpenCode merges them.
type userReader struct {
	ruleTables
	host    *agentrunner.Host
	primary string
}

func readUser(h *agentrunner.Host, at place) (*userRules, error) {
	r := userReader{ruleTables: ruleTables{byAgent: map[string]access{}}, host: h}
	if err := r.read(at); err != nil {
		return nil, agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot tell what the user's settings for OpenCode forbid: %w", err)
	}
	u := &userRules{rules: r.rulebook(h, at), primary: cmp.Or(r.primary, "build")}
	if u.primary == "plan" {
		u.rules.planOnly("the user's default agent, plan")
	}
	return u, nil
}

func (r *userReader) read(at place) error {
	global := filepath.Join(cmp.Or(r.host.Getenv("XDG_CONFIG_HOME"), filepath.Join(at.home, ".config")), "opencode")
	errs := []error{r.addConfig(filepath.Join(global, "config.json")), r.addConfigs(global)}
	if file := r.host.Getenv("OPENCODE_CONFIG"); file != "" {
		errs = append(errs, r.addConfig(at.resolve(at.dir, file)))
	}
	errs = append(errs, r.addAgentFiles(global))
	for _, dir := range []string{filepath.Join(at.home, ".opencode"), r.host.Getenv("OPENCODE_CONFIG_DIR")} {
		if dir != "" {
			errs = append(errs, r.addConfigs(at.resolve(at.dir, dir)), r.addAgentFiles(at.resolve(at.dir, dir)))
		}
	}
	errs = append(errs, r.addText("OPENCODE_CONFIG_CONTENT", r.host.Getenv("OPENCODE_CONFIG_CONTENT")))
	// OpenCode too passes over a value that is not JSON.
	r.common.add(access{Permission: jsonl.Decode[table]([]byte(r.host.Getenv("OPENCODE_PERMISSION")))}, "OPENCODE_PERMISSION")
	return cmp.Or(errs...)
}

func (r *userReader) addConfigs(dir string) error {
	return cmp.Or(r.addConfig(filepath.Join(dir, configNames[0])), r.addConfig(filepath.Join(dir, configNames[1])))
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
	r.primary = cmp.Or(c.DefaultAgent, r.primary)
	for name, agent := range c.agents() {
		r.addAgentRules(name, agent.access, source)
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
				r.addAgentRules(agent.Name, agent.access, file)
			}
		}
	}
	return nil
}
