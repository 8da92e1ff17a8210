package geminicore

import (
	"cmp"
	"path/filepath"
	"runtime"

	"github.com/agentrunner/agentrunner"
)

// SystemNames are how a CLI spells its name where it looks for the administrator's files.
type SystemNames struct {
	Variable  string // at the start of a variable's name
	MacFolder string
	Folder    string // on any other system
}

// Paths returns those of the administrator's settings and defaults.
func (n SystemNames) Paths(h *agentrunner.Host) (settings, defaults string) {
	usual := "/etc/" + n.Folder + "/settings.json"
	switch runtime.GOOS {
	case "darwin":
		usual = "/Library/Application Support/" + n.MacFolder + "/settings.json"
	case "windows":
		usual = `C:\ProgramData\` + n.Folder + `\settings.json`
	}
	settings = cmp.Or(h.Getenv(n.Variable+"_SYSTEM_SETTINGS_PATH"), usual)
	return settings, cmp.Or(h.Getenv(n.Variable+"_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(settings), "system-defaults.json"))
}
