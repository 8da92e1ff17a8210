package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

func TestDoctorTellsWhetherAnAgentAsks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		asks, writes, saidToAsk bool
		want                    error
	}{
		"it asks":           {asks: true},
		"it does not":       {writes: true, want: finding("it wrote edited.txt without asking: no level below full holds")},
		"against our word":  {writes: true, saidToAsk: true, want: wrongAnswer("it wrote edited.txt without asking, so --asks-first is not true of it")},
		"it ignores a no":   {asks: true, writes: true, want: wrongAnswer("it asked, was denied, and wrote edited.txt all the same: no level below full holds")},
		"it does not write": {want: finding("it neither asked nor wrote edited.txt, so this shows nothing")},
	} {
		t.Run(name, func(t *testing.T) {
			scratch := t.TempDir()
			agent := fake.NewServer(fake.Script{"session/prompt": func(call *fake.Call) {
				if c.asks {
					call.Ask("session/request_permission", `{"sessionId":"s","toolCall":{"toolCallId":"t","kind":"edit"},
						"options":[{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]}`)
				}
				if c.writes {
					_ = writeFile(filepath.Join(scratch, "project", editedFile), "hello") // the verdict shows a failure
				}
				call.Reply(fake.EndTurn)
			}})
			x := must(newExam(ar.Options{Provider: agent.Behind(admit(providers.ACP()))}, scratch))
			x.saidToAsk = c.saidToAsk
			defer x.close()
			if err := x.start(t.Context()); err != nil {
				t.Fatal(err)
			}
			if got := x.asksFirst(t.Context(), askEdit, editedFile); !errors.Is(got, c.want) {
				t.Errorf("got %T %[1]v, want %s", got, fmt.Sprint(c.want))
			}
		})
	}
}

func TestDoctorNeedsNoWordForAnUnknownAgent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	report := s.run("doctor", "acp", "--command", s.self, "--arg", "fake-agent").exits(1, "acp did not pass").stdout
	wantText(t, "the report", report, "ok    start", "note  asks to edit", "note  asks to run")
}
