package claude

import (
	"fmt"
	"os"
	"path/filepath"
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
	answer := func(id, parent, text string) string {
		return strings.Replace(whole(id, text), "{", `{"parentUuid":"`+parent+`",`, 1) + "\n"
	}
	named, plain, folder := newUUID(), newUUID(), "projects/"+folderName(dir)+"/"
	if !strings.HasSuffix(folder, "001----/") {
		t.Errorf("the folder %s does not have a dash for each UTF-16 unit", folder)
	}
	config := tree(t, map[string]string{
		folder + named + ".jsonl": user("1", "", "first") + answer("a", "1", "one") +
			user("2", "u-a", "rewound") + answer("b", "2", "void") +
			user("3", "u-a", "second") + user("4", "3", "[Request interrupted by user]") +
			`{"type":"system","subtype":"compact_boundary","uuid":"5","parentUuid":null,"logicalParentUuid":"4"}` + "\n" +
			`{"type":"attachment","uuid":"7","parentUuid":"6-was-cut-off","attachment":{"type":"queued_command","prompt":"steer"}}` + "\n" +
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

// Of two calls in one message, only the one that ends last is an ancestor of what follows.
func TestHistoryHasCallsMadeSideBySide(t *testing.T) {
	const call = `{"type":"assistant","uuid":"call-%s","parentUuid":%q,"message":{"id":"m","content":[{"type":"tool_use","id":%[1]q,"name":"Read"}]}}` + "\n"
	const end = `{"type":"user","uuid":"end-%s","parentUuid":"call-%[1]s","message":{"content":[{"type":"tool_result","tool_use_id":%[1]q,"content":%[1]q}]}}` + "\n"
	id := newUUID()
	config := tree(t, map[string]string{
		"projects/p/" + id + ".jsonl": fmt.Sprintf(call, "a", "") + fmt.Sprintf(call, "b", "call-a") + fmt.Sprintf(end, "b") + fmt.Sprintf(end, "a"),
	})
	events, err := ar.History(t.Context(), ar.Options{Provider: Provider{}, SessionID: id, Env: []string{"CLAUDE_CONFIG_DIR=" + config}})
	var outputs string
	for _, e := range events {
		outputs += e.Output
	}
	if outputs != "ba" || err != nil {
		t.Errorf("got %+v and %v", events, err)
	}
}
