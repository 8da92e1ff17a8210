// Package project reads the settings and instructions of a project, which may be
// hostile.
package project

import (
	"os"
	"path/filepath"

	"github.com/agentrunner/agentrunner"
)

const maxFile = 16 << 20

// Folders returns the folders in which an agent looks for a project's
// settings: its own and the parents, up to the root of a repository. The home
// folder's settings are the user's.
func Folders(h *agentrunner.Host) (folders []string) {
	for dir := h.Options.Dir; !SameFolder(dir, h.Getenv("HOME")) && !SameFolder(dir, h.Getenv("USERPROFILE")); dir = filepath.Dir(dir) {
		if folders = append(folders, dir); Exists(filepath.Join(dir, ".git")) || dir == filepath.Dir(dir) {
			break
		}
	}
	return folders
}

// ReadFile reads only a plain file of a sane size.
func ReadFile(path string) (text []byte, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, false
	}
	text, err := os.ReadFile(path)
	return text, err == nil
}

// Exists reports whether there is anything at path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// SameFolder reports whether two paths lead to one folder.
func SameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
