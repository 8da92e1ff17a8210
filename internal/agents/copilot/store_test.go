package copilot_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	ar "github.com/agentrunner/agentrunner"
)

func TestTitleStaysText(t *testing.T) {
	const workspace = "../home/session-state/s1/workspace.yaml"
	for _, title := range []string{"true", `a: "b" # c \n`, "- *x"} {
		f := newFakeCopilot(t, map[string]string{workspace: "id: s1\nname: |-\n  two\n  lines\nfork_count: 0\n"})
		f.opts.SessionID = "s1"
		if err := ar.RenameSession(t.Context(), f.opts, title); err != nil {
			t.Fatal(err)
		}
		var got map[string]any
		text, _ := os.ReadFile(filepath.Join(f.opts.Dir, workspace))
		want := map[string]any{"id": "s1", "name": title, "user_named": true, "fork_count": 0}
		if err := yaml.Unmarshal(text, &got); err != nil || !cmp.Equal(want, got) {
			t.Errorf("the title %q gave %v:\n%s", title, err, text)
		}
	}
}

func TestDeleteTakesNoPath(t *testing.T) {
	f := newFakeCopilot(t, map[string]string{"../home/workspace.yaml": "", "../home/session-state/s1/workspace.yaml": ""})
	f.opts.SessionID, f.opts.Env = "s1/../..", append(f.opts.Env, "HOME="+t.TempDir())
	if err := ar.DeleteSession(t.Context(), f.opts); !errors.Is(err, ar.ErrSessionNotFound) {
		t.Errorf("got %v, want that no session is found", err)
	}
	if _, err := os.Stat(filepath.Join(f.opts.Dir, "../home/workspace.yaml")); err != nil {
		t.Error(err)
	}
}
