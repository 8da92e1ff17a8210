package codex

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/internal/project"
)

// tree makes a folder with files in it.
func tree(t *testing.T, files map[string]string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o755)
		}
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestNativeBinary(t *testing.T) {
	const (
		script  = "node_modules/@openai/codex/bin/codex.js"
		linux   = "node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
		windows = "node_modules/@openai/codex/node_modules/@openai/codex-win32-x64/vendor/x86_64-pc-windows-msvc/bin/codex.exe"
	)
	dir := tree(t, map[string]string{script: "", linux: "", windows: "", "codex.cmd": "", "codex": ""})
	for _, test := range []struct{ path, goos, want string }{
		{script, "linux", filepath.Join(dir, linux)},
		{"codex.cmd", "windows", filepath.Join(dir, windows)},
		{script, "darwin", ""},
		{"codex", "linux", ""}, // the user's own script
	} {
		if got := nativeBinary(filepath.Join(dir, test.path), test.goos, "amd64"); got != test.want {
			t.Errorf("%s on %s: got %q, want %q", test.path, test.goos, got, test.want)
		}
	}
}

func TestProjectDocs(t *testing.T) {
	dir := tree(t, map[string]string{
		"AGENTS.md": "<above>", "repo/.git": "", "repo/AGENTS.md": "<root>",
		"repo/a/AGENTS.md": "<hidden>", "repo/a/AGENTS.override.md": "<override>", "repo/a/b/TEAM.md": "<team><cut>",
	})
	_ = os.Symlink(filepath.Join(dir, "AGENTS.md"), filepath.Join(dir, "repo/a/b/AGENTS.md")) // Windows may refuse
	config := docSettings{Names: []string{"TEAM.md"}, MaxBytes: new(int64(len("<root><override><team>")))}
	start := filepath.Join(dir, "repo", "a", "b")
	root := projectRoot(start, nil)
	docs, _ := projectDocs(root, start, config, func(file string) (string, bool) { return project.ReadInside(root, file) })
	var got []string
	for line := range strings.Lines(docs) {
		if line[0] == '<' && !strings.Contains(line, "INSTRUCTIONS") {
			got = append(got, line)
		}
	}
	if diff := cmp.Diff([]string{"<root>\n", "<override>\n", "<team>\n"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTrustOverrideKeepsThePathAsText(t *testing.T) {
	if got, want := trustOverride("a\"=1}\n\x7f", "trusted"), `projects={"a\"=1}\n\u007f"={trust_level="trusted"},"."={trust_level="trusted"}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMergeLeavesItsLayers(t *testing.T) {
	theirs := table{"features": table{"a": true, "b": true}}
	got := merge(theirs, table{"features": table{"b": false}})
	if diff := cmp.Diff([]table{{"features": table{"a": true, "b": false}}, {"features": table{"a": true, "b": true}}}, []table{got, theirs}); diff != "" {
		t.Error(diff)
	}
}

func TestForcedApprovalPolicyIsRefused(t *testing.T) {
	for _, forced := range []string{`"approvalPolicy":"never"`, `"approvalPolicy":{"granular":{}}`, `"approvalsReviewer":"auto_review"`} {
		_, err := agentrunner.NewRunner(t.Context(), agentrunner.Options{Provider: scripted(t, func(s *fake.Peer) {
			s.Reply(s.Await("thread/start"), `{"thread":{"id":"main"},`+forced+`}`)
		})})
		if !errors.Is(err, agentrunner.ErrUnsupported) {
			t.Errorf("%s: the error is %v", forced, err)
		}
	}
}

func TestIsStrict(t *testing.T) {
	object := func(property string) string {
		return `{"type":"object","properties":{"a":` + property + `},"required":["a"],"additionalProperties":false}`
	}
	text := `{"type":"string"}`
	deep := text
	for range maxSchemaDepth + 1 {
		deep = object(deep)
	}
	for want, schemas := range map[bool][]string{
		true: {
			object(text), object(object(text)), object(`{"type":["null","array"],"items":{"type":"integer","minimum":0}}`),
			object(`{"anyOf":[{"type":"null"},{"$ref":"#"}]}`), object(`{"type":"string","enum":["x"],"description":"d"}`),
		},
		false: {
			"", "true", text, deep, strings.Replace(object(text), `["a"]`, "[]", 1), strings.Replace(object(text), "false", "true", 1),
			object("true"), object("{}"), object(`{"type":"object"}`), object(`{"type":"array"}`), object(`{"oneOf":[` + text + `]}`),
			object(`{"type":"string","format":"uri"}`), object(`{"$ref":"#","description":"d"}`),
			object(`{"type":"object","additionalProperties":` + text + `}`),
		},
	} {
		for _, schema := range schemas {
			if isStrict([]byte(schema)) != want {
				t.Errorf("isStrict(%s) is not %v", schema, want)
			}
		}
	}
}
