package opencode

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentrunner/agentrunner"
)

func rulesOf(t *testing.T, configs ...string) []rule {
	t.Helper()
	var merged access
	for _, text := range configs {
		var one access
		if err := json.Unmarshal([]byte(text), &one); err != nil {
			t.Fatal(err)
		}
		merged.add(one, "opencode.json")
	}
	return merged.rules(place{home: "/home/a"}.expandHome)
}

func TestRules(t *testing.T) {
	for name, c := range map[string]struct {
		configs []string
		subject subject
		want    action
	}{
		"the last wins":         {[]string{`{"permission": {"bash": {"*": "deny", "git *": "allow"}}}`}, subject{"bash", "git"}, allow},
		"a word is whole":       {[]string{`{"permission": {"bash": {"*": "deny", "git *": "allow"}}}`}, subject{"bash", "gitk"}, deny},
		"one word for all":      {[]string{`{"permission": "ask"}`}, subject{"read", "a"}, ask},
		"a dot is a dot":        {[]string{`{"permission": {"read": {"*.env": "deny"}}}`}, subject{"read", "venv"}, noAction},
		"across lines":          {[]string{`{"permission": {"bash": {"rm *": "deny"}}}`}, subject{"bash", "rm 'a\nb'"}, deny},
		"home":                  {[]string{`{"permission": {"external_directory": {"~/x/*": "deny"}}}`}, subject{externalDirectory, "/home/a/x/y/*"}, deny},
		"write is an edit":      {[]string{`{"tools": {"write": false}}`}, subject{"edit", "a"}, deny},
		"a server's tools":      {[]string{`{"tools": {"db_*": false}}`}, subject{"db_drop", "*"}, deny},
		"rules beat tools":      {[]string{`{"permission": {"bash": "ask"}, "tools": {"bash": false}}`}, subject{"bash", "ls"}, ask},
		"a key keeps its place": {[]string{`{"permission": {"*": "ask", "bash": "deny"}}`, `{"permission": {"*": "allow"}}`}, subject{"bash", "ls"}, deny},
		"patterns are merged":   {[]string{`{"permission": {"bash": {"a": "deny"}}}`, `{"permission": {"bash": {"b": "ask"}}}`, `{}`}, subject{"bash", "a"}, deny},
	} {
		if got := strictest(rulesOf(t, c.configs...), []subject{c.subject}).action; got != c.want {
			t.Errorf("%s: got action %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyDenialsWithNoExceptionAreOutright(t *testing.T) {
	book := rulebook{
		common:  rulesOf(t, `{"permission": {"bash": {"*": "deny", "ls": "allow"}, "edit": "deny", "webfetch": "deny"}}`),
		byAgent: map[string][]rule{"writer": rulesOf(t, `{"permission": {"edit": "ask"}}`)},
	}
	if got := book.outright(); len(got) != 1 || got[0].Permission != "webfetch" {
		t.Errorf("got %v, want only webfetch", got)
	}
}

func TestCommandSubjects(t *testing.T) {
	root := t.TempDir()
	at := place{dir: filepath.Join(root, "repo", "app"), worktree: filepath.Join(root, "repo"), home: filepath.Join(root, "home"), spill: filepath.Join(root, "spill")}
	for line, want := range map[string][]subject{
		"a 1 && b >out | c; ": {{"bash", "a 1"}, {"bash", "b >out"}, {"bash", "c"}},
		"echo $(rm x)":        {{"bash", "echo $(rm x)"}, {"bash", "rm x"}},
		"cd .. && X=1 make":   {{"bash", "X=1 make"}},
		"cat -n ~/a":          {{"bash", "cat -n ~/a"}, {externalDirectory, filepath.Join(at.home, "*")}},
		"cat ../../spill/a":   {{"bash", "cat ../../spill/a"}},
		"if ($a) { rm x }":    {{"bash", "if"}, {"bash", "$a"}, {"bash", "rm x"}},
	} {
		if got := at.subjects(agentrunner.PermissionRequest{Name: "bash"}, toolInput{Command: line}); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
