// Package locate finds an agent's command, also for a host that was started
// from a dock or by a service manager and so lacks the user's PATH.
package locate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
)

// Command finds name with env's PATH, and returns its absolute path and the
// environment to launch it with. A name that has a directory is taken as a
// path, relative to the host's working directory. Relative PATH entries are
// never searched. The error wraps [exec.ErrNotFound] when there is no such
// command.
//
// With search, Command goes on to the usual install and version-manager
// folders, or to those that AGENTRUNNER_SEARCH_PATH lists if env sets it, and
// adds them to PATH so that a launcher finds its interpreter and its sibling
// commands.
func Command(name string, env []string, search bool) (path string, launchEnv []string, err error) {
	list, _ := environ.Get(env, "PATH")
	onPath := absolute(filepath.SplitList(list))
	var extra []string
	if search {
		for _, dir := range absolute(folders(strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)), env)) {
			if !slices.Contains(onPath, dir) && !slices.Contains(extra, dir) && isDir(dir) {
				extra = append(extra, dir)
			}
		}
	}
	if path, err = find(name, slices.Concat(onPath, extra), env); err != nil {
		return "", nil, err
	}
	if !search {
		return path, env, nil
	}

	var dirs []string
	if list != "" {
		dirs = append(dirs, list)
	}
	if own := filepath.Dir(path); !slices.Contains(onPath, own) {
		extra = slices.DeleteFunc(extra, func(dir string) bool { return dir == own })
		if _, err := executable(filepath.Join(own, "node"), env); err == nil {
			// The launcher was installed for the Node beside it, not for an
			// older one that the system may have.
			dirs = slices.Insert(dirs, 0, own)
		} else {
			dirs = append(dirs, own)
		}
	}
	list = strings.Join(append(dirs, extra...), string(os.PathListSeparator))
	return path, environ.Merge(env, []string{"PATH=" + list}), nil
}

func find(name string, dirs, env []string) (string, error) {
	if name != "" && filepath.Base(name) != name {
		path, err := filepath.Abs(name)
		if err == nil {
			path, err = executable(path, env)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		return path, nil
	}
	for _, dir := range dirs {
		if path, err := executable(filepath.Join(dir, name), env); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}

// errNoFile is [exec.ErrNotFound] without that error's talk of PATH.
type errNoFile struct{}

func (errNoFile) Error() string { return "no such program" }
func (errNoFile) Unwrap() error { return exec.ErrNotFound }

// executable returns the program that the absolute path names, which on
// Windows may add an extension.
func executable(path string, env []string) (string, error) {
	for _, candidate := range candidates(path, env) {
		if info, err := os.Stat(candidate); err != nil || info.IsDir() {
			continue
		}
		if runtime.GOOS != "windows" {
			if _, err := exec.LookPath(candidate); err != nil {
				return "", fmt.Errorf("not executable: %w", os.ErrPermission)
			}
		}
		return candidate, nil
	}
	return "", errNoFile{}
}

// candidates leaves out, on Windows, what CreateProcess and cmd.exe cannot
// start, such as the shell script and the .ps1 that npm puts beside a .cmd.
func candidates(path string, env []string) []string {
	startable := []string{".com", ".exe", ".bat", ".cmd"}
	if runtime.GOOS != "windows" || slices.Contains(startable, strings.ToLower(filepath.Ext(path))) {
		return []string{path}
	}
	order := startable
	if list, _ := environ.Get(env, "PATHEXT"); list != "" {
		order = filepath.SplitList(strings.ToLower(list))
	}
	var paths []string
	for _, ext := range order {
		if slices.Contains(startable, ext) {
			paths = append(paths, path+ext)
		}
	}
	return paths
}

func absolute(dirs []string) []string {
	var kept []string
	for _, dir := range dirs {
		if filepath.IsAbs(dir) {
			kept = append(kept, filepath.Clean(dir))
		}
	}
	return kept
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
