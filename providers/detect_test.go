//go:build unix

package providers

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/codexcli"
	"github.com/agentrunner/agentrunner/internal/signin"
	"github.com/agentrunner/agentrunner/probe"
)

// fakeMachine is a home folder with shell scripts for agents, and a PATH that
// has nothing else.
type fakeMachine struct {
	t         *testing.T
	home, bin string
	env       []string
}

func newFakeMachine(t *testing.T) *fakeMachine {
	m := &fakeMachine{t: t, home: t.TempDir()}
	m.bin = filepath.Join(m.home, "agents")
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		m.env = append(m.env, name)
	}
	m.env = append(m.env, "HOME="+m.home, "PATH="+m.bin)
	return m
}

func (m *fakeMachine) write(name, text string) {
	path := filepath.Join(m.home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		m.t.Fatal(err)
	}
}

func (m *fakeMachine) install(id, script string) string {
	p, err := Lookup(id)
	if err != nil {
		m.t.Fatal(err)
	}
	m.write("agents/"+p.Info().Command, "#!/bin/sh\n"+script+"\n")
	return filepath.Join(m.bin, p.Info().Command)
}

func (m *fakeMachine) detect(id string, env ...string) Agent {
	return Detect(m.t.Context(), DetectOptions{Env: slices.Concat(m.env, env), Providers: []string{id}})[0]
}

const fakePiACP = `read -r request; echo banner; echo '{"id":1,"result":{"agentInfo":{"version":"0.0.40"}}}'; read -r more`

func TestDetectNothingInstalled(t *testing.T) {
	agents := Detect(t.Context(), DetectOptions{Env: newFakeMachine(t).env})
	if len(agents) != len(All()) {
		t.Fatalf("got %d agents, want %d", len(agents), len(All()))
	}
	for i, p := range All() {
		info := p.Info()
		want := Agent{Provider: info.ID, Auth: AuthUnknown, Reason: info.Command + " is not installed", Fix: info.Install, OldestTested: agents[i].OldestTested}
		if diff := cmp.Diff(want, agents[i]); diff != "" || agents[i].Ready() {
			t.Error(diff)
		}
	}
}

func TestDetectBadProviders(t *testing.T) {
	for id, want := range map[string]string{"nobody": "unknown provider", "acp": "no command"} {
		if a := newFakeMachine(t).detect(id); a.Installed || !strings.Contains(a.Reason, want) {
			t.Errorf("got %+v, want a reason with %q", a, want)
		}
	}
}

