package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/internal/jsonl"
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

func TestProjectInstructions(t *testing.T) {
	root := tree(t, map[string]string{
		".claude/CLAUDE.md":         "<user>",
		"private.md":                "<private>",
		"repo/.git/HEAD":            "",
		"repo/CLAUDE.md":            "<top> `@quoted.md` me@mail.md @../private.md\n@shared.md",
		"repo/AGENTS.md":            "<shadowed>",
		"repo/quoted.md":            "<quoted>",
		"repo/mail.md":              "<mail>",
		"repo/shared.md":            "<shared> @CLAUDE.md",
		"repo/.claude/rules/a/b.md": "<rule>",
		"repo/app/AGENTS.md":        "<app> @../shared.md",
		"repo/app/CLAUDE.local.md":  "<local>",
	})
	_ = os.Symlink(filepath.Join(root, "private.md"), filepath.Join(root, "repo/app/CLAUDE.md")) // Windows may refuse
	text := projectInstructions(filepath.Join(root, "repo", "app"), filepath.Join(root, ".claude"))
	_, text, _ = strings.Cut(text, root) // leaves out any file above the temporary folder
	want := []string{"<top>", "<shared>", "<rule>", "<app>", "<local>"}
	if diff := cmp.Diff(want, regexp.MustCompile(`<\w+>`).FindAllString(text, -1)); diff != "" {
		t.Error(diff)
	}
}

func TestNativeSchema(t *testing.T) {
	for property, native := range map[string]bool{
		`{"type":["null","array"],"items":{"$ref":"#/$defs/x"}}`: true,
		`{"properties":{"prefixItems":true}}`:                    true,
		`{"pattern":"^[a-z-]{2,}\\.(?:x|y)$"}`:                   true,
		`{"pattern":"\\_"}`:                                      false,
		`{"pattern":"(?i)a"}`:                                    false,
		`{"anyOf":[{"prefixItems":[]}]}`:                         false,
		`{"x-vendor":1}`:                                         false,
	} {
		got := string(nativeSchema([]byte(`{"$schema":"s","type":"object","properties":{"p":` + property + `}}`)))
		if want := `{"properties":{"p":` + property + `},"type":"object"}`; native && got != want || !native && got != "" {
			t.Errorf("%s gave %q", property, got)
		}
	}
	if got := nativeSchema([]byte(`{"type":"array"}`)); got != nil {
		t.Errorf("a list, which cannot be a tool's input, gave %s", got)
	}
}

func TestDiffs(t *testing.T) {
	path := filepath.Join(tree(t, map[string]string{"f": "a\nb\na\n"}), "f")
	hunks := func(diffs []ar.Diff) string {
		if len(diffs) != 1 || diffs[0].Path == "" {
			return fmt.Sprint(diffs)
		}
		return diffs[0].Patch[strings.Index(diffs[0].Patch, "@@"):]
	}
	large := jsonl.Decode[ToolDetails]([]byte(`{"structuredPatch":[{"oldStart":9,"oldLines":1,"newStart":9,"newLines":1,"lines":["-a","+b"]}]}`))
	got := []string{
		hunks(proposedDiffs(toolInput{FilePath: path, OldString: "a", NewString: "c", ReplaceAll: true})),
		hunks(proposedDiffs(toolInput{FilePath: path, Content: "b\n"})),
		hunks(proposedDiffs(toolInput{FilePath: filepath.Dir(path), OldString: "x\n", NewString: "y\n"})),
		hunks(appliedDiffs(toolInput{FilePath: path, OldString: "a", NewString: "b"}, &large)),
	}
	want := []string{"@@ -1,3 +1,3 @@\n-a\n+c\n b\n-a\n+c\n", "@@ -1,3 +1 @@\n-a\n b\n-a\n", "@@ -1 +1 @@\n-x\n+y\n", "@@ -9,1 +9,1 @@\n-a\n+b\n"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDiffsOfCRLFFiles(t *testing.T) {
	path := filepath.Join(tree(t, map[string]string{"f": "a\r\nb\r\nc\r\n"}), "f")
	reported := &ToolDetails{OriginalFile: new("a\nb\nc\n")}
	for name, diffs := range map[string][]ar.Diff{
		"proposed edit": proposedDiffs(toolInput{FilePath: path, OldString: "b\nc", NewString: "b\nd"}),
		"applied edit":  appliedDiffs(toolInput{FilePath: path, OldString: "b\nc", NewString: "b\nd"}, reported),
		"applied write": appliedDiffs(toolInput{FilePath: path, Content: "a\r\nb\r\nd\r\n"}, reported),
	} {
		if len(diffs) != 1 || !strings.HasSuffix(diffs[0].Patch, "\n@@ -1,3 +1,3 @@\n a\n b\n-c\n+d\n") {
			t.Errorf("%s: got %q", name, diffs)
		}
	}
}

func TestArchive(t *testing.T) {
	dir := filepath.Join(tree(t, map[string]string{"é😀/x": ""}), "é😀")
	user := func(uuid, parent, text string) string {
		return fmt.Sprintf(`{"type":"user","uuid":%q,"parentUuid":%q,"cwd":%s,"message":{"content":%q}}`+"\n", uuid, parent, fake.Quote(dir), text)
	}
	named, plain, folder := newUUID(), newUUID(), "projects/"+folderName(dir)+"/"
	if !strings.HasSuffix(folder, "001----/") {
		t.Errorf("the folder %s does not have a dash for each UTF-16 unit", folder)
	}
	config := tree(t, map[string]string{
		folder + named + ".jsonl": user("1", "", "first") + whole("a", "one") + "\n" +
			user("2", "u-a", "rewound") + whole("b", "void") + "\n" +
			user("3", "u-a", "second") + user("4", "3", "[Request interrupted by user]") +
			`{"type":"attachment","attachment":{"type":"queued_command","prompt":"steer"}}` + "\n" +
			`{"type":"progress","data":"` + strings.Repeat("x", 2*tailSize) + `"}` + "\n" +
			`{"type":"custom-title","customTitle":"Named"}` + "\n" + `{"type":"user","mess`,
		folder + plain + ".jsonl":     `{"type":"queue-operation"}` + "\n" + user("1", "", "<local-command-stdout>") + user("2", "1", "plain"),
		folder + newUUID() + ".jsonl": `{"type":"user","cwd":"/a/namesake","message":{"content":"elsewhere"}}`,
	})
	opts := ar.Options{Provider: Provider{}, Dir: dir, SessionID: named, Env: []string{"CLAUDE_CONFIG_DIR=" + config}}

	sessions, err := ar.ListSessions(t.Context(), opts)
	titles := map[string]string{}
	for _, s := range sessions {
		titles[s.ID] = s.Title
	}
	if diff := cmp.Diff(map[string]string{named: "Named", plain: "plain"}, titles); diff != "" || err != nil {
		t.Error(diff, err)
	}

	events, err := ar.History(t.Context(), opts)
	var texts []string
	for _, e := range events {
		texts = append(texts, e.Text)
	}
	if diff := cmp.Diff([]string{"first", "one", "second", "steer"}, texts); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
