//go:build unix

package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestChangesAreNet(t *testing.T) {
	t.Parallel()
	p := newProject(t, `echo one > edited; echo same > back; echo bye > gone; touch run; chmod 644 *; printf '\0a' > binary; chmod 644 binary`)
	before, after := p.turn(`umask 22; echo two > edited; echo x > back; echo same > back; rm gone; chmod 755 run
		printf '\0b' > binary; mkdir -p empty new; echo hi > new/a; ln -s run link; touch brief; rm brief`)
	want := []Change{
		{Path: "binary", Kind: Changed, OldMode: 0o644, NewMode: 0o644},
		{Path: "edited", Kind: Changed, OldMode: 0o644, NewMode: 0o644, Diff: "--- edited\n+++ edited\n@@ -1 +1 @@\n-one\n+two\n"},
		{Path: "gone", Kind: Deleted, OldMode: 0o644, Diff: "--- gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n"},
		{Path: "link", Kind: Added, NewMode: fs.ModeSymlink, Diff: "--- /dev/null\n+++ link\n@@ -0,0 +1 @@\n+run\n\\ No newline at end of file\n"},
		{Path: "new/a", Kind: Added, NewMode: 0o644, Diff: "--- /dev/null\n+++ new/a\n@@ -0,0 +1 @@\n+hi\n"},
		{Path: "run", Kind: Changed, OldMode: 0o644, NewMode: 0o755},
	}
	if diff := cmp.Diff(want, must(p.Changes(t.Context(), before, after))); diff != "" {
		t.Errorf("the changes (-want +got):\n%s", diff)
	}
}

func TestChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	p := newProject(t, `echo one > a; touch -t 200001010000 a`)
	before := p.save()
	aged := p.readCache(t.Context())
	aged.Began = aged.Began.Add(time.Hour) // so that the stamp is trusted
	p.writeCache(aged)
	p.sh(`sleep 0.05; echo two > a; touch -t 200001010000 a`)
	p.wantChanges(before, p.save(), "changed a")
}

func TestUndoKeepsLaterWork(t *testing.T) {
	t.Parallel()
	p := newProject(t, `echo 1 > a; echo 1 > b; mkdir was-empty`)
	before, after := p.turn(`echo 2 > a; mkdir -p made/deep kept; touch made/deep/x kept/x was-empty/x`)
	p.sh(`echo 3 > b; touch kept/mine`)
	p.undo(before, after)
	p.sh(`test "$(cat a b | xargs)" = "1 3"; test "$(find . | LC_ALL=C sort | xargs)" = ". ./a ./b ./kept ./kept/mine ./was-empty"`)
}

func TestUndoRefusesToDestroyLaterWork(t *testing.T) {
	t.Parallel()
	for later, want := range map[string][]string{
		`echo 3 > edited`:                          {"edited"},
		`chmod 604 edited; echo 3 > added`:         {"added", "edited"},
		`rm edited`:                                {"edited"},
		`echo mine > d/deleted`:                    {"d/deleted"},
		`rmdir d`:                                  {"d/deleted"},
		`rmdir d; mkdir other; ln -s other d`:      {"d/deleted"},
		`mkdir swapped/in; touch swapped/in/later`: {"swapped"},
	} {
		p := newProject(t, `mkdir d; echo 1 | tee edited d/deleted swapped`)
		before, after := p.turn(`echo 2 | tee edited added; rm d/deleted swapped; mkdir swapped`)
		p.sh(later)
		tree := p.tree()
		err := p.Undo(t.Context(), before, after)
		if conflict, ok := errors.AsType[*ConflictError](err); !ok || !slices.Equal(conflict.Paths, want) || !strings.Contains(err.Error(), want[0]) {
			t.Errorf("after %s: got %v, want a conflict in %v", later, err, want)
		}
		p.wantTree(tree)
	}
}

func TestUndoNeverDeletesWhatWasNotSaved(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf '.env\ndeps/\n*.log\n' > .gitignore; mkdir deps logs; echo key | tee .env deps/x logs/a.log grows hidden
		head -c 2000 /dev/zero | tee shrinks > removed; mkfifo pipe`)
	before, after := p.turn(`printf 'hidden\nout.bin\n' > .gitignore; echo new | tee shrinks hidden logs/new.txt; rm removed
		mkdir made; touch made/out.bin; head -c 2000 /dev/zero | tee grows > made/big`)
	p.wantChanges(before, after,
		"changed .gitignore", "changed unsaved grows", "added logs/new.txt", "added unsaved made/big", "deleted unsaved removed", "changed unsaved shrinks")
	want := p.tree()
	delete(want, "logs/new.txt")
	want[".gitignore"] = strings.Replace(want[".gitignore"], "hidden\nout.bin\n", ".env\ndeps/\n*.log\n", 1)
	p.undo(before, after)
	p.wantTree(want)
}

func TestRepositoriesSayWhatIsIgnored(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; echo '*.gen' > .gitignore; echo private > .git/info/exclude; echo 1 > tracked.gen; git add -f tracked.gen
		for r in nested module; do git init -q $r; (cd $r; echo own > .gitignore; echo 1 > file; git add .; commit); done
		git add module 2>/dev/null; mkdir broken; echo junk > broken/.git`)
	tree := p.tree()
	before, after := p.turn(`echo 2 | tee tracked.gen other.gen private nested/file nested/own nested/a.gen module/file broken/file`)
	p.wantChanges(before, after, "added broken/file", "changed module/file", "added nested/a.gen", "changed nested/file", "changed tracked.gen")
	p.undo(before, after)
	p.sh(`rm other.gen private nested/own`)
	p.wantTree(tree)
}

