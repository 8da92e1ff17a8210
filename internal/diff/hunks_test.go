package diff

import (
	"slices"
	"strings"
	"testing"
)

func TestHunks(t *testing.T) {
	middle := strings.Repeat("same\n", 10)
	context := strings.Repeat("same\n", 3)
	for name, test := range map[string]struct {
		patch   string
		want    []Hunk
		created bool
	}{
		"new file":        {Unified(Null, "/a", "", "one\n\n@@ two"), []Hunk{{"", "one\n\n@@ two"}}, true},
		"new empty file":  {Unified(Null, "/a", "", ""), []Hunk{{}}, true},
		"deleted file":    {Unified("/a", Null, "-- one\n", ""), []Hunk{{"-- one\n", ""}}, false},
		"gains a newline": {Unified("/a", "/a", "one", "one\n"), []Hunk{{"one", "one\n"}}, false},
		"two places": {
			Unified("/a", "/a", "a\n"+middle+"b\n", "A\n"+middle+"B\n"),
			[]Hunk{{"a\n" + context, "A\n" + context}, {context + "b\n", context + "B\n"}}, false,
		},
		"bare empty line": {"@@ -1,2 +1,2 @@ func f()\n\n-a\n+b\n", []Hunk{{"\na\n", "\nb\n"}}, false},
		"nothing":         {"", nil, false},
	} {
		if hunks, created := Hunks(test.patch); !slices.Equal(hunks, test.want) || created != test.created {
			t.Errorf("%s: got %q, %v; want %q, %v", name, hunks, created, test.want, test.created)
		}
	}
}
