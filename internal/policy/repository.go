package policy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
)

// gitTimeout ends a Git that waits, as it does on a config file that is a pipe.
const gitTimeout = 20 * time.Second

// A Program is one that a repository makes Git's reading commands run.
type Program struct {
	// Key is the setting, such as "filter.x.clean". It is empty for a hook.
	Key string
	// File holds the setting, or is the hook.
	File string
}

func (p Program) String() string {
	if p.Key == "" {
		return "the hook " + p.File
	}
	return p.Key + " in " + p.File
}

// RepositoryPrograms returns the programs that reading commands, such as git
// status, may run in dir because the repository itself says so: in its config,
// the files that it includes, its hooks or its submodules. It runs none of them.
// The user's own settings and the filters of Git LFS do not count. env is the
// agent's environment. Outside a repository there are none; with no Git to ask,
// the error is [exec.ErrNotFound].
func RepositoryPrograms(dir string, env []string) ([]Program, error) {
	repo, err := openRepository(dir, env)
	if repo == nil {
		return nil, err
	}
	return repo.programs(map[string]bool{})
}

// A repository is what Git finds from one folder. Its paths have no links.
type repository struct {
	dir string // where Git runs
	env []string

	top               string // of the working tree; empty if dir is in none
	gitDir, commonDir string
	hooks             string
	hooksAreTheUsers  bool      // the user's own config names one folder for all repositories
	settings          []setting // the repository's own
	inherited         []setting // the user's and the system's
}

type setting struct{ key, value, file string }

// openRepository returns nil if dir is in no repository.
func openRepository(dir string, env []string) (*repository, error) {
	r := &repository{dir: paths.Real(dir), env: env}
	out, err := r.git("", "rev-parse", "--absolute-git-dir", "--git-common-dir", "--git-path", "hooks", "--is-inside-work-tree", "--show-cdup")
	if err != nil {
		if strings.Contains(err.Error(), "fatal: not a git repository") {
			return nil, nil
		}
		return nil, err
	}
	// From outside a working tree, the last line is its whole path or is missing.
	lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(lines) < 4 || len(lines) > 5 || lines[3] != "true" && lines[3] != "false" {
		return nil, fmt.Errorf("git rev-parse in %s: unexpected answer %q", dir, out)
	}
	r.gitDir, r.commonDir, r.hooks = locate(r.dir, lines[0]), locate(r.dir, lines[1]), locate(r.dir, lines[2])
	if len(lines) == 5 {
		r.top = locate(r.dir, lines[4])
	}
	return r, r.readSettings()
}

// locate resolves a path that Git has printed.
func locate(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + separator + path
	}
	return paths.Real(filepath.FromSlash(path))
}

func (r *repository) readSettings() error {
	out, err := r.git("", "config", "--list", "--includes", "--show-scope", "--show-origin", "--null")
	base := r.dir
	if holds(r.top, r.dir) {
		base = r.top // Git has moved there
	}
	for entry := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(entry) < 3 {
			break
		}
		key, value, _ := strings.Cut(entry[2], "\n")
		isOwn := entry[0] == "local" || entry[0] == "worktree"
		if key == "core.hookspath" { // the last one holds
			r.hooksAreTheUsers = !isOwn && isRooted(value)
		}
		s := setting{key, value, locate(base, strings.TrimPrefix(entry[1], "file:"))}
		if isOwn {
			r.settings = append(r.settings, s)
		} else {
			r.inherited = append(r.inherited, s)
		}
	}
	return err
}

