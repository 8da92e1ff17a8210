//go:build unix

package checkpoint

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	names = []string{
		"a", "b", "A", "a b", "a=", "a=file-644", "%41", "+", "-r", ":x", "*", "é", "e\u0301", "\xff", "new\nline", `"q\`, ".GIT", "git~1", ".gitattributes",
	}
	contents  = []string{"", "text\n", "no end", "dos\r\nlines\n", "$Id$\n", "\x00\xff\xfe", "* text=auto eol=crlf ident\n"}
	fileModes = []fs.FileMode{0o644, 0o755, 0o600, 0o444, 0o666, 0o750 | fs.ModeSetuid}
	dirModes  = []fs.FileMode{0o755, 0o700, 0o555, 0o777 | fs.ModeSticky}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// mutate makes a random change. Without root some fail, in a read-only folder.
func (p project) mutate(r *rand.Rand) {
	tree := p.tree()
	all := slices.DeleteFunc(slices.Sorted(maps.Keys(tree)), func(path string) bool { return strings.Contains(path+"/", ".git/") })
	folders := slices.DeleteFunc(slices.Clone(all), func(path string) bool { return tree[path][0] != 'd' })
	old, path := filepath.Join(p.dir, pick(r, all)), filepath.Join(p.dir, pick(r, folders), pick(r, names))
	if r.IntN(3) == 0 && old != p.dir {
		path = old
	}
	isFile := must(os.Lstat(old)).Mode().IsRegular()
	switch n := r.IntN(12); {
	case n < 3:
		_ = os.RemoveAll(path)
		_ = os.WriteFile(path, []byte(pick(r, contents)), pick(r, fileModes))
	case n < 6:
		_ = os.RemoveAll(path)
		_ = os.Mkdir(path, 0o755)
	case n == 6:
		_ = os.RemoveAll(path)
		_ = os.Symlink(pick(r, []string{"a", "..", ".", "/nowhere"}), path)
	case n == 7:
		_ = os.RemoveAll(path)
	case old == p.dir:
	case n == 8:
		_ = os.Rename(old, path)
	case n == 9 && isFile:
		_ = os.WriteFile(old, []byte(pick(r, contents)), 0)
	case isFile:
		_ = os.Chmod(old, pick(r, fileModes))
	case must(os.Lstat(old)).IsDir():
		_ = os.Chmod(old, pick(r, dirModes))
	}
}

func TestRandomChangesAreUndoneByteForByte(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			p := newProject(t, pick(r, []string{"", "git init -q --template="}))
			var ids []ID
			var trees []map[string]string
			for range 4 {
				for range 20 {
					p.mutate(r)
				}
				ids, trees = append(ids, p.save()), append(trees, p.tree())
			}
			for i := len(ids) - 1; i > 0; i-- {
				p.undo(ids[i-1], ids[i])
				p.wantTree(trees[i-1])
			}
			p.undo(ids[3], ids[0])
			p.wantTree(trees[3])
		})
	}
}

func undoInChild(dir, stateDir string, before, after ID) {
	store := must(Open(context.Background(), dir, Options{StateDir: stateDir}))
	check(store.Undo(context.Background(), before, after))
}

func TestKilledUndoIsTakenBackOrFinished(t *testing.T) {
	t.Parallel()
	p := newProject(t, `mkdir -p d/swap; echo x > d/swap/f; for i in $(seq 100 400); do echo old$i > d/$i; done`)
	original := p.tree()
	before, after := p.turn(`rm -r d/swap; echo x > d/swap; for i in $(seq 100 400); do echo new > d/$i; done`)
	changed := p.tree()

	killHalfway := func() {
		for range 50 {
			child := exec.Command(os.Args[0], "undo", p.dir, p.opts.StateDir, string(before), string(after))
			check(child.Start())
			for began := time.Now(); string(must(os.ReadFile(p.dir+"/d/100"))) == "new\n" && time.Since(began) < time.Minute; {
				time.Sleep(100 * time.Microsecond)
			}
			_ = child.Process.Kill()
			_ = child.Wait()
			if tree := p.tree(); tree["d/400"] == changed["d/400"] && tree["d/swap"] == "" {
				return
			}
			p.undo(after, before)
		}
		t.Fatal("no undo was caught halfway")
	}
	killHalfway()
	p.undo(after, before)
	p.wantTree(changed)
	killHalfway()
	p.undo(before, after)
	p.wantTree(original)
}
