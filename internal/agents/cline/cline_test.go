package cline

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/apierrors"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func marshal(t *testing.T, value any) json.RawMessage {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Cline retries some of these for too long for the real CLI's table.
func TestRefusalsAreToldByTheirMessages(t *testing.T) {
	for _, r := range apierrors.All() {
		body := json.RawMessage(r.Body)
		message := cmp.Or(field[string](field[json.RawMessage](body, "error"), "message"), field[string](body, "error"), field[string](body, "message"))
		err := explain("session/prompt", &acp.Error{Code: -32603, Data: marshal(t, map[string]string{"message": message})})
		if err == nil || err.Kind != r.Kind || err.Retryable != r.Retryable {
			t.Errorf("%s: got %+v, want %s and retryable %v", r.Name, err, r.Kind, r.Retryable)
		}
	}
}

func TestPreview(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a"), []byte("one\ntwo\nthree\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	patch := func(body string) string { return string(marshal(t, "*** Begin Patch\n*** "+body+"*** End Patch")) }
	for _, c := range []struct {
		tool, input string
		want        []string // how each diff ends
	}{
		{"editor", `{"path": "a", "insert_line": 2, "new_text": "half"}`, []string{" one\n+half\n two\n three\n"}},
		{"editor", `{"path": "a", "insert_line": 9, "new_text": "end\n"}`, []string{"+end\n"}},
		{"editor", `{"path": "a", "old_text": "six\n", "new_text": "ten\n"}`, []string{"@@\n-six\n+ten\n"}},
		{"apply_patch", patch("Update File: a\n@@\n-one\n+1\n@@\n two\n-three\n+3\n"), []string{"-one\n+1\n two\n-three\n+3\n"}},
		{"apply_patch", patch("Update File: a\n*** Move to: b\n@@\n-two\n+2\n"), []string{"-one\n-two\n-three\n", "+one\n+2\n+three\n"}},
		{"apply_patch", patch("Delete File: a\n*** Add File: b\n+x\n+\n+y\n"), []string{"-three\n", "+x\n+\n+y\n"}},
		{"apply_patch", patch("Move to: b\n\n"), nil},
	} {
		diffs := preview(dir, c.tool, json.RawMessage(c.input))
		if len(diffs) != len(c.want) {
			t.Errorf("%s: got %+v", c.input, diffs)
			continue
		}
		for i, d := range diffs {
			if !strings.HasSuffix(d.Patch, c.want[i]) {
				t.Errorf("%s: got %q, want it to end in %q", c.input, d.Patch, c.want[i])
			}
		}
	}
}

func TestKindByName(t *testing.T) {
	p := &process{servers: []string{"app", "notes", "notes.", "subagent_x"}}
	for tool, want := range map[string]agentrunner.PermissionRequest{
		"app__shout":          {Kind: agentrunner.ToolMCP, Server: "app"},
		"notes___drop_1a2b":   {Kind: agentrunner.ToolMCP}, // it may be the user's "notes."
		"subagent_x__read":    {Kind: agentrunner.ToolMCP, Server: "subagent_x"},
		"subagent_long__1a2b": {Kind: agentrunner.ToolTask},
		"ux_verifier":         {Kind: agentrunner.ToolTask},
		"apple":               {Kind: agentrunner.ToolOther},
	} {
		if kind, server := p.kindByName(tool); kind != want.Kind || server != want.Server {
			t.Errorf("%s: got %s of %q", tool, kind, server)
		}
	}
}

func TestStoredResults(t *testing.T) {
	stored := marshal(t, `{"query":"a","result":"1\n"}`+"\n"+`{"query":"b","result":"2"}`)
	if got := jsonl.Decode[[]map[string]string](storedResults(stored)); len(got) != 2 || got[0]["result"] != "1\n" {
		t.Errorf("got %q", got)
	}
	if text := marshal(t, "plain\ntext"); string(storedResults(text)) != string(text) {
		t.Error("a plain text was changed")
	}
}
