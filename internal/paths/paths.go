// Package paths works out where the paths in an agent's tool calls lead.
package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const separator = string(filepath.Separator)

// Absolute returns path as an agent that works in dir means it. A ".." stays,
// because after a symbolic link it does not undo the element before it.
func Absolute(dir, home, path string) string {
	path = filepath.FromSlash(path)
	switch {
	case path == "~" || strings.HasPrefix(path, "~"+separator):
		path = home + path[1:]
	case filepath.IsAbs(path), filepath.VolumeName(path) != "":
	case strings.HasPrefix(path, separator): // on Windows, the root of dir's drive
		path = filepath.VolumeName(dir) + path
	default:
		path = strings.TrimSuffix(dir, separator) + separator + path
	}
	if slices.Contains(strings.Split(path, separator), "..") {
		return path
	}
	return filepath.Clean(path)
}

// Short returns path relative to dir if it is written as being inside it.
func Short(dir, path string) string {
	return strings.TrimPrefix(path, dir+separator)
}

// Within reports whether writing to the absolute path surely stays inside dir,
// which has no links in it, and returns the elements that lead there from dir.
// Some agents drop ".." from the text and others leave it to the system, so
// both readings must stay inside.
func Within(dir, path string) (elements []string, ok bool) {
	for _, reading := range []string{path, filepath.Clean(path)} {
		real, ok := resolve(reading)
		if !ok {
			return nil, false
		}
		rel, err := filepath.Rel(dir, real)
		if err != nil || !filepath.IsLocal(rel) {
			return nil, false
		}
		elements = append(elements, strings.Split(rel, separator)...)
	}
	return elements, true
}

// resolve follows the links in a path whose last elements need not exist. It
// gives up on a link that leads nowhere.
func resolve(path string) (string, bool) {
	real, err := filepath.EvalSymlinks(path)
	if err == nil {
		return real, true
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return "", false
	}
	parent, name := filepath.Split(strings.TrimRight(path, separator))
	if parent == "" || name == "" || name == ".." {
		return "", false
	}
	if len(parent) > len(filepath.VolumeName(parent))+1 {
		parent = strings.TrimRight(parent, separator)
	}
	real, ok := resolve(parent)
	return filepath.Join(real, name), ok
}
