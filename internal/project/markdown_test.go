package project

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestDocument(t *testing.T) {
	type fields = map[string]any
	for text, want := range map[string]struct {
		fields fields
		body   string
	}{
		"text":                                  {nil, "text"},
		"----\nname: a\n---\n":                  {nil, "----\nname: a\n---\n"},
		"---\n---\ntext":                        {nil, "text"},
		"---\nname: a\n---":                     {fields{"name": "a"}, ""},
		"---\nname: a":                          {fields{"name": "a"}, "---\nname: a"},
		"\uFEFF--- \r\nname: a\r\n---\r\nb\r\n": {fields{"name": "a"}, "b\n"},
		"---\nuse: for: x\npaths: *.go\noff: true\ntools: {bash: no}\n---\na\n---\nb": {
			fields{"use": "for: x", "paths": "*.go", "off": true, "tools": fields{"bash": "no"}}, "a\n---\nb",
		},
	} {
		d := ParseDocument("a.md", text)
		var got fields
		if err := d.Decode(&got); err != nil || !reflect.DeepEqual(got, want.fields) || d.Body != want.body {
			t.Errorf("%q: got %v, %q, %v; want %v", text, got, d.Body, err, want)
		}
	}
	err := ParseDocument("a.md", "---\nkey: [secret\n---\n").Decode(new(fields))
	if err == nil || err.Error() != "the front matter of a.md is not valid" {
		t.Errorf("broken front matter: %v", err)
	}
}

func TestItems(t *testing.T) {
	got := Items([]any{"*.{ts,js}, Bash(a,b), ", 1, "c"})
	if want := []string{"*.{ts,js}", "Bash(a,b)", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFilesBelowFollowsEachLinkOnce(t *testing.T) {
	root, other := t.TempDir(), t.TempDir()
	for _, err := range []error{
		os.WriteFile(filepath.Join(other, "a.MD"), nil, 0o600), os.WriteFile(filepath.Join(other, "b.txt"), nil, 0o600),
		os.Symlink(other, filepath.Join(root, "link")), os.Symlink(root, filepath.Join(other, "loop")),
		os.Symlink("nowhere", filepath.Join(root, "broken.md")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, err := FilesBelow(root, ".md"); err != nil || !slices.Equal(got, []string{filepath.Join(root, "link", "a.MD")}) {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := FilesBelow(filepath.Join(root, "missing"), ".md"); got != nil || err != nil {
		t.Errorf("a missing folder: %q, %v", got, err)
	}
}

func TestMatchesGlobIsBounded(t *testing.T) {
	if !MatchesGlob("**/*.{go,md}", "a/b.md") || MatchesGlob(strings.Repeat("{a,a}", 40), strings.Repeat("a", 40)) {
		t.Error("want a plain glob to fit, and one with 40 lists not to")
	}
}
