// Package environ reads and edits environments in the form of [os.Environ].
// Names are case-insensitive on Windows, as they are to the system.
package environ

import (
	"cmp"
	"os"
	"os/user"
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

// nestingMarker is left by a Claude Code that runs the host, and makes some
// agents that are built on it refuse to start.
const nestingMarker = "CLAUDECODE"

// ForAgent returns the host's environment as an agent gets it, with changes applied.
func ForAgent(changes []string) []string {
	return SpareLoopback(Merge(os.Environ(), append([]string{nestingMarker}, changes...)))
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

// Home returns the home folder of a program that has these variables: USERPROFILE
// on Windows and HOME elsewhere, or else the account's own. It is "" if there is none.
func Home(getenv func(key string) string) string {
	home := getenv("HOME")
	if runtime.GOOS == "windows" {
		home = getenv("USERPROFILE")
	}
	if home == "" {
		if account, err := user.Current(); err == nil {
			return account.HomeDir
		}
	}
	return home
}

// SpareLoopback returns env with this machine added to NO_PROXY, if env names a
// proxy. Unlike Go's, the agents' HTTP clients would send it their calls to local
// servers, tokens included.
func SpareLoopback(env []string) []string {
	either := func(first, second string) string {
		a, _ := Get(env, first)
		b, _ := Get(env, second)
		return cmp.Or(a, b)
	}
	if either("HTTP_PROXY", "http_proxy")+either("HTTPS_PROXY", "https_proxy")+either("ALL_PROXY", "all_proxy") == "" {
		return env
	}
	var changes []string
	for _, names := range [][2]string{{"NO_PROXY", "no_proxy"}, {"no_proxy", "NO_PROXY"}} { // clients differ in which they read
		hosts := either(names[0], names[1])
		if hosts != "*" { // which works only on its own
			hosts = strings.TrimPrefix(hosts+",127.0.0.1,localhost", ",")
		}
		changes = append(changes, names[0]+"="+hosts)
	}
	return Merge(env, changes)
}

// Names returns the variables that changes set or unset, as they are written.
func Names(changes []string) (names []string) {
	for _, entry := range changes {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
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
