package project

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentrunner/agentrunner/internal/paths"
)

const (
	// maxFolders ends a walk that a link has led into the whole disk.
	maxFolders = 20_000
	// maxAlternatives bounds a glob's lists in braces, each of which can double the work.
	maxAlternatives = 8
)

// IsFolder reports whether path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// ReadDir takes a folder that is missing for an empty one.
func ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if isMissing(err) {
		return nil, nil
	}
	return entries, err
}

// FilesBelow returns the files at any depth of root whose names have an ending,
// which is given in lower case. As agents do, it follows links to any place.
func FilesBelow(root, ending string) (files []string, err error) {
	seen := map[string]bool{}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		real := paths.Real(dir)
		if seen[real] {
			continue
		}
		seen[real] = true
		if len(seen) > maxFolders {
			return nil, fmt.Errorf("%s has over %d folders", root, maxFolders)
		}
		entries, err := ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch info, err := os.Stat(path); {
			case err != nil: // a link that leads nowhere
			case info.IsDir():
				queue = append(queue, path)
			case strings.HasSuffix(strings.ToLower(path), ending):
				files = append(files, path)
			}
		}
	}
	return files, nil
}

// MatchesGlob reports whether a name with slashes fits a project's glob. One with
// too many lists in braces fits nothing.
func MatchesGlob(glob, name string) bool {
	return isBounded(glob) && doublestar.MatchUnvalidated(glob, name)
}

// Glob returns the files below dir that a project's glob fits. "**" enters no link.
func Glob(dir, glob string) (files []string) {
	if !isBounded(glob) {
		return nil
	}
	matches, _ := doublestar.Glob(os.DirFS(dir), glob, doublestar.WithNoFollow(), doublestar.WithFilesOnly()) // a bad one fits nothing
	for _, match := range matches {
		files = append(files, filepath.Join(dir, match))
	}
	return files
}

func isBounded(glob string) bool { return strings.Count(glob, "{") <= maxAlternatives }
