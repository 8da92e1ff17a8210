package providers

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/diff"
)

// channelPrefix starts the methods of the side channel to code of ours that runs
// inside an agent.
const channelPrefix = "_agentrunner/"

//go:embed acp_channel.mjs
var channelModule []byte

// writeChannel writes the agent's end of the channel, and the settings that it reads.
func writeChannel(h *agentrunner.Host, settings any) error {
	_, settingsErr := writeJSON(h, "settings.json", settings)
	_, moduleErr := h.WriteFile("acp_channel.mjs", channelModule, false)
	return cmp.Or(settingsErr, moduleErr)
}

func writeJSON(h *agentrunner.Host, name string, value any) (path string, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return h.WriteFile(name, text, false)
}

// replacedEnv returns the host's values of the variables that env sets; nil is unset.
func replacedEnv(h *agentrunner.Host, env []string) map[string]*string {
	values := map[string]*string{}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		values[name] = nil
		if value := h.Getenv(name); value != "" {
			values[name] = &value
		}
	}
	return values
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// fileChange is a file before and after an edit; nil is no file.
type fileChange struct {
	Path   string  `json:"path"`
	Before *string `json:"before"`
	After  *string `json:"after"`
}

func changeDiffs(changes []fileChange) (diffs []agentrunner.Diff) {
	side := func(path string, text *string) (string, string) {
		if text == nil {
			return diff.Null, ""
		}
		return path, *text
	}
	for _, c := range changes {
		oldPath, before := side(c.Path, c.Before)
		newPath, after := side(c.Path, c.After)
		if patch := diff.Unified(oldPath, newPath, before, after); patch != "" {
			diffs = append(diffs, agentrunner.Diff{Path: c.Path, Patch: patch})
		}
	}
	return diffs
}
