package agentrunner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/locate"
)

// Host is what a [Provider] sees of the program that runs it, for the life of
// one process, or of one conversation's stay on a shared one.
//
// For adapters.
type Host struct {
	// Options are checked and complete: Dir is absolute with links resolved,
	// Access and Logger are set, and each skill has a Name and the absolute
	// Path of its SKILL.md. After a restart they name the conversation, the model
	// and the level to come back to. They must not be changed.
	Options Options
	// Background takes what the agent says or asks outside any turn. It is
	// never interrupted and never steered.
	Background *Turn

	conversation *conversation
	process      *process // nil if an Archive needs none
	env          []string
	working      atomic.Bool // see SetWorking

	privateDir string
	// privateParent is the private folder of a shared process, which then holds privateDir.
	privateParent string
}

// newHost returns the host for a new process, which comes back to where the
// last one was.
func (c *conversation) newHost() *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := &Host{Options: c.opts, Background: c.background.Turn, conversation: c, env: c.env}
	h.Options.Model, h.Options.Effort, h.Options.Access = c.model, c.effort, c.permissions.level()
	if c.stored != storedNothing {
		h.Options.SessionID, h.Options.Fork = c.session.ID, false
	}
	return h
}

// Getenv returns a variable of the agent's environment, without [Launch.Env].
func (h *Host) Getenv(key string) string {
	value, _ := environ.Get(h.env, key)
	return value
}

// LookPath finds a command in the way that the agent's own is found, and adds
// what it needs to the agent's PATH. It is for use in [Provider.Launch].
func (h *Host) LookPath(name string) (string, error) {
	_, ownPath := environ.Get(h.Options.Env, "PATH")
	path, env, err := locate.Command(name, h.env, !ownPath)
	if err == nil {
		h.env = env
	}
	return path, err
}

// WriteFile writes a file that only the user can read, and returns its path.
// The file is removed when the process ends. It is for use in [Provider.Launch].
//
// With a [Seat], it may also be used in [Launch.Connect] and [Agent.Open], for files
// of that one conversation. They go in a new folder, which is removed as it leaves.
func (h *Host) WriteFile(name string, data []byte, executable bool) (string, error) {
	dir, err := h.makeFolder(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	path, mode := filepath.Join(dir, filepath.Base(name)), os.FileMode(0o600)
	if executable {
		mode = 0o700
	}
	if err := os.WriteFile(path, data, mode); err != nil {
		return "", Errorf(ErrProvider, "cannot write a private file: %w", err)
	}
	return path, nil
}

// makeFolder makes a folder in the private one, and returns its path.
func (h *Host) makeFolder(name string) (string, error) {
	if h.privateDir == "" {
		dir, err := os.MkdirTemp(h.privateParent, "agentrunner-")
		if err != nil {
			return "", Errorf(ErrProvider, "cannot make a private folder: %w", err)
		}
		h.privateDir = absolute(dir)
	}
	path := filepath.Join(h.privateDir, name)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", Errorf(ErrProvider, "cannot make a private folder: %w", err)
	}
	return path, nil
}

// release frees what the host held for its process.
func (h *Host) release() {
	if h.privateDir != "" {
		_ = os.RemoveAll(h.privateDir)
	}
}

// Instructions returns the system prompt followed by a reference to each
// skill, for an agent that has no other way to take skills.
func (h *Host) Instructions() string {
	var parts []string
	if h.Options.SystemPrompt != "" {
		parts = append(parts, h.Options.SystemPrompt)
	}
	if len(h.Options.Skills) > 0 {
		list := "These skills are available. Read a skill's file, and follow it, when the task calls for it:"
		for _, s := range h.Options.Skills {
			list += fmt.Sprintf("\n- %s: %s", s.Name, s.Path)
		}
		parts = append(parts, list)
	}
	return strings.Join(parts, "\n\n")
}

// Notify sends a notice that is about the process and not about one turn, such
// as an MCP server that failed. It goes to the running turn, or else the next.
func (h *Host) Notify(code NoticeCode, text string) { h.conversation.notify(code, text) }

// AllowReads makes files and folders of the agent's own readable at every access
// level, such as those that hold its plans or a command's long output. It may be
// called at any time.
func (h *Host) AllowReads(paths ...string) {
	h.conversation.permissions.allowReads(paths)
}

// Access returns the level that is in force now, where Options has the one at the
// launch. An agent whose own settings depend on it is an [AccessSetter].
func (h *Host) Access() Access { return h.conversation.permissions.level() }

// SetWorking says whether the agent has work under way that can outlast a turn,
// such as a command or a subagent in the background. See [StateBackground].
func (h *Host) SetWorking(working bool) {
	if h.working.Load() { // the end of such work often starts a turn, which a sleep would cut off
		h.conversation.activity.touch()
		h.conversation.turnExpected.touch()
	}
	h.working.Store(working)
}

// Restart has the process replaced before the runner's next work, for a change
// that the agent takes in only as it starts.
// Others that share the process move to the new one as they fall idle.
func (h *Host) Restart() {
	h.process.broken.Store(true)
	h.process.retire()
}
