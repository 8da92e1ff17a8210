//go:build unix

package checkpoint

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 6 && os.Args[1] == "undo" {
		undoInChild(os.Args[2], os.Args[3], ID(os.Args[4]), ID(os.Args[5]))
		return
	}
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("XDG_CONFIG_HOME", os.DevNull)
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A project is a folder with its store.
type project struct {
	testing.TB
	*Store
}

func newProject(t testing.TB, script string) project {
	dir := t.TempDir()
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	p := project{t, must(Open(t.Context(), dir, Options{StateDir: t.TempDir(), MaxFileSize: 1000}))}
	p.sh(script)
	return p
}

func (p project) sh(script string) {
	p.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git -c user.name=x -c user.email=x@example.com commit -qm x; }`+"\n"+script)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (p project) save() ID { return must(p.Save(p.Context())) }

// turn runs a script between two checkpoints.
func (p project) turn(script string) (before, after ID) {
	p.Helper()
	before = p.save()
	p.sh(script)
	return before, p.save()
}

func (p project) undo(before, after ID) {
	p.Helper()
	if err := p.Undo(p.Context(), before, after); err != nil {
		p.Fatal(err)
	}
}

// tree returns the mode and the contents of all that is in the folder.
func (p project) tree() map[string]string {
	tree := map[string]string{}
	check(filepath.WalkDir(p.dir, func(path string, item fs.DirEntry, err error) error {
		check(err)
		var contents string
		if item.Type().IsRegular() {
			contents = string(must(os.ReadFile(path)))
		} else if item.Type() == fs.ModeSymlink {
			contents = must(os.Readlink(path))
		}
		tree[must(filepath.Rel(p.dir, path))] = fmt.Sprint(must(item.Info()).Mode(), " ", contents)
		return nil
	}))
	return tree
}

func (p project) wantTree(want map[string]string) {
	p.Helper()
	if diff := cmp.Diff(want, p.tree()); diff != "" {
		p.Fatalf("the folder (-want +got):\n%s", diff)
	}
}

func (p project) wantChanges(before, after ID, want ...string) {
	p.Helper()
	var got []string
	for _, c := range must(p.Changes(p.Context(), before, after)) {
		if c.Unsaved {
			c.Kind += " unsaved"
		}
		got = append(got, string(c.Kind)+" "+c.Path)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.Errorf("the changes (-want +got):\n%s", diff)
	}
}
