package opencode

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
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

// hasUserCode reports whether the user has plugins or tools of their own.
func (e *Edition) hasUserCode(h *agentrunner.Host, at place) bool {
	folders := []string{e.configFolder(h, at.home)}
	for _, name := range e.Folders {
		folders = append(folders, filepath.Join(at.home, name))
	}
	if dir := h.Getenv(e.variable("CONFIG_DIR")); dir != "" {
		folders = append(folders, dir)
	}
	configs := []string{h.Getenv(e.variable("CONFIG"))}
	for _, folder := range folders {
		if len(project.Glob(folder, "{plugin,plugins,tool,tools}/*.{js,ts}")) > 0 {
			return true
		}
		configs = append(configs, e.globalConfigs(folder)...)
	}
	for _, file := range configs {
		if text, _ := project.ReadFile(file); pluginList.Match(text) {
			return true
		}
	}
	return pluginList.Match([]byte(h.Getenv(e.variable("CONFIG_CONTENT"))))
}

// pluginList matches a list of plugins that is not empty. It looks at the text, since a
// config need not be JSON before OpenCode has put in its files and variables.
var pluginList = regexp.MustCompile(`"plugins?"\s*:\s*(?:\[\s*[^\s\]]|[^\s\[])`)

// filesReadOnce returns the user's files whose changes a running OpenCode does not
// see: the global config, and what that includes. It reads the other settings for
// each folder, and the credentials for each call.
func (e *Edition) filesReadOnce(h *agentrunner.Host, at place) (files []string) {
	for _, config := range e.globalConfigs(e.configFolder(h, at.home)) {
		files = append(files, config)
		text, _ := project.ReadFile(config)
		for _, use := range include.FindAllStringSubmatch(expandVariables(h, string(text)), -1) {
			files = append(files, at.resolve(filepath.Dir(config), at.expandHome(use[1])))
		}
	}
	return files
}
