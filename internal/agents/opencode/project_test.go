package opencode_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

// newProject returns a repository with one file.
func newProject(t *testing.T, name, text string) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	err := errors.Join(os.Mkdir(filepath.Join(dir, ".git"), 0o755), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// callTool returns what the plugin is told when the model calls a tool.
func callTool(t *testing.T, opts ar.Options, tool, input string) (string, error) {
	t.Helper()
	opts.Provider = fake.NewServer(fake.Script{
		"_agentrunner/opened": fake.Result(`{}`),
		"session/prompt": func(c *fake.Call) {
			c.Update(`"sessionUpdate":"tool_call","toolCallId":"t","status":"in_progress","title":"` + tool + `"`)
			c.Say(c.Ask("_agentrunner/permit", `{"id":"t","agent":"build","name":"`+tool+`","input":`+input+`,"changes":[{"path":"a","after":"x"}]}`))
			c.Reply(fake.EndTurn)
		},
	}).Behind(providers.OpenCode())
	result, err := ar.Run(t.Context(), "go", opts)
	return result.Output, err
}

func TestOpenCodeRefusesWhatItCannotHold(t *testing.T) {
	for _, c := range []struct{ file, text string }{
		{"opencode.json", `{"permission": {"bash": "never"}}`},
		{"opencode.json", `{"permission": `},
		{"opencode.json", `{"permissions": []}`},
		{"opencode.json", `{"references": {"a": "acme/charts"}}`},
		{".opencode/agent/a.md", "---\npermission: [\n---\n"},
		{".opencode/agent/a.md", "---\npermission: &a {b: *a}\n---\n"},
		{".opencode/agent/deep/a.md", "\ufeff--- JavaScript\n{}\n---\n"},
		{".opencode/commands/a.md", "---js\n{}\n---\n"},
		{".agents/skills/a/SKILL.md", "---js\n{}\n---\n"},
		{".opencode/skills/a.md", "---js\n{}\n---\n"},
	} {
		_, err := callTool(t, ar.Options{Dir: newProject(t, c.file, c.text)}, "todowrite", "{}")
		if !errors.Is(err, ar.ErrUnsupported) || !strings.Contains(err.Error(), filepath.FromSlash(c.file)) {
			t.Errorf("%s holding %q: got %v, want a refusal that names it", c.file, c.text, err)
		}
	}
}

func TestOpenCodeProjectForbidsEdits(t *testing.T) {
	for _, c := range []struct {
		file, text string
		forbids    bool
	}{
		{"opencode.json", "\ufeff{\r\n// no\r\n\"tools\": {\"write\": false},}", true},
		{"opencode.json", `{"default_agent": "plan"}`, true},
		{"opencode.json", `{"agent": {"build": {"disable": true}}}`, true},
		{"opencode.json", `{"default_agent": "own", "agent": {"own": {"tools": {"edit": false}}}}`, true},
		{".opencode/opencode.jsonc", `{"mode": {"build": {"permission": {"edit": "deny"}}}}`, true},
		{".opencode/agents/build.md", "---\r\ndescription: Looks: no more.\r\ntools:\r\n  write: false\r\n---\r\n", true},
		{".opencode/agents/other.md", "---\npermission: deny\n---\n", false},
		{"opencode.json", `{"references": {"a": "../charts"}, "permission": {"bash": "deny"}}`, false},
	} {
		reply, err := callTool(t, ar.Options{Dir: newProject(t, c.file, c.text), Access: ar.AccessFull}, "write", `{"filePath":"a"}`)
		if err != nil || strings.Contains(reply, "forbids it") != c.forbids {
			t.Errorf("%s holding %q: got %s, %v", c.file, c.text, reply, err)
		}
	}
}

func TestOpenCodeGrepOfAFileNamesItsFolder(t *testing.T) {
	outside, err := filepath.EvalSymlinks(newProject(t, "a.txt", ""))
	if err != nil {
		t.Fatal(err)
	}
	asked := make(chan []string, 1)
	opts := ar.Options{Dir: t.TempDir(), OnPermission: func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		asked <- req.Paths
		return ar.Decision{}, nil
	}}
	if _, err := callTool(t, opts, "grep", `{"pattern":"x","path":"`+filepath.ToSlash(outside)+`/a.txt"}`); err != nil || len(asked) == 0 {
		t.Fatalf("the host was not asked: %v", err)
	}
	if paths := <-asked; paths[0] != outside {
		t.Errorf("the host was asked about %q, want %s first", paths, outside)
	}
}

func TestOpenCodeStartsInOrdinaryProjects(t *testing.T) {
	for file, text := range map[string]string{
		".opencode/plugins/.gitkeep":              "",
		".opencode/plugins/README.md":             "Put plugins here.",
		".claude/skills/eleventy/samples/page.md": "---js\n{title: 'Sample'}\n---\n",
		"opencode.json":                           `{"instructions": ["` + strings.Repeat("{a,b}", 60) + `.md"]}`,
	} {
		opts := ar.Options{Dir: newProject(t, file, text), Env: []string{"OPENCODE_CONFIG_CONTENT={/* mine */ \"share\": \"disabled\",}"}}
		if _, err := callTool(t, opts, "todowrite", "{}"); err != nil {
			t.Errorf("with %s: %v", file, err)
		}
	}
}

func TestOpenCodeUsersRulesHoldInATrustedProject(t *testing.T) {
	const global = ".config/opencode/"
	for _, c := range []struct {
		file, text string
		forbids    bool
	}{
		{global + "opencode.jsonc", "\ufeff{// no\r\n\"permission\": {\"edit\": \"deny\"}, \"plugin\": [\"a\"], \"mcp\": 1}", true},
		{global + "config.json", `{"permission": {"edit": "{env:VERDICT}"}, "subagent_depth": {env:DEPTH}}`, true},
		{global + "opencode.json", `{"default_agent": "plan"}`, true},
		{global + "opencode.json", `{"default_agent": "own", "agent": {"own": {"tools": {"write": false}}}}`, true},
		{global + "agents/build.md", "---\npermission:\n  edit: deny\n---\n", true},
		{".opencode/opencode.json", `{"tools": {"edit": false}}`, true},
		{"chosen.json", `{"permission": "deny"}`, true},
		{global + "agents/other.md", "---\npermission: deny\n---\n", false},
		{global + "agents/README.md", "---\n[\n---\n", false},
		{global + "opencode.json", `{"permission": {"edit": "deny"}, "agent": {"build": {"permission": {"edit": "allow"}}}}`, false},
		{global + "opencode.json", "", false},
	} {
		home := newProject(t, c.file, c.text)
		env := []string{"HOME=" + home, "USERPROFILE=" + home, "XDG_CONFIG_HOME", "OPENCODE_CONFIG=" + filepath.Join(home, "chosen.json"), "VERDICT=deny", "DEPTH=2"}
		reply, err := callTool(t, ar.Options{Dir: t.TempDir(), Env: env, TrustProject: true, Access: ar.AccessFull}, "write", `{"filePath":"a"}`)
		if err != nil || strings.Contains(reply, "forbids it") != c.forbids {
			t.Errorf("%s holding %q: got %s, %v", c.file, c.text, reply, err)
		}
	}
}
