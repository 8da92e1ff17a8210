package opencode

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/project"
)

// This file finds what OpenCode takes in for a whole process, and not for one folder.

// mayRunProjectCode reports whether a trusted project could have code of its own run
// inside OpenCode. A project that cannot be read is taken to.
func (e *Edition) mayRunProjectCode(h *agentrunner.Host, at place) bool {
	p, err := e.readProject(h, at)
	return err != nil || p.hasCode
}

// namesPackages reports whether a config has a provider whose code OpenCode imports.
func (c config) namesPackages() bool {
	return strings.Contains(string(c.all["provider"]), `"npm"`) || c.all["providers"] != nil
}

// filesReadOnce returns the user's files whose changes a running OpenCode does not
// see: the global config, what that includes, and the modules of plugins and tools.
// It reads the other settings for each folder, and the credentials for each call.
func (e *Edition) filesReadOnce(h *agentrunner.Host, at place) (files []string) {
	global := e.configFolder(h, at.home)
	for _, file := range e.globalConfigs(global) {
		files = append(append(files, file), filesNamedIn(h, at, file)...)
	}
	folders := []string{global}
	for _, name := range e.Folders {
		folders = append(folders, filepath.Join(at.home, name))
	}
	if dir := h.Getenv(e.variable("CONFIG_DIR")); dir != "" {
		folders = append(folders, dir)
	}
	for _, folder := range folders {
		files = append(files, project.Glob(folder, "{plugin,plugins,tool,tools}/*.{js,ts}")...)
	}
	return files
}

// filesNamedIn returns the files that a config includes, or names as its plugins.
func filesNamedIn(h *agentrunner.Host, at place, config string) (files []string) {
	text, _ := project.ReadFile(config)
	expanded := expandVariables(h, string(text))
	var names []string
	for _, use := range include.FindAllStringSubmatch(expanded, -1) {
		names = append(names, use[1])
	}
	plain, _ := project.ParseSettings(config, []byte(expanded)) // OpenCode reports one that is not valid
	for _, plugin := range jsonl.Decode[struct {
		Plugins []json.RawMessage `json:"plugin"`
	}](plain).Plugins {
		if withOptions := jsonl.Decode[[]json.RawMessage](plugin); len(withOptions) > 0 {
			plugin = withOptions[0]
		}
		names = append(names, strings.TrimPrefix(jsonl.Decode[string](plugin), "file://")) // a package's name leads to no file
	}
	for _, name := range names {
		files = append(files, at.resolve(filepath.Dir(config), at.expandHome(name)))
	}
	return files
}
