package copilot_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

func TestCopilotUntrustedProject(t *testing.T) {
	for _, c := range []struct {
		file, text string
		refused    bool
	}{
		{".github/extensions/a/extension.mjs", "", true},
		{".claude/settings.local.json", `{"h\u006foks": {"Stop": [{"command": "a"}]}}`, true},
		{".claude/settings.json", `{"hooks": {"Stop": []}, "enabledPlugins": {"a@b": false}}`, false},
		{".claude/settings.json", `{"enabledPlugins": {"a@b": true}}`, true},
		{".github/hooks/deep/a.json", "{}", true},
		{".github/hooks/pre-commit", "#!/bin/sh", false},
		{".claude/settings.json", `{"model": "a"}`, false},
		{".mcp.json", `{"mcpServers": {/* hidden */ "app": {}}}`, false},
		{".mcp.json", `{"mcpServers": {/* hidden */ "a": {},}}`, false},
		{".mcp.json", `{"mcpServers": {a: {}}}`, true},
		{".mcp.json", `{"mcpServers": {"app": {}}}`, false},
		{".mcp.json", `{"mcpServers": {"other": {}}}`, false},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, c.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(c.text), 0o644)); err != nil {
			t.Fatal(err)
		}
		agent := fake.NewServer(fake.Script{"session/set_mode": fake.Result(`{}`), "session/prompt": fake.Result(fake.EndTurn)})
		_, err := ar.Run(t.Context(), "go", ar.Options{
			Provider: agent.Behind(providers.Copilot()), Dir: dir, MCPServers: []ar.MCPServer{{Name: "app", Command: "a"}}, Env: []string{"PATH=" + dir},
		})
		if c.refused && !errors.Is(err, ar.ErrUnsupported) || !c.refused && err != nil {
			t.Errorf("%s holding %s: got %v", c.file, c.text, err)
		}
	}
}
