package qwen

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/agentrunner/agentrunner/probe"
)

func TestOldLoginIsNoSignIn(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "oauth_creds.json"), []byte(`{"access_token": "old"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]probe.Auth{"": probe.AuthUnknown, "dummy": probe.AuthSignedIn} {
		if got := signedIn(t.Context(), probe.Command{Env: []string{"QWEN_HOME=" + home, "OPENAI_API_KEY=" + key}}); got != want {
			t.Errorf("with the key %q: got %v, want %v", key, got, want)
		}
	}
}
