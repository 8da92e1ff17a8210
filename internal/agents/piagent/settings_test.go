package piagent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func TestRemovedTools(t *testing.T) {
	for setting, want := range map[string]string{
		`null`:                     "",
		`[]`:                       "read bash edit write grep find ls powershell",
		`["+codemode"]`:            "",
		`["-write", "-grep"]`:      "write grep",
		`["-write", "+write"]`:     "",
		`["-bash"]`:                "bash grep find ls powershell",
		`["-bash", "+powershell"]`: "bash",
		`["-read"]`:                "read grep find ls",
		`["read", "bash"]`:         "edit write",
		`["-grep", "grep", "ls"]`:  "read bash edit write grep find powershell",
	} {
		if got := strings.Join(removedTools(jsonl.Decode[[]string]([]byte(setting))), " "); got != want {
			t.Errorf("%s removes %q, want %q", setting, got, want)
		}
	}
}

func TestRestrictionsKeepTheHostsExclusions(t *testing.T) {
	var r restrictions
	r.add(jsonl.Decode[settings]([]byte(`{"defaultTools": ["-edit"], "extensions": ["!builtin:*", "+builtin:tool-search"]}`)))
	want := []string{"--exclude-tools", "codemode,edit,deploy", "--no-mcp"}
	if got := r.flags([]string{"-xt", "deploy"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHiddenServerTools(t *testing.T) {
	long := strings.Repeat("x", 70)
	for _, tt := range []struct {
		rule, tool string
		hidden     bool
	}{
		{`{"enabled": false}`, "get", true},
		{`{"enabled": true, "exposure": "direct"}`, "get", false},
		{`{"exposure": "hidden", "toolExposure": {"get-*": "direct"}}`, "get_one", false},
		{`{"exposure": "hidden", "toolExposure": {"get-*": "direct"}}`, "drop", true},
		{`{"toolExposure": {"*": "hidden", "get.one": "direct"}}`, "get_one", false},
		{`{"toolExposure": {"*": "direct", "d*": "hidden"}}`, "drop", true},
		{`{"toolExposure": {"` + long + `": "hidden"}}`, long[:43] + "_0123abcd", true},
	} {
		rule := jsonl.Decode[serverRule]([]byte(tt.rule))
		rule.name, rule.file = "my-db", "mcp.json"
		r := restrictions{servers: []serverRule{rule}}
		if got := r.forbidding("my-db", "mcp__my_db__"+tt.tool) != ""; got != tt.hidden {
			t.Errorf("%s hides %s: %v", tt.rule, tt.tool, got)
		}
		if r.forbidding("other", "mcp__other__"+tt.tool) != "" {
			t.Errorf("%s hides a tool of another server", tt.rule)
		}
	}
}

func TestSkillsThatLinkInACircle(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	skills := filepath.Join(root, ".pi", "skills")
	skill := filepath.Join(skills, "one", "SKILL.md")
	if err := os.MkdirAll(filepath.Dir(skill), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(skill, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "b"} {
		if err := os.Symlink(skills, filepath.Join(skills, name)); err != nil {
			t.Skip("this system makes no links:", err)
		}
	}
	s := survey{options: &agentrunner.Options{Dir: root}, root: root}
	s.collectTexts([]string{root}, settings{Skills: resourceList{"!" + strings.Repeat("{,}", 64) + "x"}})
	if diff := cmp.Diff([]string{skill}, s.texts.Skills); diff != "" {
		t.Error(diff)
	}
}
