//go:build unix

package checkpoint

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func (p project) open(dir string) project {
	return project{p.TB, must(Open(p.Context(), filepath.Join(p.dir, dir), p.opts))}
}

// workTree is tree without what is in a .git folder.
func (p project) workTree() map[string]string {
	tree := p.tree()
	maps.DeleteFunc(tree, func(path, _ string) bool { return strings.Contains("/"+path+"/", "/.git/") })
	return tree
}

func TestTurnsInOrdinaryFoldersAreUndone(t *testing.T) {
	t.Parallel()
	const repository = `git init -q; mkdir src docs; echo '*.log' > .gitignore; echo 1 | tee src/a docs/b; git add .; commit; `
	for name, c := range map[string]struct{ setUp, dir, turn, want string }{
		"worktree": {`git worktree add -q tree`, "tree", `echo 2 > src/a`, "changed src/a"},
		"sparse":   {`git sparse-checkout set --sparse-index src`, "", `git sparse-checkout add docs; rm src/a`, "added docs/b,deleted src/a"},
		"stash":    {`echo mine | tee src/a new`, "", `git -c user.name=x -c user.email=x@example.com stash -qu`, "deleted new,changed src/a"},
		"clean":    {`mkdir -p notes/empty; echo mine > notes/n`, "", `git clean -fdq`, "deleted notes/n"},
		"init":     {`touch src/a.log`, "", `git init -q src; echo 2 > src/a`, "changed src/a"},
		"move":     {``, "", `mv src lib; ln -s lib src`, "added lib/a,added src,deleted src/a"},
		"sealed":   {`chmod 555 src`, "", `chmod 755 src; mv src/a docs; chmod 500 src docs`, "added docs/a,deleted src/a"},
		"brackets": {`mkdir '[id]' ':(x' '!a'`, "", `touch '[id]/p' ':(x/p'`, "added :(x/p,added [id]/p"},
		// These rules match all that is in the folder, but not the folder.
		"all but one":  {`echo '*' > src/.gitignore`, "src", `echo 2 > a`, "changed a"},
		"all, from up": {`printf 'src/*\n!src/a\n' > .gitignore; touch src/cache`, "src", `echo 2 > a; touch cache.new; rm cache.new`, "changed a"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, repository+c.setUp).open(c.dir)
			want := p.workTree()
			before, after := p.turn(c.turn)
			p.wantChanges(before, after, strings.Split(c.want, ",")...)
			p.undo(before, after)
			if got := p.workTree(); !maps.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestUsersOwnIgnoreFileCounts(t *testing.T) {
	config := newProject(t, `mkdir git; echo '*.swp' > git/ignore`)
	t.Setenv("XDG_CONFIG_HOME", config.dir)
	for _, setUp := range []string{"", "git init -q"} {
		p := newProject(t, setUp)
		before, after := p.turn(`touch a a.swp`)
		p.wantChanges(before, after, "added a")
	}
}

func TestUndoKeepsTheOnlyCopyOfWhatWasMoved(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf '/app/key\n/app/data/\n.env\nbuild\n' > .gitignore; mkdir -p app/data
		echo mine | tee app/key app/data/db app/main .env build; head -c 2000 /dev/zero > big`)
	before, after := p.turn(`mv app web; mv .env .env.bak; gzip big; rm build; touch build.sh`)
	p.wantChanges(before, after, "added unsaved .env.bak", "deleted app/main", "deleted unsaved big", "added unsaved big.gz",
		"added build.sh", "added unsaved web/data/db", "added unsaved web/key", "added web/main")
	tree := p.tree()
	p.undo(before, after)
	p.sh(`test "$(find . -type f | LC_ALL=C sort | xargs)" = "./.env.bak ./.gitignore ./app/main ./big.gz ./web/data/db ./web/key"`)
	p.undo(after, before)
	p.wantTree(tree)
}

func TestWhatChangesKindDuringASaveIsLeftOut(t *testing.T) {
	t.Parallel()
	p := newProject(t, `mkdir folder; touch now-folder now-pipe now-link folder/file; ln -s x link`)
	last, found, err := p.scan(t.Context())
	check(err)
	p.sh(`rm -r *; mkdir now-folder; mkfifo now-pipe; ln -s now-link now-link; touch folder link`)
	next := cache{ID: newID(last.Began), Found: found}
	check(p.commit(t.Context(), last, &next))
	p.wantChanges(next.ID, p.save(), "added folder")
}

func TestDamagedStoreUndoesNothingAndHeals(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"old", "new"} {
		p := newProject(t, `echo old > a`)
		before, after := p.turn(`rm a; echo new > b`)
		aged := p.readCache(t.Context())
		aged.Began = aged.Began.AddDate(0, 0, 1) // so that the stamps are trusted
		p.writeCache(aged)
		id := must(blobID(strings.NewReader(lost+"\n"), 4))
		check(os.Remove(filepath.Join(p.gitDir(), "objects", id[:2], id[2:])))
		tree := p.tree()
		if err := p.Undo(t.Context(), before, after); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("without the %s contents: got %v", lost, err)
		}
		p.wantTree(tree)
		p.undo(p.turn(`rm b`))
		p.wantTree(tree)
	}
}

func TestStoreCanBeDeletedWhileItIsOpen(t *testing.T) {
	t.Parallel()
	p := newProject(t, `touch a`)
	for _, path := range []string{p.opts.StateDir, p.gitDir()} {
		p.save()
		check(os.RemoveAll(path))
		if ids := must(p.List(t.Context())); len(ids) > 0 {
			t.Errorf("the checkpoints are %v", ids)
		}
		p.undo(p.turn(`rm a`))
		p.sh(`test -e a`)
	}
}

func TestSaveSucceedsWhileFilesComeAndGo(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; echo 1 > still`)
	stop := make(chan struct{})
	var churn sync.WaitGroup
	defer churn.Wait()
	defer close(stop)
	churn.Go(func() {
		for path := filepath.Join(p.dir, "busy"); ; {
			for _, change := range []func() error{
				func() error { return os.MkdirAll(path+"/deep/er", 0o700) },
				func() error { return os.WriteFile(path, []byte("x"), 0o600) },
				func() error { return os.Symlink("still", path) },
			} {
				check(os.RemoveAll(path))
				check(change())
				select {
				case <-stop:
					return
				case <-time.After(4 * time.Millisecond):
				}
			}
		}
	})
	for range 10 {
		p.save()
	}
}
