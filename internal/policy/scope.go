// Package policy works out how far a tool call reaches: which files a read, a
// search, an edit or a shell command touches, and whether they are the agent's
// to touch. It looks at the disk, but changes nothing and keeps no state. What
// it does not understand, it takes to reach too far.
package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/paths"
)

// privatePrefix starts the name of every runner's private folder.
const privatePrefix = "agentrunner-"

// A Scope is the places that an agent is given. Its paths are absolute and have
// no links in them.
type Scope struct {
	Dir, Home           string
	ReadDirs, WriteDirs []string
	// AgentFiles are readable, even in a private folder.
	AgentFiles []string
	// PrivateDir is this runner's private folder, if it has one. Those of other
	// runners are in TempDir.
	PrivateDir, TempDir string
	// Env is the agent's environment, from which Git takes the user's settings.
	Env []string
	// ReadsByShell lets commands print files.
	ReadsByShell bool
}

// Reach is how far a call goes. Each value is further than the one before.
type Reach int

const (
	// Inside is within the scope.
	Inside Reach = iota
	// Outside is beyond the scope's folders, or not known to be within them.
	Outside
	// Runs is a call that can run a program, at once or later.
	Runs
	// Private is where a runner keeps the host's secrets.
	Private
)

// Read returns the reach of reading the files that an absolute path names. It
// may be a folder, or have wildcards.
func (s *Scope) Read(path string) Reach {
	reach := s.tree(path)
	for _, pattern := range s.patterns(path) {
		reach = max(reach, s.matches(pattern, s.tree))
	}
	return reach
}

// Search is like Read, for a tool that does not follow the links that it finds.
func (s *Scope) Search(path string) Reach {
	reach := s.tree(path)
	for _, pattern := range s.patterns(path) {
		for _, folders := range pattern.searchedFolders() {
			reach = max(reach, s.matches(folders, s.tree))
		}
	}
	return reach
}

// IsPrivate reports whether an absolute path leads into a private place.
func (s *Scope) IsPrivate(path string) bool {
	return s.file(path) == Private
}

// file returns the reach of reading one file, or the names in one folder.
func (s *Scope) file(path string) Reach {
	if s.isForeignShare(path) {
		return Outside
	}
	route := paths.Follow(path)
	if slices.ContainsFunc(slices.Concat(route.Links, route.Ends), processFolder.MatchString) {
		return Private
	}
	reach := Inside
	if len(route.Ends) == 0 {
		reach = Outside
	}
	for _, end := range route.Ends {
		switch {
		case s.inPrivateFolder(end):
			// To name a folder that holds a private one does not open the latter.
			opens := func(allowed string) bool { return s.inPrivateFolder(allowed) && holds(allowed, end) }
			if !slices.ContainsFunc(s.AgentFiles, opens) {
				return Private
			}
		case !anyHolds(s.readable(), end):
			reach = Outside
		}
	}
	return reach
}

// tree returns the reach of reading a file, or all that is in a folder.
func (s *Scope) tree(path string) Reach {
	reach := s.file(path)
	if s.isForeignShare(path) {
		return reach
	}
	for _, end := range paths.Follow(path).Ends {
		if s.holdsPrivateFolder(end) {
			return Private
		}
	}
	return reach
}

// processFolder matches where Linux shows a process's environment, memory and
// open files. Its links lead elsewhere for the agent than they do for us.
var processFolder = regexp.MustCompile(`^/proc/(?:\d+|self|thread-self)(?:/|$)`)

func (s *Scope) inPrivateFolder(path string) bool {
	if holds(s.PrivateDir, path) {
		return true
	}
	below, inTemp := paths.Below(s.TempDir, path)
	if !inTemp || len(below) == 0 || !strings.HasPrefix(paths.Fold(below[0]), privatePrefix) {
		return false
	}
	// A folder that the host works in only has a name like ours.
	folder := filepath.Join(s.TempDir, below[0])
	return !slices.ContainsFunc(s.hostFolders(), func(dir string) bool { return holds(folder, dir) })
}

func (s *Scope) holdsPrivateFolder(dir string) bool {
	if holds(dir, "/proc") {
		return true
	}
	if s.PrivateDir != "" && holds(dir, filepath.Dir(s.PrivateDir)) {
		return true
	}
	if !holds(dir, s.TempDir) {
		return false
	}
	entries, _ := os.ReadDir(s.TempDir) // a search cannot list it either
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return s.inPrivateFolder(filepath.Join(s.TempDir, e.Name()))
	})
}

// isForeignShare reports whether path is on a Windows share that the host did
// not name. A mere look at one sends the user's credentials there.
func (s *Scope) isForeignShare(path string) bool {
	volume := filepath.VolumeName(path)
	isSame := func(dir string) bool { return strings.EqualFold(filepath.VolumeName(dir), volume) }
	return len(volume) > len("C:") && !slices.ContainsFunc(s.readable(), isSame)
}

func (s *Scope) hostFolders() []string {
	return slices.Concat([]string{s.Dir}, s.ReadDirs, s.WriteDirs)
}

func (s *Scope) readable() []string {
	return append(s.hostFolders(), s.AgentFiles...)
}

// holds reports whether path is dir or is in it.
func holds(dir, path string) bool {
	_, inside := paths.Below(dir, path)
	return dir != "" && inside
}

func anyHolds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return holds(dir, path) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