// git runs a command that can neither start a file monitor nor fetch, so it is
// safe in anybody's repository.
func (r *repository) git(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	options := []string{"--no-pager", "--no-literal-pathspecs", "-c", "core.fsmonitor=", "-c", "safe.directory=*"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir, cmd.Stdin = r.dir, strings.NewReader(input)
	// GIT_CONFIG is unset, as it would hide the repository's config from git config alone.
	cmd.Env = environ.Merge(r.env, []string{"GIT_CONFIG", "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "LC_ALL=C"})
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w", args[0], r.dir, err)
	}
	return string(out), nil
}

var (
	programKey = regexp.MustCompile(`^(?:core\.(?:fsmonitor|pager)|pager\..*|diff\.external|diff\..*\.(?:command|textconv)|` +
		`filter\..*\.(?:clean|smudge|process)|gpg\.(?:.*\.)?program|hook\..*\.command|(?i:lfs\.(?:extension|customtransfer)\..*))$`)
	// A partial clone fetches what it lacks in the middle of any command.
	partialCloneKey = regexp.MustCompile(`^(?:extensions\.partialclone|remote\..*\.(?:promisor|partialclonefilter))$`)
	fetchProgramKey = regexp.MustCompile(`^(?:core\.(?:sshcommand|gitproxy|askpass|alternaterefscommand)|` +
		`credential\.(?:.*\.)?helper|remote\..*\.(?:uploadpack|vcs)|protocol\.(?:.*\.)?allow)$`)
	// harmlessSetting matches a key and a value that name no program of the repository's choosing.
	harmlessSetting = regexp.MustCompile(`^(?:(?:core\.fsmonitor|pager\.[\w-]+)=(?i:true|false|yes|no|on|off|0|1)|(?:core\.pager|pager\.[\w-]+)=cat|` +
		`filter\.lfs\.\w+=git[- ]lfs (?:clean|smudge|filter-process)(?: --skip)?(?: --)?(?: %f)?)$`)
)

// programs skips the repositories in seen, and adds to it.
func (r *repository) programs(seen map[string]bool) (found []Program, err error) {
	if seen[r.gitDir+"\x00"+r.top] {
		return nil, nil
	}
	seen[r.gitDir+"\x00"+r.top] = true

	fetches := slices.ContainsFunc(r.settings, func(s setting) bool { return partialCloneKey.MatchString(s.key) })
	for _, s := range r.settings {
		namesProgram := programKey.MatchString(s.key) || fetches && fetchProgramKey.MatchString(s.key)
		if namesProgram && s.value != "" && !harmlessSetting.MatchString(s.key+"="+s.value) {
			found = append(found, Program{Key: s.key, File: s.file})
		}
	}
	hooks := []string{"post-index-change"}
	if fetches {
		hooks = append(hooks, "reference-transaction", "pre-auto-gc")
	}
	for _, name := range hooks {
		hook := filepath.Join(r.hooks, name)
		if !r.hooksAreTheUsers && (exists(hook) || exists(hook+".exe")) {
			found = append(found, Program{File: hook})
		}
	}

	submodules, err := r.submodules()
	if err != nil {
		return nil, err
	}
	for _, submodule := range submodules {
		more, err := submodule.programs(seen)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// repositoryVariables point Git at one repository. It sets them for its hooks,
// and unsets them for a submodule.
var repositoryVariables = strings.Fields(`GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE
	GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES`)

// submodules goes by the index, as git status does, and not by .gitmodules.
func (r *repository) submodules() (all []*repository, err error) {
	if r.top == "" {
		return nil, nil
	}
	const submoduleMode = "160000 "
	index, err := r.git("", "ls-files", "--stage", "--full-name", "-z", ":/")
	for entry := range strings.SplitSeq(index, "\x00") {
		if !strings.HasPrefix(entry, submoduleMode) {
			continue
		}
		_, name, _ := strings.Cut(entry, "\t")
		if dir := filepath.Join(r.top, name); exists(filepath.Join(dir, ".git")) {
			submodule, err := openRepository(dir, environ.Merge(r.env, repositoryVariables))
			if err != nil {
				return nil, err
			}
			if submodule != nil {
				all = append(all, submodule)
			}
		}
	}
	return all, err
}

// runnableFiles returns the files and folders in which an edit can make Git run
// a program.
func (r *repository) runnableFiles(home string) []string {
	files := []string{r.gitDir, r.commonDir, r.hooks}
	for _, hook := range strings.Fields("pre-commit prepare-commit-msg commit-msg post-commit pre-merge-commit post-merge " +
		"pre-rebase post-rewrite post-checkout pre-push post-index-change reference-transaction") {
		files = append(files, paths.Real(filepath.Join(r.hooks, hook)))
	}
	return append(files, r.configFiles(home)...)
}

// configFiles returns the files that Git takes settings from.
func (r *repository) configFiles(home string) (files []string) {
	for _, s := range slices.Concat(r.settings, r.inherited) {
		files = append(files, s.file)
		if strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path") { // it may not exist yet
			files = append(files, paths.Real(paths.Absolute(filepath.Dir(s.file), home, s.value)))
		}
	}
	return files
}

// ownsHistory reports whether the history belongs to the working tree. A file
// named .git can point at any repository on the machine, but only that of a real
// worktree or submodule points back.
func (r *repository) ownsHistory() bool {
	if r.top == "" || !holds(r.commonDir, r.gitDir) {
		return false
	}
	// A repository that is not its tree's .git can be one that the project ships.
	if own := filepath.Join(r.top, ".git"); !exists(own) || isFolder(own) && paths.Real(own) != r.gitDir {
		return false
	}
	if holds(r.top, r.commonDir) {
		return true
	}
	if back := filepath.Join(r.gitDir, "gitdir"); r.gitDir != r.commonDir {
		text, err := os.ReadFile(back)
		return err == nil && filepath.Dir(locate(r.gitDir, strings.TrimSpace(string(text)))) == r.top
	}
	return slices.ContainsFunc(r.settings, func(s setting) bool { return s.key == "core.worktree" })
}

// namesContent reports whether any of the words is the name of a file's or a
// folder's content, as opposed to a commit's.
func (r *repository) namesContent(words []string) bool {
	var names []string
	for _, word := range words {
		names = append(names, strings.Split(strings.ReplaceAll(word, "...", ".."), "..")...)
	}
	if len(names) == 0 {
		return false
	}
	for i, name := range names {
		switch {
		case excludedPath.MatchString(name): // unless the index has a file of that name
		case strings.Contains(name, ":"):
			return true
		default:
			names[i] = revisionSuffix.ReplaceAllString(strings.TrimPrefix(name, "^"), "") + "^{}"
		}
	}
	types, err := r.git(strings.Join(names, "\n")+"\n", "cat-file", "--batch-check=%(objecttype)")
	lines := strings.Split(types, "\n")
	return err != nil || slices.Contains(lines, "blob") || slices.Contains(lines, "tree")
}

var (
	revisionSuffix = regexp.MustCompile(`\^(?:[!@]|-\d*)$`)
	excludedPath   = regexp.MustCompile(`^:(?:[!^]|\(exclude\))`)
)
