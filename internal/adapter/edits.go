package adapter

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/diff"
)

// FileChange is a file before and after an edit; nil is no file.
type FileChange struct {
	Path   string  `json:"path"`
	Before *string `json:"before"`
	After  *string `json:"after"`
}

// Diffs returns a diff for each file that does change.
func Diffs(changes []FileChange) (diffs []agentrunner.Diff) {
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
