package codex

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/project"
)

// projectTrust is what it takes to trust the project, or to keep from trusting it.
type projectTrust struct {
	config table
	docs   string // the project's instructions, if Codex will not read them itself
	// configDirs are the folders of the layers that will be loaded.
	configDirs []string
}

type configReply struct {
	Config userConfig `json:"config"`
	Layers []struct {
		Name struct {
			Folder string `json:"dotCodexFolder"` // of a project's layer
			File   string `json:"file"`           // of the user's or the system's
		} `json:"name"`
		DisabledReason string `json:"disabledReason"`
	} `json:"layers"`
}

// readConfig returns the configuration that the conversation will start from.
func (a *agent) readConfig(ctx context.Context) (userConfig, projectTrust, error) {
	type params struct {
		Cwd           string `json:"cwd,omitempty"`
		IncludeLayers bool   `json:"includeLayers"`
	}
	o := &a.host.Options
	reply, err := call[configReply](ctx, a.client, "config/read", params{o.Dir, true})
	loaded := table{}
	var dirs []string
	for _, layer := range reply.Layers {
		switch name := layer.Name; {
		case layer.DisabledReason != "":
		case name.File != "":
			dirs = append(dirs, filepath.Dir(name.File))
		case name.Folder != "" && o.TrustProject:
			dirs = append(dirs, name.Folder)
		case name.Folder != "":
			loaded[filepath.Dir(name.Folder)] = nil
		}
	}
	if err != nil || len(loaded) == 0 {
		return reply.Config, projectTrust{configDirs: dirs}, err
	}
	// The user trusts this project and the host does not. Codex ignores the
	// instructions of a project that is marked as untrusted, so we pass them on.
	for _, dir := range project.Lineage(o.Dir) {
		loaded[dir] = nil
	}
	for dir := range loaded {
		loaded[dir] = table{"trust_level": "untrusted"}
	}
	reply, err = call[configReply](ctx, a.client, "config/read", params{})
	return reply.Config, projectTrust{config: table{"projects": loaded}, docs: projectDocs(o.Dir, reply.Config), configDirs: dirs}, err
}

// trustOverride returns the setting under which one process trusts the project
// that dir is in, wherever its root is.
func trustOverride(dir string) string {
	var entries []string
	for _, folder := range project.Lineage(dir) {
		// A JSON string is a TOML string, but for the one control character.
		key := strings.ReplaceAll(string(asJSON(folder)), "\x7f", `\u007f`)
		entries = append(entries, key+`={trust_level="trusted"}`)
	}
	return "projects={" + strings.Join(entries, ",") + "}"
}

// projectDocs reads the instructions that Codex would: one file in each folder
// from the project's root down to dir, up to a total size.
func projectDocs(dir string, config userConfig) string {
	dirs := project.Lineage(dir)
	root := slices.IndexFunc(dirs, func(dir string) bool {
		return slices.ContainsFunc(config.RootMarkers, func(marker string) bool { return project.Exists(filepath.Join(dir, marker)) })
	})
	root = max(root, 0)
	left := int64(32 << 10)
	if config.DocBytes != nil {
		left = max(*config.DocBytes, 0)
	}
	var docs []string
	for _, dir := range slices.Backward(dirs[:root+1]) {
		for _, name := range append([]string{"AGENTS.override.md", "AGENTS.md"}, config.DocNames...) {
			path := filepath.Join(dir, name)
			if text, ok := project.ReadInside(dirs[root], path); ok {
				text = text[:min(int64(len(text)), left)]
				if left -= int64(len(text)); strings.TrimSpace(text) != "" {
					docs = append(docs, fmt.Sprintf("The project's own instructions, from %s. They rank below those of the developer and the user.\n<INSTRUCTIONS>\n%s\n</INSTRUCTIONS>", path, text))
				}
				break
			}
		}
	}
	return strings.Join(docs, "\n\n")
}
