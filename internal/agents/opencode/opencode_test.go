package opencode_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

func TestOpenCodeToolOfWhichServer(t *testing.T) {
	for tool, want := range map[string]string{
		"app_add":      `{"allow":true}`,
		"app_db_drop":  `{"allow":false,"reason":"access is read-only"}`, // it may be the user's server app.db
		"apple_peel":   `{"allow":false,"reason":"access is read-only"}`,
		"apply_patch":  `{"allow":false,"reason":"access is read-only"}`,
		"apply_colour": `{"allow":true}`,
	} {
		agent := fake.NewServer(fake.Script{
			"_agentrunner/opened": fake.Result(`{"servers":{"app":{"status":"connected"},"app.db":{"status":"connected"},"apply":{"status":"connected"}}}`),
			"session/prompt": func(c *fake.Call) {
				c.Update(`"sessionUpdate":"tool_call","toolCallId":"t","status":"in_progress","title":"` + tool + `"`)
				c.Say(c.Ask("_agentrunner/permit", `{"id":"t","name":"`+tool+`","input":{}}`))
				c.Reply(fake.EndTurn)
			},
		})
		result, err := ar.Run(t.Context(), "go", ar.Options{
			Provider: agent.Behind(providers.OpenCode()), MCPServers: []ar.MCPServer{{Name: "app", Command: "a"}, {Name: "apply", Command: "b"}},
		})
		if err != nil || result.Output != want {
			t.Errorf("%s: got %s, %v, want %s", tool, result.Output, err, want)
		}
	}
}

func TestOpenCodeCallWithoutItsFirstMessage(t *testing.T) {
	agent := fake.NewServer(fake.Script{
		"_agentrunner/opened": fake.Result(`{}`),
		"session/prompt": func(c *fake.Call) {
			c.Update(`"sessionUpdate":"tool_call_update","toolCallId":"t","status":"in_progress","kind":"execute","title":"ls","rawInput":{"command":"ls"}`)
			c.Reply(fake.EndTurn)
		},
	})
	events := fake.Start(t, ar.Options{Provider: agent.Behind(providers.OpenCode())}).Turn("go")
	if !slices.ContainsFunc(events, func(e ar.CodingAgentEvent) bool { return e.Name == "bash" && e.Command == "ls" }) {
		t.Errorf("no event is that of a command: %+v", events)
	}
}

func TestOpenCodeRefusesToStart(t *testing.T) {
	const otherModel = `{"sessionId":"s","configOptions":[{"id":"model","category":"model","currentValue":"opencode/hosted"}]}`
	for cause, c := range map[string]struct {
		env    []string
		script fake.Script
	}{
		"OPENCODE_CONFIG_CONTENT": {env: []string{"OPENCODE_CONFIG_CONTENT={not JSON"}},
		`"local/missing"`: {script: fake.Script{
			"session/new": fake.Result(otherModel), "_agentrunner/opened": fake.Result(`{"configuredModel":"local/missing"}`),
		}},
	} {
		_, err := ar.Run(t.Context(), "go", ar.Options{Provider: fake.NewServer(c.script).Behind(providers.OpenCode()), Env: c.env})
		if !errors.Is(err, ar.ErrInvalidOptions) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want invalid options that name %s", err, cause)
		}
	}
}

func TestOpenCodeProjectPlugins(t *testing.T) {
	for _, c := range []struct {
		file, text string
		refused    bool
	}{
		{".opencode/plugin/a.ts", "", true},
		{"opencode.jsonc", `{"plugin" /* x */ : ["./a.js"]}`, true},
		{".opencode/opencode.json", `{"plug\u0069ns": ["a"], "plugin": []}`, true},
		{"opencode.json", `{"plugin": [], "model": "a/b"}`, false},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, c.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(c.text), 0o644)); err != nil {
			t.Fatal(err)
		}
		agent := fake.NewServer(fake.Script{"_agentrunner/opened": fake.Result(`{}`), "session/prompt": fake.Result(fake.EndTurn)})
		_, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent.Behind(providers.OpenCode()), Dir: dir})
		if c.refused && !errors.Is(err, ar.ErrUnsupported) || !c.refused && err != nil {
			t.Errorf("%s holding %s: got %v", c.file, c.text, err)
		}
	}
}
