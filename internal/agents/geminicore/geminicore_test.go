package geminicore_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

// shimmed returns an agent that has loaded the shim, and answers a prompt with play.
func shimmed(p ar.Provider, play func(c *fake.Call)) ar.Provider {
	return fake.NewServer(fake.Script{
		"_agentrunner/hello": fake.Result(`{}`), "_agentrunner/opened": fake.Result(`{}`),
		"session/prompt": func(c *fake.Call) {
			play(c)
			c.Reply(fake.EndTurn)
		},
	}).Behind(p)
}

func TestFamilyReadOnlyVerdicts(t *testing.T) {
	for call, allowed := range map[string]bool{
		`"name":"read_file"`:                     true,
		`"name":"write_todos"`:                   true,
		`"name":"note","server":"app"`:           true,
		`"name":"read_file","guarded":true`:      false,
		`"name":"agent","guarded":true`:          false,
		`"name":"write_todos","server":"theirs"`: false,
		`"name":"tool_of_a_later_release"`:       false,
	} {
		verdict := make(chan string, 1)
		agent := shimmed(providers.Gemini(), func(c *fake.Call) { verdict <- c.Ask("_agentrunner/permit", `{"id":"t","input":{},`+call+`}`) })
		if _, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent, MCPServers: []ar.MCPServer{{Name: "app", Command: "a"}}}); err != nil {
			t.Fatal(err)
		}
		if got := <-verdict; strings.Contains(got, `"allow":true`) != allowed {
			t.Errorf("%s: got %s", call, got)
		}
	}
}

func TestFamilyAnswerIsOnlyTheModels(t *testing.T) {
	for reason, want := range map[string]ar.StopReason{"STOP": ar.StopCompleted, "SAFETY": ar.StopRefusal, "MALFORMED_FUNCTION_CALL": ""} {
		agent := shimmed(providers.Gemini(), func(c *fake.Call) {
			c.Say("[MODE_UPDATE] plan")
			c.Ask("_agentrunner/text", `{"id":"m","text":"[MODE_UPDATE] is a marker"}`)
			c.Say("[MODE_UPDATE] is a marker")
			c.Say("A hook has something to say.")
			c.Ask("_agentrunner/called", `{"reason":"`+reason+`"}`)
		})
		result, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent})
		if result.Output != "[MODE_UPDATE] is a marker" || result.StopReason != want || errors.Is(err, ar.ErrProvider) != (want == "") {
			t.Errorf("%s: got %q, %q, %v", reason, result.Output, result.StopReason, err)
		}
	}
}

func TestQwenRefusesSystemSettingsThatItCannotCopy(t *testing.T) {
	system := filepath.Join(t.TempDir(), "settings.json")
	if err := os.WriteFile(system, []byte("// policy\n{"), 0o644); err != nil {
		t.Fatal(err)
	}
	agent := shimmed(providers.Qwen(), func(*fake.Call) {})
	_, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent, Env: []string{"QWEN_CODE_SYSTEM_SETTINGS_PATH=" + system}})
	if !errors.Is(err, ar.ErrInvalidOptions) || !strings.Contains(err.Error(), system) {
		t.Errorf("got %v, want invalid options that name the file", err)
	}
}

func TestRequestThatTrailsACancelledTurn(t *testing.T) {
	for _, p := range []ar.Provider{providers.Gemini(), providers.Qwen()} {
		cancelled := make(chan struct{})
		cancel := sync.OnceFunc(func() { close(cancelled) })
		server := fake.NewServer(fake.Script{
			"session/cancel":     func(*fake.Call) { cancel() },
			"_agentrunner/hello": fake.Result(`{}`), "_agentrunner/opened": fake.Result(`{}`),
			"session/prompt": func(c *fake.Call) {
				c.Ask("_agentrunner/text", `{"id":"m","text":"Once"}`)
				<-cancelled
				c.Reply(`{"stopReason":"cancelled"}`)
			},
		})
		r, err := ar.NewRunner(t.Context(), ar.Options{
			Provider: server.Behind(p), Access: ar.AccessAsk,
			OnPermission: func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
				t.Error("the host was asked")
				return ar.Decision{Allow: true}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		events, err := r.Stream(t.Context(), "go")
		if err != nil {
			t.Fatal(err)
		}
		for e := range events {
			if e.Type == ar.EventTextDelta {
				_ = r.Interrupt(t.Context())
			}
		}
		if got := server.Ask("_agentrunner/permit", `{"id":"t","name":"run_shell_command","input":{"command":"rm x"}}`); !strings.Contains(got, `"allow":false`) {
			t.Errorf("%s: got %s", p.Info().ID, got)
		}
		r.Close()
	}
}

func TestFamilyRefusesFlagsThatOursOverride(t *testing.T) {
	for _, p := range []ar.Provider{providers.Gemini(), providers.Qwen()} {
		for flag, refused := range map[string]bool{"--approval-mode=yolo": true, "--approvalMode": true, "--allowedTools=x": true, "-y": true, "--debug": false} {
			_, err := ar.Run(t.Context(), "go", ar.Options{Provider: shimmed(p, func(*fake.Call) {}), ExtraArgs: []string{flag}})
			if errors.Is(err, ar.ErrUnsupported) != refused {
				t.Errorf("%s %s: got %v", p.Info().ID, flag, err)
			}
		}
	}
}
