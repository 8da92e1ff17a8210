package locate

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
)

// The usual folders, best first. One that starts with a variable counts only
// where that is set, and "*" stands for each installed version. Real installs
// come before a version manager's shims, which work only in some directories.
// Agents' own installers use a folder that is named after the command.
var (
	unixFolders = []string{
		"$HOME/.local/bin",
		"$HOME/bin",
		"$HOME/.{command}/local",
		"$HOME/.{command}/bin",
		"$NPM_CONFIG_PREFIX/bin",
		"$HOME/.npm-global/bin",
		"$HOME/.npm-packages/bin",
		"$PNPM_HOME/bin", // pnpm 11 and later
		"$PNPM_HOME",
		"$HOME/.local/share/pnpm/bin",
		"$HOME/.local/share/pnpm",
		"$HOME/Library/pnpm/bin",
		"$HOME/Library/pnpm",
		"$HOME/.yarn/bin",
		"$BUN_INSTALL/bin",
		"$HOME/.bun/bin",
		"$HOME/.cargo/bin",
		"$VOLTA_HOME/bin",
		"$HOME/.volta/bin",
		"$NVM_DIR/versions/node/*/bin",
		"$HOME/.nvm/versions/node/*/bin",
		"$HOME/.config/nvm/versions/node/*/bin",
		"$FNM_DIR/node-versions/*/installation/bin",
		"$HOME/.local/share/fnm/node-versions/*/installation/bin",
		"$HOME/Library/Application Support/fnm/node-versions/*/installation/bin",
		"$HOME/.fnm/node-versions/*/installation/bin",
		"$HOME/.asdf/installs/nodejs/*/bin",
		"$HOME/.local/share/mise/installs/node/*/bin",
		"$HOME/.nodenv/versions/*/bin",
		"$HOME/n/bin",
		"$ASDF_DATA_DIR/shims",
		"$HOME/.asdf/shims",
		"$MISE_DATA_DIR/shims",
		"$HOME/.local/share/mise/shims",
		"$HOME/.nix-profile/bin",
		"/opt/homebrew/bin",
		"/home/linuxbrew/.linuxbrew/bin",
		"/usr/local/bin",
		"/opt/local/bin",
		"/run/current-system/sw/bin",
		"/snap/bin",
		"/usr/bin",
		"/bin",
	}
	windowsFolders = []string{
		"$USERPROFILE/.local/bin",
		"$USERPROFILE/.{command}/bin",
		"$LOCALAPPDATA/{command}",
		"$LOCALAPPDATA/Programs/OpenAI/{command}/bin",
		"$NPM_CONFIG_PREFIX",
		"$APPDATA/npm",
		"$PNPM_HOME/bin",
		"$PNPM_HOME",
		"$LOCALAPPDATA/pnpm/bin",
		"$LOCALAPPDATA/pnpm",
		"$LOCALAPPDATA/Yarn/bin",
		"$USERPROFILE/.bun/bin",
		"$USERPROFILE/.cargo/bin",
		"$LOCALAPPDATA/Volta/bin",
		"$NVM_SYMLINK",
		"$APPDATA/fnm/node-versions/*/installation",
		"$LOCALAPPDATA/mise/shims",
		"$USERPROFILE/scoop/shims",
		"$LOCALAPPDATA/Microsoft/WinGet/Links",
		"$ProgramData/chocolatey/bin",
		"$ProgramFiles/nodejs",
	}
)

// folders returns where to look after PATH. They need not exist.
func folders(command string, env []string) []string {
	if list, ok := environ.Get(env, "AGENTRUNNER_SEARCH_PATH"); ok {
		return filepath.SplitList(list)
	}
	if runtime.GOOS == "windows" {
		return expand(windowsFolders, command, env)
	}
	return expand(unixFolders, command, env)
}

func expand(patterns []string, command string, env []string) []string {
	var dirs []string
	for _, pattern := range patterns {
		pattern = strings.ReplaceAll(pattern, "{command}", command)
		dir, below, versioned := strings.Cut(pattern, "/*/")
		if rest, ok := strings.CutPrefix(dir, "$"); ok {
			key, rest, _ := strings.Cut(rest, "/")
			root, _ := environ.Get(env, key)
			if root == "" {
				continue
			}
			dir = filepath.Join(root, rest)
		}
		if !versioned {
			dirs = append(dirs, dir)
			continue
		}
		for _, version := range newestFirst(dir) {
			dirs = append(dirs, filepath.Join(dir, version.Name(), below))
		}
	}
	return dirs
}

// newestFirst lists a folder of versions such as v22.3.0.
func newestFirst(dir string) []os.DirEntry {
	numbers := func(entry os.DirEntry) (parts []int) {
		for field := range strings.SplitSeq(strings.TrimPrefix(entry.Name(), "v"), ".") {
			n, _ := strconv.Atoi(field) // an alias such as "lts" sorts last
			parts = append(parts, n)
		}
		return parts
	}
	entries, _ := os.ReadDir(dir) // most version managers are not installed
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return slices.Compare(numbers(b), numbers(a)) })
	return entries
}
