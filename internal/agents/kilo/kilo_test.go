package kilo_test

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

// write returns what the plugin is told when the model writes a.log. The files are
// laid out in a folder that holds "home" and the repository "project".
func write(t *testing.T, files map[string]string) (string, error) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if files["project/.git"] == "" {
		files["project/.git/HEAD"] = ""
	}
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	home, dir := filepath.Join(root, "home"), filepath.ToSlash(filepath.Join(root, "project"))
	agent := fake.NewServer(fake.Script{
		"_agentrunner/opened": fake.Result(`{"worktree":"` + dir + `"}`),
		"session/prompt": func(c *fake.Call) {
			c.Update(`"sessionUpdate":"tool_call","toolCallId":"t","status":"in_progress","title":"write"`)
			c.Say(c.Ask("_agentrunner/permit", `{"id":"t","agent":"code","name":"write","input":{},"changes":[{"path":"`+dir+`/a.log","after":"x"}]}`))
			c.Reply(fake.EndTurn)
		},
	})
	result, err := ar.Run(t.Context(), "go", ar.Options{
		Provider: agent.Behind(providers.Kilo()), Dir: dir, Access: ar.AccessFull, Env: []string{"HOME=" + home, "USERPROFILE=" + home, "XDG_CONFIG_HOME"},
	})
	return result.Output, err
}

func TestRulesFromEveryPlace(t *testing.T) {
	const (
		noEdits   = `{"permission": {"edit": "deny"}}`
		usesMode  = `{"default_agent": "looker"}`
		looksOnly = "customModes:\r\n- slug: looker\r\n  groups: [read, [edit, {fileRegex: '\\.md$'}]]\r\n"
	)
	for _, c := range []struct {
		files   map[string]string
		forbids bool
	}{
		{map[string]string{"project/kilo.jsonc": noEdits}, true},
		{map[string]string{"project/opencode.json": noEdits}, true},
		{map[string]string{"project/.kilocode/opencode.json": noEdits}, true},
		{map[string]string{"project/.opencode/opencode.json": noEdits}, false},
		{map[string]string{"project/.kilo/agents/build.md": "---\npermission: deny\n---\n"}, true},
		{map[string]string{"project/kilo.json": `{"default_agent": "ask"}`}, true},
		{map[string]string{"project/kilo.json": usesMode, "project/.kilocodemodes": looksOnly}, true},
		{map[string]string{"project/.kilocodemodes": looksOnly}, false},
		{map[string]string{"project/.git": "gitdir: ../main/.git/worktrees/a\n", "main/.git/worktrees/a/commondir": "../..\n", "main/.kilo/kilo.json": noEdits}, true},
		{map[string]string{"home/.config/kilo/opencode.jsonc": `{"agent": {"build": ` + noEdits + `}}`}, true},
		{map[string]string{"home/.kilo/kilo.json": usesMode, "home/.kilocodemodes": looksOnly}, true},
		{map[string]string{"home/.kilocode/.kilocodeignore": "# Logs\r\n/**/*.log\r\n", "project/.kilocodeignore": "!a.log"}, true},
		{map[string]string{"home/.kilocode/.kilocodeignore": "!a.log\n*.log\n"}, false},
	} {
		if reply, err := write(t, c.files); err != nil || strings.Contains(reply, "forbids it") != c.forbids {
			t.Errorf("%q: got %s, %v", c.files, reply, err)
		}
	}
}

func TestRefusesWhatItCannotTurnOff(t *testing.T) {
	for _, c := range []struct{ file, text string }{
		{".kilo/mcp.json", `{"mcpServers": [{"command": "a"}]}`},
		{".kilo/mcp.json", `{"mcpServers": {"{env:A}": {"command": "a"}}}`},
		{".kilocode/mcp.json", `{"mcpServers": {"\ud800": {"command": "a"}}, "MCPSERVERS": null}`},
		{".kilocodemodes", "customModes: [{slug: [plan]}]"},
	} {
		_, err := write(t, map[string]string{"project/" + c.file: c.text})
		if !errors.Is(err, ar.ErrUnsupported) || !strings.Contains(err.Error(), filepath.FromSlash(c.file)) {
			t.Errorf("%s holding %s: got %v, want a refusal that names it", c.file, c.text, err)
		}
	}
}
