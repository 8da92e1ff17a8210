package providers

import (
	"os"
	"path/filepath"

	"github.com/agentrunner/agentrunner"
)

const maxProjectFile = 16 << 20

// projectFolders returns the folders in which an agent looks for a project's
// settings: its own and the parents, up to the root of a repository. The home
// folder's settings are the user's.
func projectFolders(h *agentrunner.Host) (folders []string) {
	for dir := h.Options.Dir; !sameFolder(dir, h.Getenv("HOME")) && !sameFolder(dir, h.Getenv("USERPROFILE")); dir = filepath.Dir(dir) {
		if folders = append(folders, dir); pathExists(filepath.Join(dir, ".git")) || dir == filepath.Dir(dir) {
			break
		}
	}
	return folders
}

// readProjectFile reads only a plain file of a sane size.
func readProjectFile(path string) (text []byte, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxProjectFile {
		return nil, false
	}
	text, err := os.ReadFile(path)
	return text, err == nil
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
