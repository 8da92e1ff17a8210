package policy

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
)

var (
	// runnableFiles are patterns for the files that a shell, Git, an editor, a
	// package manager or an agent acts on without being told to. They are in lower
	// case. A HEAD makes its folder a bare repository, with a config of its own.
	runnableFiles = strings.Fields(`
		.git .gitconfig .gitmodules .lfsconfig head
		.pre-commit-config.y*ml prek.toml lefthook*.y*ml lefthook*.toml lefthook*.json* .lefthook* .huskyrc* .lintstagedrc*
		.profile .bashrc .bash_* .zshrc .zshenv .zprofile .zlogin .zlogout .cshrc .tcshrc .kshrc .login .logout
		.env .envrc mise.toml mise.*.toml .mise.toml .mise.*.toml .ripgreprc
		.npmrc .yarnrc .yarnrc.y*ml .pnp.* .pnpmfile.* bunfig.toml .bunfig.toml
		.bazelrc .bazelversion .bazeliskrc gradle-wrapper.properties maven-wrapper.properties
		.exrc .vimrc .nvim.lua .dir-locals.el .gdbinit .lldbinit pyrightconfig.json *.code-workspace
		.*.json .*.jsonc opencode.json opencode.jsonc kilo.json kilo.jsonc .kilocodemodes .kilocodeignore`)
	// runnableInGitHub is what agents load from .github. The rest of that folder
	// runs nothing on this machine.
	runnableInGitHub = strings.Fields("agents copilot extensions hooks lsp.json mcp.json")
	// toolFolders stay protected when Dir itself is in one. Other hidden folders do
	// not, since apps keep their workspaces in such.
	toolFolders = strings.Fields(`
		.git .githooks .husky .vscode .idea .devcontainer .cargo .yarn .mvn .ssh
		.claude .cline .clinerules .codex .copilot .cursor .gemini .kilo .kilocode .kimi-code .opencode .pi .qwen`)
	// runnableInHome are the home folder's places for programs that are not hidden.
	runnableInHome = strings.Fields("bin Library AppData Documents/Cline Documents/PowerShell Documents/WindowsPowerShell")
)

// Edit returns the reach of writing to an absolute path.
func (s *Scope) Edit(path string) Reach {
	if s.isForeignShare(path) {
		return Outside
	}
	route := paths.Follow(path)
	isOutside := func(end string) bool { return s.writeRoot(end) == "" }
	switch {
	case s.IsPrivate(path) || slices.ContainsFunc(route.Ends, s.inPrivateFolder):
		return Private
	case len(route.Ends) == 0 || slices.ContainsFunc(route.Ends, isOutside):
		return Outside
	case slices.ContainsFunc(route.Names, s.hasRunnableName):
		return Runs
	case slices.ContainsFunc(slices.Compact(route.Ends), s.mayRunByAnotherName):
		return Runs
	}
	return Inside
}

// writeRoot returns the innermost folder for edits that holds path, if any does.
func (s *Scope) writeRoot(path string) (root string) {
	for _, dir := range append([]string{s.Dir}, s.WriteDirs...) {
		if holds(dir, path) && len(dir) > len(root) {
			root = dir
		}
	}
	return root
}

func (s *Scope) hasRunnableName(path string) bool {
	root := s.writeRoot(path)
	if root == "" {
		return false
	}
	if below, ok := paths.Below(s.Home, path); ok && len(below) > 0 && holds(root, s.Home) {
		isInside := func(name string) bool { return holdsAlike(filepath.Join(s.Home, name), path) }
		if isHidden(below[0]) || slices.ContainsFunc(runnableInHome, isInside) {
			return true
		}
	}
	// The host vouches for the way to one of WriteDirs, but Dir may be wherever the user stood.
	if !slices.Contains(s.WriteDirs, root) && s.isInToolFolder(root) {
		return true
	}
	elements, _ := paths.Below(root, path)
	return isRunnable(elements)
}

// isInToolFolder reports whether dir is in one of toolFolders, with no repository
// starting in between, as a worktree there would.
func (s *Scope) isInToolFolder(dir string) bool {
	for ; !holds(dir, s.Home) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if slices.Contains(toolFolders, plainName(filepath.Base(dir))) {
			return true
		}
		if exists(filepath.Join(dir, ".git")) {
			break
		}
	}
	return false
}

