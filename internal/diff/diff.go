// Package diff writes unified diffs in one form for every agent.
package diff

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Null stands for the missing side of a file that is created or deleted.
const Null = "/dev/null"

// Unified returns the diff from one text to another, or "" if they are equal.
func Unified(oldPath, newPath, before, after string) string {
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
	return "--- " + label(oldPath) + "\n+++ " + label(newPath) + "\n" + strings.TrimSuffix(patch, "\n") + "\n"
}

// label keeps a path on its line of the header.
func label(path string) string {
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(path)
}
