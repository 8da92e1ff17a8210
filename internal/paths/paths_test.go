package paths

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWithin(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(root, "project")
	for _, folder := range []string{"project/sub/deep", "project-2", "outside/deep"} {
		if err := os.MkdirAll(filepath.Join(root, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"out": "outside/deep", "in": "project/sub/deep", "dangling": "outside/new"} {
		if err := os.Symlink(filepath.Join(root, target), filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]bool{
		"a.txt":              true,
		"new/folder/a.txt":   true,
		"sub/../a.txt":       true,
		"in/a.txt":           true,
		"..hidden":           true,
		"../a.txt":           false,
		"../project-2/a.txt": false,
		"out/a.txt":          false,
		"out/new/a.txt":      false,
		"dangling":           false,
		"dangling/a.txt":     false,
		"out/../a.txt":       false, // inside only as text
		"in/../../a.txt":     false, // inside only for the system
		"new/../../a.txt":    false,
		"~/a.txt":            false,
	} {
		if got := Within(dir, Absolute(dir, root, path)); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

// Links stand in for a file system that ignores case and Unicode form.
func TestBelowIgnoresCaseAndFormOnlyForTheSameFolder(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "caf\u00e9")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"CAF\u00c9", "cafe\u0301"} {
		alias := filepath.Join(root, name)
		if _, err := os.Stat(alias); err != nil {
			if _, inside := Below(dir, filepath.Join(alias, "a.txt")); inside {
				t.Errorf("%+q is another folder, but counts as inside", name)
			}
			if err := os.Symlink(dir, alias); err != nil {
				t.Fatal(err)
			}
		}
		if below, inside := Below(dir, filepath.Join(alias, "a.txt")); !inside || len(below) != 1 || below[0] != "a.txt" {
			t.Errorf("%+q: got %q, %v", name, below, inside)
		}
	}
}
