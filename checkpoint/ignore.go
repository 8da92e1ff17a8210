package checkpoint

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A region is a folder in which one repository says what is ignored. The saved
// folder is one, and so is each repository in it.
type region struct {
	store *Store
	dir   string
	// gitDir and workTree are those of the repository that is asked. Outside any,
	// it is the store's, so that only .gitignore files and the user's own list count.
	gitDir, workTree string

	// wanted has the files that are tracked or not ignored, and the repositories
	// within. holdsWanted has the folders above them. Both are relative to dir.
	wanted, holdsWanted map[string]bool
}

// openRegion lists a folder's files. For the top one, it looks for a repository further up.
func (s *Store) openRegion(ctx context.Context, dir string) (*region, error) {
	top := dir
	for dir == s.dir && !isRepository(top) && top != filepath.Dir(top) {
		top = filepath.Dir(top)
	}
	repository := &region{store: s, dir: dir, gitDir: filepath.Join(top, ".git"), workTree: top}
	if isRepository(top) && repository.governs(ctx) && repository.list(ctx) == nil {
		return repository, nil
	}
	r := &region{store: s, dir: dir, gitDir: s.gitDir(), workTree: dir}
	if err := r.list(ctx); err != nil {
		return nil, err
	}
	if isRepository(top) {
		tracked, _ := output(repository.git(ctx, "ls-files", "-z", "--cached")) // a broken one tracks nothing
		r.want(fields(tracked))
	}
	return r, nil
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// governs reports whether the folder is part of the repository. One that a
// repository further up ignores as a whole is a project of its own, which keeps
// only its tracked files from that.
func (r *region) governs(ctx context.Context) bool {
	if r.dir == r.workTree {
		return true
	}
	_, err := output(r.git(ctx, "check-ignore", "--quiet", "--no-index", "."))
	return foundNothing(err)
}

// git returns a command that reads the repository. Of the programs that its config
// can name, these commands would run only a file monitor, or the fetch of a partial
// clone. Names are compared as the disk spells them.
func (r *region) git(ctx context.Context, args ...string) *exec.Cmd {
	cmd := r.store.command(ctx, append([]string{
		"--git-dir", r.gitDir, "--work-tree", r.workTree, "--no-optional-locks",
		"-c", "core.fsmonitor=", "-c", "core.ignoreCase=false", "-c", "core.precomposeUnicode=false",
	}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = append(cmd.Env, "GIT_ALLOW_PROTOCOL=")
	return cmd
}

func (r *region) list(ctx context.Context) error {
	out, err := output(r.git(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	listed := fields(out)
	r.wanted, r.holdsWanted = make(map[string]bool, len(listed)), map[string]bool{}
	r.want(listed)
	return err
}

func (r *region) want(listed []string) {
	for _, path := range listed {
		path = strings.TrimSuffix(path, "/")
		r.wanted[path] = true
		for above := parent(path); above != "" && !r.holdsWanted[above]; above = parent(above) {
			r.holdsWanted[above] = true
		}
	}
}

// ignoredFolders says which of the folders that hold no wanted file are ignored,
// and not just empty.
func (r *region) ignoredFolders(ctx context.Context, folders []string) (map[string]bool, error) {
	cmd := r.git(ctx, "check-ignore", "-z", "--stdin", "--no-index")
	// Without the "./", a name that starts with a colon would be an instruction.
	cmd.Stdin = strings.NewReader("./" + strings.Join(folders, "\x00./") + "\x00")
	out, err := output(cmd)
	if err != nil && !foundNothing(err) {
		return nil, err
	}
	isIgnored := map[string]bool{}
	for _, path := range fields(out) {
		isIgnored[strings.TrimPrefix(path, "./")] = true
	}
	return isIgnored, nil
}

// parent returns the folder of a relative path, which is "" at the top.
func parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }

// child undoes parent.
func child(folder, name string) string {
	if folder == "" {
		return name
	}
	return folder + "/" + name
}
