package agenttest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/internal/scratch"
)

func TestHomeHidesTheUsersAccounts(t *testing.T) {
	secrets := []string{"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CODEX_HOME", "XDG_CONFIG_HOME", "HTTP_PROXY", "SOME_NEW_VENDOR_KEY"}
	for _, name := range append(secrets, "ANTHROPIC_API_KEY") {
		t.Setenv(name, "real")
	}
	h, err := NewHome(t.TempDir(), "claude", startModel(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range append(secrets, "HOME="+h.Dir, "ANTHROPIC_API_KEY="+scratch.Key) {
		if !slices.Contains(h.Env, want) {
			t.Errorf("Env lacks %q", want)
		}
	}
	for _, name := range []string{"PATH", "HOME", "ANTHROPIC_API_KEY"} {
		if slices.Contains(h.Env, name) {
			t.Errorf("Env unsets %s", name)
		}
	}
}

func TestHomeKeepsExistingSettings(t *testing.T) {
	dir := t.TempDir()
	config := filepath.Join(dir, ".codex", "config.toml")
	if err := createFile(config, "mine"); err != nil {
		t.Fatal(err)
	}
	if _, err := NewHome(dir, "codex", startModel(t)); err == nil {
		t.Error("NewHome took a folder that has settings")
	}
	if got, _ := os.ReadFile(config); string(got) != "mine" {
		t.Errorf("the settings became %q", got)
	}
}

func TestHomeNamesTheProvidersItKnows(t *testing.T) {
	_, err := NewHome(t.TempDir(), "cursor", startModel(t))
	if err == nil || !strings.Contains(err.Error(), "claude, cline, codex") {
		t.Errorf("got %v, want an error that lists the providers", err)
	}
}
