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
		if _, got := Within(dir, Absolute(dir, root, path)); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
