package acpadapters

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func TestCodexSettings(t *testing.T) {
	const config, rules = "config.toml", "rules/a.rules"
	for name, c := range map[string]struct {
		file, text string
		access     ar.Access
		// Either the mode is set, or the start is refused with these words.
		mode, refusal string
	}{
		"the default":         {config, `model = "a"`, "", "read-only", ""},
		"full":                {config, "# sandbox_mode = \"read-only\"", ar.AccessFull, "agent-full-access", ""},
		"the user's sandbox":  {config, `sandbox_mode = "workspace-write"`, ar.AccessFull, "workspace-write", ""},
		"a profile":           {config, `default_permissions = "tight"`, ar.AccessFull, "permission-profile:tight", ""},
		"a profile, lower":    {config, `default_permissions = "tight"`, "", "", "default_permissions in"},
		"an approved tool":    {config, "[mcp_servers.a]\ndefault_tools_approval_mode = 'approve'", "", "", "default_tools_approval_mode"},
		"an answering hook":   {"hooks.json", `{"hooks":{"PermissionRequest":[]}}`, ar.AccessEdit, "", "PermissionRequest in"},
		"a rule that forbids": {rules, `prefix_rule(pattern = ["rm"], decision = "forbidden")`, "", "read-only", ""},
		"a rule that allows":  {rules, `prefix_rule(pattern = ["rm"])`, "", "", "the allow rules in"},
		"the same, at full":   {rules, `prefix_rule(pattern = ["rm"])`, ar.AccessFull, "agent-full-access", ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			path := filepath.Join(home, c.file)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.text), 0o600)); err != nil {
				t.Fatal(err)
			}
			agent := fake.NewServer(fake.Script{
				"initialize":       fake.Result(`{"protocolVersion":1,"agentInfo":{"name":"@agentclientprotocol/codex-acp"}}`),
				"session/set_mode": fake.Result(`{}`),
			})
			r, err := ar.NewRunner(t.Context(), ar.Options{
				Provider: agent.Behind(Provider()), Access: c.access, Dir: t.TempDir(), Env: []string{"CODEX_HOME=" + home, "CODEX_CONFIG"},
			})
			if err == nil {
				defer r.Close()
			}
			if c.refusal != "" {
				if !errors.Is(err, ar.ErrUnsupported) || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got error %v, want an unsupported one with %q", err, c.refusal)
				}
			} else if sent := strings.Join(agent.Got("session/set_mode"), ""); err != nil || !strings.Contains(sent, `"`+c.mode+`"`) {
				t.Errorf("got error %v after %s, want the mode %s", err, sent, c.mode)
			}
		})
	}
}
