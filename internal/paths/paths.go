// Package paths works out where the paths in an agent's tool calls lead.
package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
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

// Within reports whether the absolute path surely leads to dir or into it.
// There are no links in dir.
func Within(dir, path string) bool {
	route := Follow(path)
	for _, end := range route.Ends {
		if _, inside := Below(dir, end); !inside {
			return false
		}
	}
	return len(route.Ends) > 0
}

// Below reports whether path is written as dir or as being inside it, and
// returns the elements after dir. Another case or Unicode form of dir counts
// where the file system takes it for the same folder, as on macOS.
func Below(dir, path string) (elements []string, ok bool) {
	outer, inner := Split(dir), Split(path)
	if len(inner) < len(outer) {
		return nil, false
	}
	start, rest := inner[:len(outer)], inner[len(outer):]
	if slices.Equal(outer, start) {
		return rest, true
	}
	isAlike := slices.EqualFunc(outer, start, func(a, b string) bool { return Fold(a) == Fold(b) })
	if isAlike && sameFile(dir, filepath.Join(start...)) {
		return rest, true
	}
	return nil, false
}

// Split returns the root of an absolute path, and then its elements.
func Split(path string) []string {
	volume := filepath.VolumeName(path)
	isSeparator := func(r rune) bool { return r == '/' || r == filepath.Separator }
	return append([]string{volume + separator}, strings.FieldsFunc(path[len(volume):], isSeparator)...)
}

// Fold returns a text that is equal for names that differ only in case or
// Unicode form.
func Fold(name string) string {
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(name)))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