func TestDetectReportsAnAgent(t *testing.T) {
	m := newFakeMachine(t)
	path := m.install("codex", `read -r nothing; : >"$CODEX_HOME/litter"; echo "using node 22.1.0"; echo codex-cli 0.99.0`)
	want := Agent{
		Provider: "codex", Installed: true, Path: path, Version: "0.99.0", Outdated: true, OldestTested: codexcli.Probe().OldestTested,
		Auth: AuthUnknown, Fix: Codex().Info().Login, SearchPath: m.bin,
	}
	m.write("own/config.toml", `model_provider = "local"`)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	if diff := cmp.Diff(want, m.detect("Codex-CLI", "CODEX_HOME="+filepath.Join(m.home, "own"))); diff != "" {
		t.Error(diff)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 || !signin.Absent(m.home, "own", "litter") {
		t.Error("the probe left files")
	}
}

func TestDetectCustomProviders(t *testing.T) {
	m := newFakeMachine(t)
	m.write("agents/plain", "#!/bin/sh\n[ \"$1\" = --version ] && echo 3.1.4\n")
	m.write("agents/acme", "#!/bin/sh\n[ \"$1\" = -V ] && echo acme 1.0.0\n")
	agents := Detect(t.Context(), DetectOptions{Env: m.env, Custom: []agentrunner.Provider{
		acp.Provider{ID: "plain", Command: "plain"},
		acp.Provider{ID: "acme", Name: "Acme", Command: "acme", Login: "acme login", Probe: probe.Spec{
			OldestTested: "2.0.0", Version: probe.VersionFlag("-V"),
			Auth: func(context.Context, probe.Command) Auth { return AuthSignedOut },
		}},
	}})
	want := []Agent{
		{Provider: "plain", Installed: true, Path: filepath.Join(m.bin, "plain"), Version: "3.1.4", Auth: AuthUnknown, SearchPath: m.bin},
		{
			Provider: "acme", Installed: true, Path: filepath.Join(m.bin, "acme"), Version: "1.0.0", Outdated: true, OldestTested: "2.0.0",
			Auth: AuthSignedOut, Reason: "Acme is not signed in", Fix: "acme login", SearchPath: m.bin,
		},
	}
	if diff := cmp.Diff(want, agents[len(All()):]); diff != "" {
		t.Error(diff)
	}
}

func TestDetectExplainsABrokenAgent(t *testing.T) {
	m := newFakeMachine(t)
	m.install("gemini", `printf 'file.js:1\nSyntaxError: bad %s\n    at x\nNode.js v16\n' "$GEMINI_API_KEY" >&2; exit 7`)
	a := m.detect("gemini", "GEMINI_API_KEY=hunter2-secret")
	if want := "gemini --version: exit status 7: SyntaxError: bad [redacted]"; !a.Installed || a.Reason != want || a.Auth != AuthUnknown {
		t.Errorf("got %+v, want the reason %q", a, want)
	}
}

func TestDetectPiNeedsBothCommands(t *testing.T) {
	m := newFakeMachine(t)
	m.install("pi", fakePiACP)
	if a := m.detect("pi"); a.Installed || a.Reason != PiRPC().Info().Command+" is not installed" {
		t.Errorf("without pi: %+v", a)
	}
	m.install("pi-rpc", `echo run >>"$HOME/runs"; echo 1.2.0`)
	agents := Detect(t.Context(), DetectOptions{Env: m.env, Providers: []string{"pi", "pi-rpc"}})
	if a := agents[0]; a.Version != "0.0.40" || !a.Outdated || agents[1].Version != "1.2.0" {
		t.Errorf("got %+v", agents)
	}
	if runs, _ := os.ReadFile(filepath.Join(m.home, "runs")); string(runs) != "run\n" {
		t.Errorf("pi's runs: %q, want one", runs)
	}
}

func TestDetectRunsProbesTogether(t *testing.T) {
	m := newFakeMachine(t)
	meet := func(mine, other string) string {
		return `: >"$HOME/` + mine + `"; until [ -e "$HOME/` + other + `" ]; do /bin/sleep 0.01; done; echo 9.0.0`
	}
	m.install("codex", meet("a", "b"))
	m.install("gemini", meet("b", "a"))
	for _, a := range Detect(t.Context(), DetectOptions{Env: m.env, Providers: []string{"codex", "gemini"}}) {
		if a.Version != "9.0.0" {
			t.Errorf("got %+v", a)
		}
	}
}

func TestDetectIsBounded(t *testing.T) {
	m := newFakeMachine(t)
	m.install("claude", "/bin/sleep 600")
	opts := DetectOptions{Env: m.env, Providers: []string{"claude"}, Timeout: 100 * time.Millisecond}
	if a := Detect(t.Context(), opts)[0]; !a.Installed || a.Reason != "claude --version: no answer within 100ms" {
		t.Errorf("got %+v", a)
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	opts.Timeout = time.Hour
	if a := Detect(ctx, opts)[0]; !strings.Contains(a.Reason, "canceled") {
		t.Errorf("got %+v", a)
	}
}

func TestDetectAuth(t *testing.T) {
	const (
		secret    = "s3cret-value"
		claudeOut = `echo '{"loggedIn":false}'; exit 1`
		oldCursor = `[ -z "$2" ] || exit 2; echo "User Email    `
	)
	for _, tc := range []struct {
		name, id, script, file, text, env string
		want                              Auth
	}{
		{name: "says yes", id: "claude", script: `echo '{"loggedIn":true}'`, want: AuthSignedIn},
		{name: "says no", id: "claude", script: claudeOut, want: AuthSignedOut},
		{name: "has no such command", id: "claude", script: "exit 1", want: AuthUnknown},
		{name: "key helper", id: "claude", script: claudeOut, file: ".claude/settings.json", text: `{"apiKeyHelper":"x"}`, want: AuthSignedIn},
		{name: "cloud", id: "claude", script: claudeOut, file: ".claude/settings.json", text: `{"env":{"CLAUDE_CODE_USE_BEDROCK":"1"}}`, want: AuthUnknown},
		{name: "stored", id: "claude", script: claudeOut, file: ".claude/.credentials.json", text: `{"claudeAiOauth":{"a":"` + secret + `"}}`, want: AuthSignedIn},
		{name: "key it ignores", id: "codex", env: "OPENAI_API_KEY=" + secret, want: AuthSignedOut},
		{name: "tokens", id: "codex", file: ".codex/auth.json", text: `{"OPENAI_API_KEY":null,"tokens":{"a":"` + secret + `"}}`, want: AuthSignedIn},
		{name: "broken file", id: "codex", file: ".codex/auth.json", text: `{"tokens`, want: AuthUnknown},
		{name: "keyring", id: "codex", file: ".codex/config.toml", text: `cli_auth_credentials_store = "keyring"`, want: AuthUnknown},
		{name: "comment", id: "codex", file: ".codex/config.toml", text: `# model_provider = "x"`, want: AuthSignedOut},
		{name: "email", id: "cursor", script: `echo '{"userEmail":"` + secret + `@example.com"}'`, want: AuthSignedIn},
		{name: "no email", id: "cursor", script: `echo '{"userEmail":null}'`, want: AuthSignedOut},
		{name: "new shape", id: "cursor", script: `echo '{"user":1}'`, want: AuthUnknown},
		{name: "key", id: "cursor", script: `echo '{"userEmail":null}'`, env: "CURSOR_API_KEY=" + secret, want: AuthSignedIn},
		{name: "old build, in", id: "cursor", script: oldCursor + `a@example.com"`, want: AuthSignedIn},
		{name: "old build, out", id: "cursor", script: oldCursor + `Not logged in"`, want: AuthSignedOut},
		{name: "nothing", id: "opencode", want: AuthUnknown},
		{name: "stored", id: "opencode", file: ".local/share/opencode/auth.json", text: `{"x":{"key":"` + secret + `"}}`, want: AuthSignedIn},
		{name: "empty store", id: "pi-rpc", file: ".pi/agent/auth.json", text: `{}`, want: AuthSignedOut},
		{name: "some vendor's key", id: "pi-rpc", env: "VENDOR_API_KEY=" + secret, want: AuthUnknown},
		{name: "nothing", id: "gemini", want: AuthSignedOut},
		{name: "oauth", id: "gemini", file: ".gemini/oauth_creds.json", text: `{}`, want: AuthSignedIn},
	} {
		t.Run(tc.id+"/"+tc.name, func(t *testing.T) {
			m := newFakeMachine(t)
			m.install(tc.id, `[ "$1" != --version ] || { echo 2026.08.11-e8db854; exit; }; `+tc.script)
			if tc.file != "" {
				m.write(tc.file, tc.text)
			}
			a := m.detect(tc.id, tc.env)
			if a.Auth != tc.want || a.Ready() != (tc.want != AuthSignedOut) || a.Version != "2026.08.11-e8db854" {
				t.Errorf("got %+v, want %s", a, tc.want)
			}
			if text, _ := json.Marshal(a); strings.Contains(string(text), secret) {
				t.Errorf("a secret is in %s", text)
			}
		})
	}
}

func TestOlderVersion(t *testing.T) {
	for version, want := range map[string]bool{"1.9.9": true, "1.10.0-beta.1": true, "1.10.0": false, "1.10.1-rc": false, "2.0.0": false, "": false} {
		if got := (probe.Spec{OldestTested: "1.10.0"}).Outdated(version); got != want {
			t.Errorf("%q: got %t", version, got)
		}
	}
}
