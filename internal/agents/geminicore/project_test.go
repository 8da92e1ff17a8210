package geminicore_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

// inProject returns options for a repository and a home that have the files.
func inProject(t *testing.T, p ar.Provider, files map[string]string) ar.Options {
	t.Helper()
	top := t.TempDir()
	files["project/.git/HEAD"] = ""
	for name, text := range files {
		path := filepath.Join(top, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	home := filepath.Join(top, "home")
	return ar.Options{
		Provider: shimmed(p, func(*fake.Call) {}), Dir: filepath.Join(top, "project"),
		Env: []string{"HOME=" + home, "USERPROFILE=" + home, "GEMINI_CLI_HOME", "QWEN_HOME", "SANDBOX", "GEMINI_SANDBOX", "QWEN_SANDBOX"},
	}
}

func TestSettingsThatCannotBeHeld(t *testing.T) {
	for _, p := range []ar.Provider{providers.Gemini(), providers.Qwen()} {
		for _, tc := range []struct {
			folder, settings, env string
			kind                  ar.ErrorKind
			names                 string
		}{
			{folder: "project", settings: `{"tools": {"sandbox": "docker"}}`, kind: ar.ErrUnsupported, names: "tools.sandbox"},
			{folder: "home", settings: `{"tools": {"sandbox": {"enabled": true}}}`, kind: ar.ErrUnsupported, names: "tools.sandbox"},
			{folder: "project", settings: `{"tools": {"exclude": [1]}}`, kind: ar.ErrInvalidOptions, names: "tools.exclude"},
			{folder: "project", settings: `{"tools": `, kind: ar.ErrInvalidOptions, names: "not JSON"},
			{folder: "project", settings: "\uFEFF{\"tools\": {\"sandbox\": false}} // off\r\n"},
			{folder: "home", settings: `{"tools": {"sandbox": true}}`, env: strings.ToUpper(p.Info().ID) + "_SANDBOX=false"},
		} {
			file := filepath.Join(tc.folder, "."+p.Info().ID, "settings.json")
			opts := inProject(t, p, map[string]string{file: tc.settings})
			opts.Env = append(opts.Env, strings.Fields(tc.env)...)
			_, err := ar.Run(t.Context(), "go", opts)
			isNamed := errors.Is(err, tc.kind) && strings.Contains(err.Error(), file) && strings.Contains(err.Error(), tc.names)
			if tc.kind == "" && err != nil || tc.kind != "" && !isNamed {
				t.Errorf("%s with %s: got %v", file, tc.settings, err)
			}
		}
	}
}

func TestOneNoticeNamesWhatDistrustSkips(t *testing.T) {
	opts := inProject(t, providers.Gemini(), map[string]string{"project/.env": "", "project/.gemini/settings.json": `{
		"$schema": "x", "hooks": {}, "context": {"fileName": "oauth_creds.json"},
		"security": {"toolSandboxing": false, "disableYoloMode": true}, "tools": {"exclude": ["replace"]}
	}`})
	for _, trusted := range []bool{false, true} {
		opts.TrustProject = trusted
		events, err := ar.Stream(t.Context(), "go", opts)
		if err != nil {
			t.Fatal(err)
		}
		var got, want string
		for e := range events {
			if e.Type == ar.EventNotice {
				got += e.Text
			}
		}
		if !trusted {
			want = "the project is not trusted, so these were skipped: .env; context.fileName in .gemini/settings.json; " +
				"hooks in .gemini/settings.json; security.toolSandboxing in .gemini/settings.json"
		}
		if got != want {
			t.Errorf("trusted %v: got %q, want %q", trusted, got, want)
		}
	}
}
