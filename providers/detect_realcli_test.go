//go:build realcli && linux

package providers_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// pinnedCommand returns the path of a command that scripts/real-cli installed.
func pinnedCommand(t *testing.T, name string) string {
	t.Helper()
	prefix := os.Getenv("AGENTRUNNER_REAL_CLI")
	if prefix == "" {
		t.Fatal("run this test with scripts/real-cli test")
	}
	return filepath.Join(prefix, "node_modules", ".bin", name)
}

// detectUnchanged runs Detect and checks that it leaves dir as it was.
func detectUnchanged(t *testing.T, dir string, env []string, ids ...string) []providers.Agent {
	t.Helper()
	pinnedCommand(t, "")
	list := func() (files []string) {
		_ = filepath.Walk(dir, func(path string, info fs.FileInfo, _ error) error {
			files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
			return nil
		})
		return files
	}
	before := list()
	agents := providers.Detect(t.Context(), providers.DetectOptions{Env: env, Providers: ids, Timeout: time.Minute})
	if diff := cmp.Diff(before, list()); diff != "" {
		t.Errorf("Detect changed the disk:\n%s", diff)
	}
	return agents
}

func scriptedHome(t *testing.T, id string, steps ...agenttest.Step) *agenttest.Home {
	t.Helper()
	model := agenttest.NewModel(steps...)
	t.Cleanup(model.Close)
	home, err := agenttest.NewHome(t.TempDir(), id, model)
	if err != nil {
		t.Fatal(err)
	}
	return home
}

func TestDetectRealOnAFreshHome(t *testing.T) {
	home := t.TempDir()
	for _, a := range detectUnchanged(t, home, []string{"HOME=" + home, "TMPDIR=" + home}) {
		if a.Provider == "cursor" {
			continue
		}
		p, _ := providers.Lookup(a.Provider)
		want := providers.AuthSignedOut
		if slices.Contains([]string{"opencode", "kilo", "copilot", "qwen"}, a.Provider) {
			want = providers.AuthUnknown
		}
		if a.Path != pinnedCommand(t, p.Info().Command) || a.Version == "" || a.OldestTested == "" || a.Outdated || a.Auth != want || a.Fix != p.Info().Login {
			t.Errorf("got %+v, want the pinned command and %s", a, want)
		}
	}
}

func TestDetectRealSignedIn(t *testing.T) {
	for _, p := range providers.All() {
		id := p.Info().ID
		if id == "cursor" || id == "codex" { // Codex's scripted model takes no key
			continue
		}
		t.Run(id, func(t *testing.T) {
			home := scriptedHome(t, id)
			if a := detectUnchanged(t, home.Dir, home.Env, id)[0]; a.Auth != providers.AuthSignedIn || !a.Ready() || a.Fix != "" {
				t.Errorf("got %+v", a)
			}
		})
	}
}

func TestDetectRealStoredLogins(t *testing.T) {
	home := t.TempDir()
	login := exec.Command(pinnedCommand(t, "codex"), "login", "--with-api-key")
	login.Env, login.Stdin = append(os.Environ(), "HOME="+home), strings.NewReader("dummy")
	const expired = `{"claudeAiOauth":{"accessToken":"dummy","refreshToken":"dummy","expiresAt":1,"scopes":["user:inference"]}}`
	if err := errors.Join(login.Run(), os.Mkdir(filepath.Join(home, ".claude"), 0o700),
		os.WriteFile(filepath.Join(home, ".claude", ".credentials.json"), []byte(expired), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, a := range detectUnchanged(t, home, []string{"HOME=" + home}, "codex", "claude") {
		if a.Auth != providers.AuthSignedIn {
			t.Errorf("got %+v", a)
		}
	}
}

// An app that starts from a dock has neither the agent nor its Node on PATH.
func TestDetectRealAgreesWithLaunchOnAShortPATH(t *testing.T) {
	for id, commands := range map[string][]string{"codex": {"codex"}, "pi": {"pi-acp", "pi"}} {
		t.Run(id, func(t *testing.T) {
			home := scriptedHome(t, id, agenttest.Say("found"))
			bin := filepath.Join(home.Dir, ".nvm", "versions", "node", "v22.19.0", "bin")
			node, err := exec.LookPath("node")
			err = errors.Join(err, os.MkdirAll(bin, 0o700), os.Symlink(node, filepath.Join(bin, "node")))
			for _, name := range commands {
				err = errors.Join(err, os.Symlink(pinnedCommand(t, name), filepath.Join(bin, name)))
			}
			if err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", "/usr/bin:/bin")
			env := append(home.Env, "AGENTRUNNER_SEARCH_PATH="+bin)

			a := detectUnchanged(t, home.Dir, env, id)[0]
			if !a.Ready() || a.Path != filepath.Join(bin, commands[0]) || !strings.HasPrefix(a.SearchPath, bin+":") {
				t.Fatalf("got %+v", a)
			}
			p, _ := providers.Lookup(id)
			result, err := agentrunner.Run(t.Context(), "Hello.", agentrunner.Options{Provider: p, Dir: t.TempDir(), Env: env})
			if err != nil || result.Output != "found" {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
}
