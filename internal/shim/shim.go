// Package shim is the side channel to JavaScript of ours that runs inside an agent.
//
// The modules are laid out in the private folder as they are under internal, so
// that their relative imports hold in both places.
package shim

import (
	"cmp"
	_ "embed"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// Prefix starts the methods of the side channel to code of ours that runs
// inside an agent.
const Prefix = "_agentrunner/"

//go:embed channel.mjs
var channelModule []byte

// WriteChannel writes the agent's end of the channel, and the settings that it reads.
func WriteChannel(h *agentrunner.Host, settings any) error {
	_, settingsErr := adapter.WriteJSON(h, "shim/settings.json", settings)
	_, moduleErr := h.WriteFile("shim/channel.mjs", channelModule, false)
	return cmp.Or(settingsErr, moduleErr)
}

// ReplacedEnv returns the host's values of the variables that env sets; nil is unset.
func ReplacedEnv(h *agentrunner.Host, env []string) map[string]*string {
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

// FileURL returns the URL by which Node imports a file.
func FileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}
