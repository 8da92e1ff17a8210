package kimi

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// start runs a fake with the shim, whose answer to a prompt is what turn returns.
func start(t *testing.T, opts agentrunner.Options, turn func(*fake.Call) string) fake.Runner {
	t.Helper()
	empty := fake.Result(`{}`)
	opts.Env = []string{"HOME=" + t.TempDir()}
	opts.Provider = fake.NewServer(fake.Script{
		shim.Prefix + "hello": empty, shim.Prefix + "opened": empty, "session/set_config_option": empty,
		"session/prompt": func(c *fake.Call) {
			c.Send(`{"method":"` + shim.Prefix + `text","params":{"text":` + fake.Quote(turn(c)) + `}}`)
			c.Reply(fake.EndTurn)
		},
	}).Behind(Provider())
	return fake.Start(t, opts)
}

func wantAnswer(t *testing.T, r fake.Runner, want string) {
	t.Helper()
	events := r.Turn("go")
	if end := events[len(events)-1]; !strings.Contains(end.Output, want) {
		t.Errorf("the agent got %q (error %v), want %s", end.Output, end.Error, want)
	}
}

func TestCallsWithOneIDAreJudgedApart(t *testing.T) {
	r := start(t, agentrunner.Options{}, func(c *fake.Call) string {
		c.Ask(shim.Prefix+"permit", `{"id":"1","name":"TodoList"}`)
		return c.Ask(shim.Prefix+"permit", `{"id":"1","name":"Bash","input":{"command":"rm a"}}`)
	})
	wantAnswer(t, r, `"allow":false`)
}

func TestOnlyTheHostPicksAnApproach(t *testing.T) {
	for want, answer := range map[string]agentrunner.Answer{
		"plan_approve":         {Accept: true},
		"plan_opt_1":           {Values: map[string][]string{"approach": {"Keep"}}},
		"plan_reject_and_exit": {},
	} {
		onQuestion := func(context.Context, agentrunner.QuestionRequest) (agentrunner.Answer, error) { return answer, nil }
		r := start(t, agentrunner.Options{OnQuestion: onQuestion}, func(c *fake.Call) string {
			return c.Ask("session/request_permission", `{"toolCall":{"toolCallId":"0:1","title":"ExitPlanMode"},"options":[
				{"optionId":"plan_opt_0","name":"Drop","kind":"allow_once"},{"optionId":"plan_opt_1","name":"Keep","kind":"allow_once"}]}`)
		})
		wantAnswer(t, r, want)
	}
}

func TestLoweringIsRefusedWithALinkedSkill(t *testing.T) {
	dir, key := t.TempDir(), filepath.Join(t.TempDir(), "key")
	skill := filepath.Join(dir, ".agents", "skills", "key.md")
	for _, err := range []error{os.WriteFile(key, nil, 0o600), os.MkdirAll(filepath.Dir(skill), 0o700), os.Mkdir(filepath.Join(dir, ".git"), 0o700)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(key, skill); err != nil {
		t.Skip("this system makes no links:", err)
	}
	r := start(t, agentrunner.Options{Dir: dir, Access: agentrunner.AccessFull}, nil)
	if err := r.SetAccess(t.Context(), agentrunner.AccessEdit); err == nil || !strings.Contains(err.Error(), "key.md") {
		t.Errorf("got %v, want an error that names the link", err)
	}
}
