package adapter

import (
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/diff"
	"github.com/agentrunner/agentrunner/internal/project"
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
		diffs = append(diffs, oneDiff(c.Path, diff.Unified(oldPath, newPath, before, after))...)
	}
	return diffs
}

// Changed returns the diff of a file from one text to another, if they differ.
func Changed(path, before, after string) []agentrunner.Diff {
	return Diffs([]FileChange{{path, &before, &after}})
}

// Created returns the diff of a new file.
func Created(path, text string) []agentrunner.Diff {
	return Diffs([]FileChange{{Path: path, After: &text}})
}

// Patched returns the diff for an agent's own patch, if that has hunks.
func Patched(oldPath, newPath, patch string) []agentrunner.Diff {
	return oneDiff(newPath, diff.FromHunks(oldPath, newPath, patch))
}

func oneDiff(path, patch string) []agentrunner.Diff {
	if path == "" || patch == "" {
		return nil
	}
	return []agentrunner.Diff{{Path: path, Patch: patch}}
}

// FileText returns nil for a file that is missing, or not fit for a diff.
func FileText(path string) *string {
	if text, ok := project.ReadFile(path); ok {
		return new(string(text))
	}
	return nil
}

// patchHeader errs on the side of taking a line for a header.
var patchHeader = regexp.MustCompile(`(?m)^[\s\p{Z}]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$`)

// PatchPaths returns the files that the input of an apply_patch tool names.
func PatchPaths(patch string) (paths []string) {
	for _, header := range patchHeader.FindAllStringSubmatch(patch, -1) {
		paths = append(paths, strings.TrimSpace(header[1]))
	}
	return paths
}
