package copilot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/project"
)

// A draft is the file that Copilot's plan mode has the model write. The model's
// last message is only a summary of it.
type draft struct {
	path    string
	written atomic.Bool
}

// newDraft returns nil unless the running turn only plans.
func newDraft(c *acp.Conversation) *draft {
	if !c.Planning() {
		return nil
	}
	return &draft{path: filepath.Join(sessionFolder(c.Host, c.Session().ID), planFile)}
}

// admits reports whether a call changes the plan and nothing else, and notes that it does.
func (d *draft) admits(req agentrunner.PermissionRequest) bool {
	if d == nil || req.Kind != agentrunner.ToolEdit || len(req.Paths) != 1 || req.Paths[0] != d.path {
		return false
	}
	info, err := os.Lstat(d.path)
	if isPlainFile := err == nil && info.Mode().IsRegular(); !isPlainFile && !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	d.written.Store(true)
	return true
}

// text returns the plan, unless it is an earlier turn's.
func (d *draft) text() string {
	if d == nil || !d.written.Load() {
		return ""
	}
	text, _ := project.ReadFile(d.path) // the last message then stands for it
	return string(text)
}
