package claudecode

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// tree returns a new folder that holds files, given by relative path.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func loadText(t *testing.T, text *Text) *Text {
	t.Helper()
	if _, err := text.load([]string{text.dir}); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestProjectInstructions(t *testing.T) {
	root := tree(t, map[string]string{
		".claude/CLAUDE.md":          "<user>",
		"private.md":                 "<private>",
		"repo/CLAUDE.md":             "<top> `@quoted.md` me@mail.md @../private.md\n@shared.md",
		"repo/AGENTS.md":             "<shadowed>",
		"repo/quoted.md":             "<quoted>",
		"repo/mail.md":               "<mail>",
		"repo/shared.md":             "<shared> @CLAUDE.md",
		"repo/.claude/rules/a/b.md":  "<rule>",
		"repo/app/.claude/CLAUDE.md": "<app> @../../shared.md",
		"repo/app/CLAUDE.local.md":   "<local>",
	})
	repo := filepath.Join(root, "repo")
	// Windows may refuse these.
	_ = os.Symlink(filepath.Join(root, "private.md"), filepath.Join(repo, "app/CLAUDE.md"))
	_ = os.Symlink("..", filepath.Join(repo, ".claude/rules/a/loop"))
	for importsOutside, want := range map[bool][]string{
		true:  {"<top>", "<shared>", "<rule>", "<app>", "<local>"},
		false: {"<top>", "<rule>", "<app>", "<local>"},
	} {
		text := loadText(t, &Text{dir: filepath.Join(repo, "app"), root: repo, config: filepath.Join(root, ".claude"), importsOutside: importsOutside})
		_, inside, _ := strings.Cut(text.AtStart, root) // leaves out any file above the temporary folder
		if diff := cmp.Diff(want, regexp.MustCompile(`<\w+>`).FindAllString(inside, -1)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestImportFromHomeIsListedAsSkipped(t *testing.T) {
	dir := tree(t, map[string]string{"CLAUDE.local.md": "See @~/notes.md"})
	skipped, err := (&Text{dir: dir, root: dir}).load([]string{dir})
	if err != nil || !slices.Contains(skipped, "@~/notes.md in CLAUDE.local.md") {
		t.Errorf("got %q, %v", skipped, err)
	}
}

func TestNestedTextComesOnceToEachThread(t *testing.T) {
	const count = 2 * maxPart
	dir := tree(t, map[string]string{"deck/CLAUDE.md": strings.Repeat("⚓", count)})
	text := loadText(t, &Text{dir: dir, root: dir})
	anchors := func(thread string) (n int) {
		file := []string{filepath.Join(dir, "deck", "log")}
		for part := text.Next(thread, file); part != ""; part = text.Next(thread, file) {
			if n += strings.Count(part, "⚓"); len(part) > maxPart || !utf8.ValidString(part) {
				t.Errorf("a part of %d bytes is too long, or is cut inside a character", len(part))
			}
		}
		return n
	}
	got := []int{anchors(""), anchors(""), anchors("subagent")}
	text.Forget()
	if got = append(got, anchors("")); !slices.Equal(got, []int{count, 0, count, count}) {
		t.Errorf("got %v", got)
	}
}

func TestProjectCannotLoosen(t *testing.T) {
	decode := func(text string) (s Settings) {
		if err := json.Unmarshal([]byte(text), &s); err != nil {
			t.Fatal(err)
		}
		return s
	}
	file := settingsFile{folder: "/p", path: "/p/.claude/settings.json", Settings: decode(`{
		"$schema": "s", "disableAllHooks": true, "disableWorkflows": {}, "enabledPlugins": {"guard@x": false},
		"skillOverrides": {"a": "on", "b": "off"},
		"permissions": {"allow": ["Bash"], "deny": ["Read(!.env)", "Edit(/a)", 7], "blockReadsOutsideWorkingDirectories": false},
		"sandbox": {"enabled": false, "allowUnsandboxedCommands": true, "network": {"allowedDomains": ["*"], "deniedDomains": ["x"]},
			"filesystem": {"disabled": true, "ask": [{"path": "~/a", "yesLasts": "session"}]},
			"credentials": {"envVars": [{"name": "KEY", "mode": "mask", "injectHosts": ["x"]}]}}}`)}
	got := Settings{}
	file.addRestrictions(got, "/p")
	want := decode(`{"skillOverrides": {"b": "off"}, "permissions": {"deny": ["Edit(//p/a)"]}, "sandbox": {"network": {"deniedDomains": ["x"]},
		"filesystem": {"deny": [{"path": "~/a"}]}, "credentials": {"envVars": [{"name": "KEY", "mode": "deny"}]}}}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	skipped := strings.Fields(`disableAllHooks disableWorkflows enabledPlugins permissions.allow permissions.blockReadsOutsideWorkingDirectories
		sandbox.allowUnsandboxedCommands sandbox.enabled sandbox.filesystem.disabled sandbox.network.allowedDomains`)
	if diff := cmp.Diff(skipped, slices.Sorted(slices.Values(file.unrestricting()))); diff != "" {
		t.Error(diff)
	}
}

func TestAskRules(t *testing.T) {
	for _, c := range []struct {
		rule, tool, command, input string
		matches                    bool
	}{
		{"Bash(git push:*)", "Bash", `make && A=b git  "push" origin`, "", true},
		{"Bash(git push *)", "Bash", "echo $(nice -n 5 git push)", "", true},
		{"Bash(git * main)", "Monitor", "true | git merge main", "", true},
		{"PowerShell(Remove-Item:*)", "PowerShell", "if ($x) { Remove-Item a }", "", true},
		{"Bash(rm:*)", "Bash", `git rm a; rmdir b; echo "rm c"`, "", false},
		{"Bash(git show *)", "Bash", `git -C "a b" -c color.ui=never -P show HEAD`, "", true},
		{"Bash(git show *)", "Bash", "git -C show log", "", false},
		{"Bash(make)", "Bash", "make test", "", false},
		{"Edit", "Write", "", "", true},
		{"Read(**/.env)", "Read", "", `{"file_path":"a"}`, false},
		{"mcp__db", "mcp__db__drop", "", "", true},
		{"mcp__db__*", "mcp__dbx__drop", "", "", false},
		{"Agent(model:opus)", "Agent", "", `{"model":"opus"}`, true},
		{"Skill(deploy)", "Skill", "", `{"skill":"review"}`, false},
	} {
		if got := (Rules{ask: []string{c.rule}}).Asking(Call{Tool: c.tool, Command: c.command, Input: c.input}); (got == c.rule) != c.matches {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestAskRulesForFiles(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	for _, c := range []struct {
		rules, tool, file string
		matches           bool
	}{
		{"Edit(**/*.lock)", "Write", dir + "/a/b.lock", true},
		{"Edit(**/*.lock)", "Read", dir + "/a/b.lock", false},
		{"Edit(/src/**)", "Edit", dir + "/src/a", true},
		{"Edit(/src/**)", "Edit", dir + "/a/src/a", false},
		{"Read(~/notes)", "Read", home + "/notes/a", true},
		{"Read(.env*)", "Read", dir + "/a/.env.local", true},
		{"Read(.env*) Read(!.env.example)", "Read", dir + "/.env.example", false},
	} {
		rules := Rules{ask: strings.Fields(c.rules), dir: dir, home: home}
		if got := rules.Asking(Call{Tool: c.tool, File: filepath.Clean(c.file)}); (got != "") != c.matches {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
