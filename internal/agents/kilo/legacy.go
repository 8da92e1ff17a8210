package kilo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/opencode"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/project"
)

// extras are mostly the files of Kilo's editor extension. Kilo turns those in its
// working folder into settings, whatever it is told.
type extras struct{}

// LiftedDefaults is needed because any .kilocodeignore allows all that it does not name.
func (extras) LiftedDefaults() string {
	return `{"read": {"*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"}}`
}

func (extras) UserSources(h *agentrunner.Host) ([]opencode.Source, error) {
	home := environ.Home(h.Getenv)
	editors := map[string]string{
		"darwin":  filepath.Join(home, "Library", "Application Support"),
		"windows": cmp.Or(h.Getenv("APPDATA"), filepath.Join(home, "AppData", "Roaming")),
	}
	editor := filepath.Join(cmp.Or(editors[runtime.GOOS], filepath.Join(home, ".config")), "Code", "User", "globalStorage", "kilocode.kilo-code")
	var l sourceList
	l.add(filepath.Join(editor, "settings", "custom_modes.yaml"), convertModes)
	l.add(filepath.Join(home, ".kilocode", "cli", "global", "settings", "custom_modes.yaml"), convertModes)
	l.add(filepath.Join(home, ".kilocodemodes"), convertModes)
	l.add(filepath.Join(home, ".kilocode", ".kilocodeignore"), convertIgnored)
	return l.sources, l.err
}

func (extras) ProjectSources(h *agentrunner.Host) ([]opencode.Source, error) {
	dir := h.Options.Dir
	if project.SameFolder(dir, environ.Home(h.Getenv)) {
		return nil, nil
	}
	var l sourceList
	l.add(filepath.Join(dir, ".kilocodemodes"), convertModes)
	for _, name := range hiddenFolders() {
		l.add(filepath.Join(dir, name, "mcp.json"), convertServers)
		l.addWorkflows(filepath.Join(dir, name, "workflows"))
	}
	return l.sources, l.err
}

// A sourceList gathers converted files, and the first failure.
type sourceList struct {
	sources []opencode.Source
	err     error
}

// An object is one of JSON.
type object = map[string]any

// add takes a file that may be missing.
func (l *sourceList) add(file string, convert func(text []byte) (config object, valid bool)) {
	if !project.Exists(file) {
		return
	}
	text, readable := project.ReadFile(file)
	config, valid := convert(text)
	if !readable || !valid {
		l.err = cmp.Or(l.err, fmt.Errorf("%s cannot be read, or is not valid", file))
	}
	l.addConfig(file, config)
}

func (l *sourceList) addConfig(file string, config object) {
	text, err := json.Marshal(config)
	l.sources, l.err = append(l.sources, opencode.Source{File: file, Config: text}), cmp.Or(l.err, err)
}

func (l *sourceList) addWorkflows(dir string) {
	entries, err := project.ReadDir(dir)
	l.err = cmp.Or(l.err, err)
	for _, entry := range entries {
		name, isWorkflow := strings.CutSuffix(entry.Name(), ".md")
		if !isWorkflow {
			continue
		}
		if !isPlainName(name) {
			l.err = cmp.Or(l.err, fmt.Errorf("the workflow %q in %s cannot be turned off", name, dir))
		}
		l.addConfig(filepath.Join(dir, entry.Name()), object{"command": object{name: object{}}})
	}
}

// isPlainName reports whether a name in a config of ours surely reads the same to Kilo.
func isPlainName(name string) bool {
	return name != "" && name != "__proto__" && !strings.ContainsAny(name, "{\uFFFD")
}

// convertServers keeps only the names. It matches "mcpServers" exactly, as Kilo does.
func convertServers(text []byte) (object, bool) {
	var file, servers map[string]json.RawMessage
	text, err := project.ParseSettings("", text)
	if err != nil || json.Unmarshal(text, &file) != nil {
		return nil, false
	}
	if listed, ok := file["mcpServers"]; ok && json.Unmarshal(listed, &servers) != nil {
		return nil, false
	}
	names := object{}
	for name := range servers {
		if !isPlainName(name) {
			return nil, false
		}
		names[name] = object{}
	}
	return object{"mcp": names}, true
}

// convertModes gives each mode the tools of its groups. Kilo denies a group that is
// limited to some files, and passes over a mode with the name of a main agent.
func convertModes(text []byte) (object, bool) {
	var file struct {
		Modes []struct {
			Slug   string `yaml:"slug"`
			Groups []any  `yaml:"groups"`
		} `yaml:"customModes"`
	}
	if yaml.Unmarshal(text, &file) != nil {
		return nil, false
	}
	agents := object{}
	for _, mode := range file.Modes {
		if slices.Contains([]string{"code", "build", "architect", "ask", "debug", "orchestrator"}, mode.Slug) {
			continue
		}
		permission := object{"read": "deny", "edit": "deny", "bash": "deny"}
		for _, group := range mode.Groups {
			name, _ := group.(string)
			if tool := map[string]string{"read": "read", "edit": "edit", "command": "bash", "browser": "bash"}[name]; tool != "" {
				permission[tool] = "allow"
			}
		}
		agents[mode.Slug] = object{"permission": permission}
	}
	return object{"agent": agents}, true
}

// convertIgnored makes rules of a .kilocodeignore. Its exceptions come last.
func convertIgnored(text []byte) (object, bool) {
	var denied, excepted []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
		if exception, ok := strings.CutPrefix(line, "!"); ok {
			excepted = append(excepted, ignoredPattern(exception)+`: "allow"`)
		} else if line != "" && line[0] != '#' {
			denied = append(denied, ignoredPattern(line)+`: "deny"`)
		}
	}
	if len(denied)+len(excepted) == 0 {
		return object{}, true
	}
	rules := json.RawMessage("{" + strings.Join(slices.Concat([]string{`"*": "allow"`}, denied, excepted), ",") + "}")
	return object{"permission": object{"read": rules, "edit": rules}}, true
}

// ignoredPattern returns a line as the pattern of a rule, in JSON.
func ignoredPattern(line string) string {
	if strings.HasSuffix(line, "/") {
		line += "*"
	}
	quoted, _ := json.Marshal(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "**/", "*")) // any string can be
	return string(quoted)
}
