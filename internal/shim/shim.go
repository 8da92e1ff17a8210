// Package shim is the side channel to JavaScript of ours that runs inside an agent.
//
// The modules are laid out in the private folder as they are under internal, so
// that their relative imports hold in both places.
package shim

import (
	"cmp"
	"embed"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/environ"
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

// WriteModules copies modules into a private folder, and returns their paths by name.
func WriteModules(h *agentrunner.Host, folder string, modules embed.FS) (map[string]string, error) {
	paths := map[string]string{}
	return paths, fs.WalkDir(modules, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := modules.ReadFile(name)
		if err == nil {
			paths[name], err = h.WriteFile(folder+name, source, false)
		}
		return err
	})
}

// ReplacedEnv returns the host's values of the variables that env sets; nil is unset.
func ReplacedEnv(h *agentrunner.Host, env []string) map[string]*string {
	values := map[string]*string{}
	for _, name := range environ.Names(env) {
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
