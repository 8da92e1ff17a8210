// Package diff writes unified diffs in one form for every agent.
package diff

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Null stands for the missing side of a file that is created or deleted.
const Null = "/dev/null"

// Unified returns the diff from one text to another, or "" if nothing changed.
// An empty file that is created or deleted gets only the header.
func Unified(oldPath, newPath, before, after string) string {
	if before == after && oldPath != newPath {
		return header(oldPath, newPath)
	}
	return udiff.Unified(label(oldPath), label(newPath), before, after)
}

// FromHunks returns a diff from an agent's own patch, whose header, if it has
// one, is replaced. It returns "" if the patch has no hunks.
func FromHunks(oldPath, newPath, patch string) string {
	if !strings.HasPrefix(patch, "@@") {
		_, hunks, ok := strings.Cut(patch, "\n@@")
		if !ok {
			return ""
		}
		patch = "@@" + hunks
	}
	return header(oldPath, newPath) + strings.TrimSuffix(patch, "\n") + "\n"
}

func header(oldPath, newPath string) string {
	return "--- " + label(oldPath) + "\n+++ " + label(newPath) + "\n"
}

// label keeps a path on its line of the header.
func label(path string) string {
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(path)
}
