package opencode

import (
	"cmp"
	"embed"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// An Edition is OpenCode or a fork of it, as far as they differ.
type Edition struct {
	// ID also names the command, its XDG folders and, in upper case, its variables.
	ID, Name, Install, OldestTested string
	// Configs are the names of its config files, less .json or .jsonc. Folders are
	// the hidden folders of a project or a home, and FolderConfigs the files in
	// those. Each list is in the order of merging.
	Configs, Folders, FolderConfigs []string
	// MainAgent talks to the user by default, and "build" stands for it in a config.
	// OtherAgents are the rest of its own that call tools.
	MainAgent   string
	OtherAgents []string
	// Restraints has the "permission" setting that each read-only agent starts from.
	Restraints map[string]string
	// Routine are the permissions whose default questions give way to the access level.
	Routine []string
	// LoadsSkippedPlugins means that it runs a project's plugins and clones its
	// references even when it is told to skip the project.
	LoadsSkippedPlugins bool
	// RetriesBrokenAnswers means that it calls the model again after an answer has broken off.
	RetriesBrokenAnswers bool
	// HangsOnEarlyCancel means that a cancel can hang it while it sets a turn up.
	HangsOnEarlyCancel bool
	// Shares means that the conversations of a pool can share its process.
	Shares bool

	// The rest is for what a fork has added, and is optional.

	Env []string
	// Plugin has a plugin.mjs that is loaded beside the common one.
	Plugin *embed.FS
	// InternalTools change only its own state.
	InternalTools []string
	// Unusable are its commands that go on working after their turn has ended.
	Unusable []string
	// Guarded is a "permission" setting with the questions that no rule can turn off.
	Guarded string
	// HasSandbox means that a project can turn on a sandbox.
	HasSandbox bool
	Extras     Extras
}

// Extras are the settings that a fork takes from places that OpenCode does not
// know, even when it is told to skip the project.
type Extras interface {
	UserSources(h *agentrunner.Host) ([]Source, error)
	ProjectSources(h *agentrunner.Host) ([]Source, error)
	// LiftedDefaults is a "permission" setting with the default questions that a
	// project's sources could turn off.
	LiftedDefaults() string
	// OtherFolders returns the folders outside the project whose hidden folders count.
	OtherFolders(h *agentrunner.Host) []string
	// CheckWorktree refuses an untrusted project that can use the agent's idea of
	// its root to reach other files.
	CheckWorktree(root, worktree string) error
}

// A Source is a file of some other format, written as a config.
type Source struct {
	File   string
	Config json.RawMessage
}

func upstream() *Edition {
	return &Edition{
		ID: "opencode", Name: "OpenCode", Install: "npm install -g opencode-ai", OldestTested: "1.19.5",
		Configs: []string{"opencode"}, Folders: []string{".opencode"}, FolderConfigs: []string{"opencode.json", "opencode.jsonc"},
		MainAgent: "build", OtherAgents: []string{"plan", "general", "explore"},
		Restraints:          map[string]string{"plan": `{"edit": {"*": "deny", "*opencode/plans/*.md": "allow"}}`},
		Routine:             []string{externalDirectory, doomLoop},
		LoadsSkippedPlugins: true, RetriesBrokenAnswers: true, Shares: true,
	}
}

// variable returns the full name of one of the edition's variables.
func (e *Edition) variable(name string) string { return strings.ToUpper(e.ID) + "_" + name }

// agent returns the name that an agent of a config goes by.
func (e *Edition) agent(name string) string {
	if name == "build" {
		return e.MainAgent
	}
	return name
}

// configFolder is where the user's own config is.
func (e *Edition) configFolder(h *agentrunner.Host, home string) string {
	return filepath.Join(cmp.Or(h.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), e.ID)
}

// globalConfigs returns the config files in the user's own folder, in the order of merging.
func (e *Edition) globalConfigs(folder string) []string {
	files := []string{filepath.Join(folder, "config.json")}
	for _, name := range e.Configs {
		files = append(files, configFiles(folder, name)...)
	}
	return files
}

// configFiles returns the two files in dir that a name of Configs stands for.
func configFiles(dir, name string) []string {
	return []string{filepath.Join(dir, name+".json"), filepath.Join(dir, name+".jsonc")}
}