func TestFolderInsideARepository(t *testing.T) {
	t.Parallel()
	outer := newProject(t, `git init -q; printf '*.log\nscratch/\n' > .gitignore; mkdir part scratch`)
	for dir, want := range map[string][]string{"part": {"added a.txt"}, "scratch": {"added a.log", "added a.txt"}} {
		p := project{t, must(Open(t.Context(), filepath.Join(outer.dir, dir), outer.opts))}
		before, after := p.turn(`touch a.log a.txt`)
		p.wantChanges(before, after, want...)
	}
}

func TestRepositoryIsUntouchedAndRunsNothing(t *testing.T) {
	p := newProject(t, `git init -q; printf 'a\r\n' > a; git add a; commit; echo '* filter=x diff=x text' > .gitattributes; mkdir empty
		printf '#!/bin/sh\ntouch "%s/.git/ran"\n' "$PWD" > .git/run; chmod +x .git/run
		for key in core.fsmonitor core.pager filter.x.clean filter.x.smudge diff.x.textconv; do git config $key "$PWD/.git/run"; done
		for hook in post-index-change reference-transaction post-checkout; do cp .git/run .git/hooks/$hook; done`)
	tree := p.tree()
	t.Setenv("GIT_DIR", p.dir+"/.git") // as in a hook
	t.Setenv("GIT_OBJECT_DIRECTORY", p.dir+"/.git/objects")
	before, after := p.turn(`echo b > a`)
	p.wantChanges(before, after, "changed a")
	p.undo(before, after)
	check(p.Prune(t.Context(), time.Now()))
	p.wantTree(tree)
}

func TestPruneDeletesContents(t *testing.T) {
	t.Parallel()
	p := newProject(t, `echo secret > a`)
	first, second := p.turn(`echo 2 > a`)
	p.sh(`echo 3 > a`)
	third := p.save()
	check(os.WriteFile(filepath.Join(p.gitDir(), first.ref()+".lock"), nil, 0o600))
	check(p.Prune(t.Context(), second.Time()))
	if got := must(p.List(t.Context())); !slices.Equal(got, []ID{second, third}) {
		t.Errorf("the checkpoints are %v", got)
	}
	if all := must(output(p.inStore(t.Context(), "cat-file", "--batch-all-objects", "--batch"))); strings.Contains(all, "secret") {
		t.Error("the store still holds the pruned file")
	}
	for _, id := range []ID{first, "", "--help", third + "^"} {
		if err := p.Undo(t.Context(), id, third); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q: got %v", id, err)
		}
	}
	p.undo(second, third)

	check(p.Prune(t.Context(), time.Now()))
	before, after := p.turn(`rm a`)
	p.undo(before, after)
	p.sh(`test $(cat a) = 2`)
}

func TestStoreInsideTheFolderIsSharedSafely(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var savers sync.WaitGroup
	open := func() project { return project{t, must(Open(t.Context(), dir, Options{StateDir: dir + "/state"}))} }
	for range 4 {
		savers.Go(func() { open().save() })
	}
	savers.Wait()
	p := open()
	check(os.WriteFile(p.cachePath(), []byte("damaged"), 0o600))
	_, after := p.turn(`touch a`)
	p.wantChanges(must(p.List(t.Context()))[0], after, "added a")
}

func TestErrorsNameTheirCause(t *testing.T) {
	p := newProject(t, `touch a b c`)
	want := func(err error, text string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	open := func(dir string) error {
		_, err := Open(t.Context(), dir, p.opts)
		return err
	}
	want(open(p.dir+"/a"), "not a folder")
	want(open(p.dir+"/missing"), "no such file")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := p.Save(ended)
	want(err, "context canceled")
	p.opts.MaxSize = 2 * minSize
	_, err = p.Save(t.Context())
	want(err, ".gitignore")

	check(os.WriteFile(p.home+"/store.json", []byte(`{"version":2,"dir":{}}`), 0o600))
	want(open(p.dir), "from a newer release")
	t.Setenv("PATH", t.TempDir())
	if want(open(p.dir), "need Git"); !errors.Is(open(p.dir), exec.ErrNotFound) {
		t.Error("a missing Git does not match exec.ErrNotFound")
	}
}

// testdata/v1 is an export of what version 1 stored. It never changes.
func TestVersion1StoreOpens(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(p.dir)))[:32]; filepath.Base(p.home) != want {
		t.Errorf("the store is at %s, want %s", p.home, want)
	}
	check(os.WriteFile(p.home+"/store.json", must(os.ReadFile("testdata/v1/store.json")), 0o600))
	load := exec.Command("git", "--git-dir", p.home+"/git", "fast-import", "--quiet")
	load.Stdin = bytes.NewReader(must(os.ReadFile("testdata/v1/checkpoints")))
	check(load.Run())

	p.Store = must(Open(t.Context(), p.dir, p.opts))
	ids := must(p.List(t.Context()))
	p.wantChanges(ids[0], ids[1], "deleted .gitignore", "deleted unsaved big", "deleted link", "deleted my notes/é=1.txt")
	p.undo(ids[0], ids[1])
	tree := p.tree()
	if tree["my notes"] != "dtrwxr-x--- " || tree["my notes/é=1.txt"] != "-rw------- hello\n" || !strings.HasSuffix(tree["link"], " my notes") || ids[0].Time().Year() != 2026 {
		t.Errorf("%s gives %q", ids[0], tree)
	}
}