// isRunnable judges the elements of a file's path. Every tool keeps its hooks,
// plugins and tasks in a hidden folder, so all of those count.
func isRunnable(elements []string) bool {
	for i, element := range elements {
		name := plainName(element)
		switch {
		case i == len(elements)-1:
			return slices.ContainsFunc(runnableFiles, func(pattern string) bool {
				matches, _ := path.Match(pattern, name) // the patterns are well formed
				return matches
			})
		case name == ".github":
			if slices.Contains(runnableInGitHub, plainName(elements[i+1])) {
				return true
			}
		case isHidden(name):
			return true
		}
	}
	return false
}

// plainName drops what some file systems ignore: case, Unicode form, the name of
// a stream, and dots and spaces at the end.
func plainName(element string) string {
	name, _, _ := strings.Cut(paths.Fold(element), ":")
	return strings.TrimRight(name, ". ")
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

// holdsAlike is like holds, for a dir that may be made in another case later.
func holdsAlike(dir, path string) bool { return holds(paths.Fold(dir), paths.Fold(path)) }

// mayRunByAnotherName reports whether a link or Git's config makes a file with
// an ordinary name one that runs.
func (s *Scope) mayRunByAnotherName(file string) bool {
	if hasOtherHardLinks(file) {
		return true
	}
	root := s.writeRoot(file)
	if slices.Contains(linkTargets(root, nil, 1), root) { // the project is its own hidden folder
		return true
	}
	var targets []string
	if s.Home != "" {
		targets = linkTargets(s.Home, nil, 2)
	}
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if holds(root, dir) && dir != s.Home {
			targets = append(targets, linkTargets(dir, nil, 3)...)
		}
	}
	targets = append(targets, s.gitRunnables(root, file)...)
	return slices.ContainsFunc(targets, func(target string) bool {
		// A tool's link to the project as a whole does not make each of its files a hook.
		return holdsAlike(target, file) && !holds(target, root)
	})
}

// linkTargets returns where the links with runnable names lead, looking depth
// levels down from the given elements below dir.
func linkTargets(dir string, elements []string, depth int) (targets []string) {
	folder := filepath.Join(dir, filepath.Join(elements...))
	entries, _ := os.ReadDir(folder) // what cannot be listed is not loaded either
	for _, entry := range entries {
		below := append(slices.Clone(elements), entry.Name())
		path := filepath.Join(folder, entry.Name())
		holdsRunnables := isRunnable(append(below, "file"))
		if isLink(entry) && (holdsRunnables || isRunnable(below)) {
			targets = append(targets, paths.Real(path))
		}
		mayHoldLinks := (holdsRunnables || isHidden(entry.Name())) && (entry.IsDir() || isLink(entry))
		if depth > 1 && mayHoldLinks {
			targets = append(targets, linkTargets(dir, below, depth-1)...)
		}
	}
	return targets
}

// gitRunnables returns the user's config files, and the hooks and config files of
// the repositories that root and file are in.
func (s *Scope) gitRunnables(root, file string) []string {
	runnables := s.usersGitConfigs()
	dirs := []string{root}
	for dir := filepath.Dir(file); holds(root, dir) && len(dir) > len(root); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		// A Git that cannot read the repository runs nothing from it.
		if repo, err := openRepository(dir, s.Env); err == nil && repo != nil {
			runnables = append(runnables, repo.runnableFiles(s.Home)...)
		} else if outside := (&repository{dir: dir, env: s.Env}); outside.readSettings() == nil {
			runnables = append(runnables, outside.configFiles(s.Home)...)
		}
	}
	return runnables
}

// usersGitConfigs returns where Git looks for the user's settings, other than
// ~/.gitconfig. Git itself would not name one that is empty or missing.
func (s *Scope) usersGitConfigs() []string {
	configHome, _ := environ.Get(s.Env, "XDG_CONFIG_HOME")
	files := []string{cmp.Or(configHome, "~/.config") + "/git/config"}
	if global, _ := environ.Get(s.Env, "GIT_CONFIG_GLOBAL"); global != "" {
		files = append(files, global)
	}
	for i, file := range files {
		files[i] = paths.Real(paths.Absolute(s.Dir, s.Home, file))
	}
	return files
}
