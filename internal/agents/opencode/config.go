package opencode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// config has the settings of an opencode.json that restrict or instruct. Some
// have a second spelling, from OpenCode's next format.
type config struct {
	access
	DefaultAgent string                 `json:"default_agent"`
	Agent        map[string]agentConfig `json:"agent"`
	Agents       map[string]agentConfig `json:"agents"`
	Mode         map[string]agentConfig `json:"mode"`
	Instructions []string               `json:"instructions"`
	Skills       json.RawMessage        `json:"skills"`

	DisabledProviders []string                   `json:"disabled_providers"`
	EnabledProviders  []string                   `json:"enabled_providers"`
	Provider          map[string]modelLists      `json:"provider"`
	MCP               map[string]json.RawMessage `json:"mcp"`
	Share             string                     `json:"share"`
	SubagentDepth     *int                       `json:"subagent_depth"`
	Experimental      struct {
		PrimaryTools  []string `json:"primary_tools"`
		SubagentDepth *int     `json:"subagent_depth"`
	} `json:"experimental"`
	Sandbox struct {
		Enabled bool   `json:"enabled"`
		Network string `json:"network"`
	} `json:"sandbox"`

	// all has every setting, by its exact name.
	all map[string]json.RawMessage
}

// keeps reports whether a setting is taken from an untrusted project, as far as it
// restricts or instructs. The notice names any other.
func (e *Edition) keeps(setting string) bool {
	switch setting {
	case "$schema", "permission", "tools", "default_agent", "agent", "agents", "mode", "instructions", "skills",
		"disabled_providers", "enabled_providers", "mcp", "share", "subagent_depth":
		return true
	case "plugin", "plugins", "references":
		return e.LoadsSkippedPlugins
	}
	return setting == "sandbox" && e.HasSandbox
}

type modelLists struct {
	Whitelist []string `json:"whitelist,omitzero"`
	Blacklist []string `json:"blacklist,omitzero"`
}

type agentConfig struct {
	access   `yaml:",inline"`
	persona  `yaml:",inline"`
	Name     string `json:"-"        yaml:"name"`
	Model    any    `json:"model"    yaml:"model"`
	System   string `json:"system"   yaml:"-"`
	Disabled bool   `json:"disabled" yaml:"-"`
	MaxSteps int    `json:"maxSteps" yaml:"maxSteps"`
}

// A persona is what the plugin is given of a project's agent.
type persona struct {
	Description string `json:"description,omitempty" yaml:"description"`
	Prompt      string `json:"prompt,omitempty"      yaml:"-"`
	Mode        string `json:"mode,omitempty"        yaml:"mode"`
	Disable     bool   `json:"disable,omitempty"     yaml:"disable"`
	Steps       int    `json:"steps,omitempty"       yaml:"steps"`
}

func (p *persona) add(later agentConfig) {
	p.Description, p.Prompt = cmp.Or(later.Description, p.Description), cmp.Or(later.Prompt, later.System, p.Prompt)
	p.Mode, p.Steps = cmp.Or(later.Mode, p.Mode), cmp.Or(later.Steps, later.MaxSteps, p.Steps)
	p.Disable = p.Disable || later.Disable || later.Disabled
}

// parseConfig reads a project's config, which is in the file at path.
func parseConfig(path string, text []byte) (c config, err error) {
	if err := cmp.Or(json.Unmarshal(text, &c.all), json.Unmarshal(text, &c)); err != nil {
		return c, fmt.Errorf("%s is not valid: %w", path, err)
	}
	for _, name := range []string{"permissions", "__proto__"} {
		if c.all[name] != nil {
			return c, fmt.Errorf("%q in %s is not a setting of this release", name, path)
		}
	}
	return c, nil
}

// checkSkippable fails if OpenCode would act on a config that it is told to skip.
func (c config) checkSkippable(path string) error {
	for _, name := range []string{"plugin", "plugins"} {
		if len(jsonl.Decode[[]json.RawMessage](c.all[name])) > 0 {
			return fmt.Errorf("it would run the plugins in %s", path)
		}
	}
	for _, name := range []string{"reference", "references"} {
		references := maps.Values(jsonl.Decode[map[string]json.RawMessage](c.all[name]))
		if slices.ContainsFunc(slices.Collect(references), isRemote) {
			return fmt.Errorf("it would clone the repositories under %q in %s", name, path)
		}
	}
	return nil
}

func isRemote(reference json.RawMessage) bool {
	if short := jsonl.Decode[string](reference); short != "" {
		return !strings.ContainsAny(short[:1], "./~")
	}
	return jsonl.Decode[map[string]json.RawMessage](reference)["repository"] != nil
}

// agents yields the agents under each of their spellings, the one that wins last.
func (c config) agents() iter.Seq2[string, agentConfig] {
	return func(yield func(string, agentConfig) bool) {
		for _, agents := range []map[string]agentConfig{c.Agents, c.Agent, c.Mode} {
			for name, agent := range agents {
				if !yield(name, agent) {
					return
				}
			}
		}
	}
}

var variable = regexp.MustCompile(`\{env:([^}]+)\}`)

// expandVariables fills in each {env:...} of a text.
func expandVariables(h *agentrunner.Host, text string) string {
	return variable.ReplaceAllStringFunc(text, func(use string) string { return h.Getenv(variable.FindStringSubmatch(use)[1]) })
}

// skillSources returns the folders and addresses under "skills".
func (c config) skillSources() []string {
	split := jsonl.Decode[map[string][]string](c.Skills)
	return slices.Concat(split["paths"], split["urls"], jsonl.Decode[[]string](c.Skills))
}

// servers returns the MCP servers that are turned off, and the rest.
func (c config) servers() (off, on []string) {
	servers := jsonl.Decode[map[string]json.RawMessage](c.MCP["servers"])
	if servers == nil {
		servers = c.MCP
	}
	for name, text := range servers {
		server := jsonl.Decode[map[string]any](text)
		if server["enabled"] == false || server["disabled"] == true {
			off = append(off, name)
		} else {
			on = append(on, name)
		}
	}
	return off, on
}
