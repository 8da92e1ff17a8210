package kimi

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/agentrunner/agentrunner/probe"
)

func TestSignedIn(t *testing.T) {
	for name, c := range map[string]struct {
		file, text string
		env        []string
		want       probe.Auth
	}{
		"nothing":             {want: probe.AuthSignedOut},
		"a key in the config": {file: "config.toml", text: "[providers.x]\napi_key = 'dummy'", want: probe.AuthSignedIn},
		"an empty key":        {file: "config.toml", text: `api_key = ""`, want: probe.AuthUnknown},
		"a login":             {file: "credentials/kimi-code.json", text: `{"access_token": "dummy"}`, want: probe.AuthSignedIn},
		"a key":               {env: []string{"KIMI_MODEL_NAME=one", "KIMI_MODEL_API_KEY=dummy"}, want: probe.AuthSignedIn},
		"just a name":         {env: []string{"KIMI_MODEL_NAME=one"}, want: probe.AuthUnknown},
	} {
		own := t.TempDir()
		if c.file != "" {
			path := filepath.Join(own, c.file)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := signedIn(t.Context(), probe.Command{Env: append(c.env, "KIMI_CODE_HOME="+own)}); got != c.want {
			t.Errorf("with %s: got %v, want %v", name, got, c.want)
		}
	}
}
