// Package environ reads and edits environments in the form of [os.Environ].
// Names are case-insensitive on Windows, as they are to the system.
package environ

import (
	"runtime"
	"slices"
	"strings"
)

// Merge returns base with changes applied in order: "K=V" sets K and a bare
// "K" unsets it. The result is never nil and has each name once.
func Merge(base, changes []string) []string {
	all := slices.Concat(base, changes)
	merged := make([]string, 0, len(all))
	seen := make(map[string]bool, len(all))
	for _, entry := range slices.Backward(all) {
		key, _, set := split(entry)
		if set && !seen[key] {
			merged = append(merged, entry)
		}
		seen[key] = true
	}
	slices.Reverse(merged)
	return merged
}

// Get returns the value of key in env and whether it is set. The last entry
// for key counts, and a bare "K" means unset.
func Get(env []string, key string) (string, bool) {
	key = fold(key)
	for _, entry := range slices.Backward(env) {
		if k, value, set := split(entry); k == key {
			return value, set
		}
	}
	return "", false
}

// split returns an entry's folded name and its value. A leading "=" belongs to
// the name: Windows keeps each drive's directory in entries like `=C:=C:\src`.
func split(entry string) (key, value string, set bool) {
	if entry == "" {
		return "", "", false
	}
	rest, value, set := strings.Cut(entry[1:], "=")
	return fold(entry[:1+len(rest)]), value, set
}

func fold(key string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(key)
	}
	return key
}
