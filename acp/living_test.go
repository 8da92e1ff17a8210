package acp_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withModes makes s an agent that opens in the mode "auto".
func withModes(s script) script {
	s["session/new"], s["session/set_mode"] = fake.Result(`{"sessionId":"s","modes":{"currentModeId":"auto"}}`), fake.Result(`{}`)
	return s
}

func modesSet(agent *fake.Server) (modes []string) {
	for _, params := range agent.Got("session/set_mode") {
		modes = append(modes, fake.Decode[struct{ ModeID string }](params).ModeID)
	}
	return modes
}

func TestModesFollowTheLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leaves := sends(`"sessionUpdate":"current_mode_update","currentModeId":"auto"`)
		agent, r := start(t, withModes(turns(leaves, says("a"))), ar.Options{OnPermission: allow, Provider: acp.Provider{
			Modes: map[ar.Access]string{ar.AccessReadOnly: "asks", ar.AccessFull: "free"},
		}})
		for _, level := range []ar.Access{ar.AccessEdit, ar.AccessFull, ar.AccessAsk} {
			must(t, r.SetAccess(t.Context(), level))
		}
		r.Turn("go")
		r.Turn("go")
		equal(t, "modes", modesSet(agent), []string{"asks", "free", "asks", "asks"})

		onlyFull := acp.Provider{AsksFirst: true, Modes: map[ar.Access]string{ar.AccessFull: "free"}}
		wantKind(t, startError(t, withModes(script{}), ar.Options{Provider: onlyFull}), ar.ErrUnsupported)
	})
}

func TestLoweringInMidTurn(t *testing.T) {
	for want, p := range map[ar.StopReason]acp.Provider{
		ar.StopCompleted:   {AsksFirst: true},
		ar.StopInterrupted: {Modes: map[ar.Access]string{ar.AccessReadOnly: "asks", ar.AccessFull: "auto"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var r fake.Runner
			_, r = start(t, withModes(turns(func(c *call) {
				c.Update(toolCall + `"kind":"execute","status":"in_progress","rawInput":{"command":"make"}`)
				synctest.Wait()
				if err := r.SetAccess(t.Context(), ar.AccessReadOnly); err != nil {
					t.Error(err)
				}
				sends(toolUpdate + `"status":"completed"`)(c)
			})), ar.Options{Provider: p, Access: ar.AccessFull})
			equal(t, "the stop reason", last(r.Turn("go")).StopReason, want)
		})
	}
}

func TestUnknownAgentCannotBeLowered(t *testing.T) {
	agent, r := start(t, turns(says("a")), ar.Options{Provider: acp.Provider{}, Access: ar.AccessFull})
	wantKind(t, r.SetAccess(t.Context(), ar.AccessReadOnly), ar.ErrUnsupported)
	fake.Want(t, r.Turn("go", ar.AsPlan()), "error unsupported")
	fake.Want(t, r.Turn("go"), "text_delta a", "done completed")
	equal(t, "prompts", prompts(t, agent), []string{"go"})
}

func TestPlanMode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer string
		plans := func(c *call) {
			answer = c.Ask("session/request_permission", `{"sessionId":"s","toolCall":{"toolCallId":"t","kind":"switch_mode","rawInput":{"plan":"1. Do it."}},
				"options":[{"optionId":"go","kind":"allow_once"},{"optionId":"stay","kind":"reject_once"}]}`)
			says("I shall wait.")(c)
		}
		agent, r := start(t, withModes(turns(plans, says("a"))), ar.Options{Access: ar.AccessFull, Provider: acp.Provider{AsksFirst: true, PlanMode: "plan"}})
		equal(t, "the output", last(r.Turn("how?", ar.AsPlan())).Output, "1. Do it.")
		equal(t, "the answer", answer, `{"outcome":{"outcome":"selected","optionId":"stay"}}`)
		r.Turn("go")
		equal(t, "modes", modesSet(agent), []string{"plan", "auto"})
		equal(t, "prompts", prompts(t, agent), []string{"how?", "go"})
	})
}

// withCommands makes s an agent that lists its commands a second after it has opened.
func withCommands(s script) script {
	s["session/new"] = func(c *call) {
		c.Reply(`{"sessionId":"s"}`)
		time.Sleep(time.Second)
		c.Update(`"sessionUpdate":"available_commands_update","availableCommands":[{"name":"compact","description":"Shorten","input":{"hint":"[focus]"}}]`)
	}
	return s
}

func TestCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, r := start(t, withCommands(script{}), ar.Options{})
		began := time.Now()
		commands, err := r.Commands(t.Context())
		must(t, err)
		equal(t, "commands", commands, []ar.Command{{Name: "compact", Description: "Shorten", Hint: "[focus]"}})
		equal(t, "the wait", time.Since(began), time.Second)
		fake.Want(t, r.Turn("/other", ar.AsCommand()), "error invalid_options")

		_, r = start(t, nil, ar.Options{})
		commands, err = r.Commands(t.Context())
		must(t, err)
		equal(t, "the commands of an agent that lists none", commands, nil)
	})
}

func TestCall(t *testing.T) {
	_, r := start(t, script{"_echo": func(c *call) { c.Reply(string(c.Params)) }}, ar.Options{})
	var got map[string]int
	must(t, r.Call(t.Context(), "_echo", map[string]int{"n": 1}, &got))
	equal(t, "the result", got, map[string]int{"n": 1})
	wantKind(t, r.Call(t.Context(), "_other", nil, nil), ar.ErrProvider)
}

func TestAccount(t *testing.T) {
	const quota = `{"pools":[{"poolId":"plan","meters":[{"meterId":"credit","remaining":3},{"meterId":"week","used":1,"limit":4,"window":"P7D"},
		{"meterId":"short","usedPercent":$,"window":"PT5H","resetsAt":"2030-01-02T03:04:05Z"}]}]}`
	s := turns(func(c *call) {
		c.Send(`{"method":"quota/status_update","params":` + strings.NewReplacer("$", "90", "\n", "").Replace(quota) + `}`)
		says("a")(c)
	})
	s["initialize"] = offers(`"quota":{},"auth":{"status":{}}`)
	s["quota/status"] = fake.Result(strings.Replace(quota, "$", "50", 1))
	s["auth/status"] = fake.Result(`{"accounts":[{"label":"Other"},{"label":"Pro","active":true}]}`)
	_, r := start(t, s, ar.Options{})
	want := ar.Account{Plan: "Pro", Limits: []ar.Limit{
		{Name: "plan/week", WindowMinutes: 10080, Used: 0.25},
		{Name: "plan/short", WindowMinutes: 300, Used: 0.5, ResetsAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)},
	}}
	got, err := r.Account(t.Context())
	must(t, err)
	equal(t, "the account", got, want)
	want.Limits[1].Used = 0.9
	events, isLimits := r.Turn("go"), func(e ar.CodingAgentEvent) bool { return e.Type == ar.EventLimits }
	equal(t, "the event", events[slices.IndexFunc(events, isLimits)].Account, &want)
}

func TestRenameAndDelete(t *testing.T) {
	s := script{
		"initialize":     offers(`"loadSession":true,"sessionCapabilities":{"list":{},"title":{},"delete":{}}`),
		"session/list":   fake.Result(`{"sessions":[{"sessionId":"kept"}]}`),
		"session/delete": fake.Result(`{}`),
		"session/load":   fake.Failure(`{"code":-32603,"message":"Service failure"}`),
		"session/set_title": func(c *call) {
			if strings.Contains(string(c.Params), "kept") {
				c.Reply(`{}`)
			} else {
				c.Fail(-32603, "Service failure")
			}
		},
	}
	agent, opts := behind(s, ar.Options{SessionID: "kept", Env: []string{"HOME=" + t.TempDir()}})
	must(t, ar.RenameSession(t.Context(), opts, "New"))
	equal(t, "renamed", agent.Got("session/set_title"), []string{`{"sessionId":"kept","title":"New"}`})
	must(t, ar.DeleteSession(t.Context(), opts))
	wantKind(t, startError(t, s, ar.Options{SessionID: "kept"}), ar.ErrProvider)

	opts.SessionID = "unknown"
	wantKind(t, ar.RenameSession(t.Context(), opts, "New"), ar.ErrSessionNotFound)
	wantKind(t, ar.DeleteSession(t.Context(), opts), ar.ErrSessionNotFound)
	wantKind(t, startError(t, s, ar.Options{SessionID: "unknown"}), ar.ErrSessionNotFound)
	equal(t, "deleted", agent.Got("session/delete"), []string{`{"sessionId":"kept"}`})
}

func TestEmbeddedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b.pdf")
	must(t, os.WriteFile(path, []byte("%PDF-1"), 0o600))
	takesPDF := func(_ *acp.Conversation, mediaType string) bool { return mediaType == "application/pdf" }
	agent, r := start(t, turns(says("a")), ar.Options{Provider: speaking(acp.Dialect{TakesFile: takesPDF})})
	r.Turn("", ar.WithFile(path))
	if got := agent.Got("session/prompt")[0]; !strings.Contains(got, `/a%20b.pdf","mimeType":"application/pdf","blob":"JVBERi0x"}`) {
		t.Errorf("the prompt lacks the file: %s", got)
	}
}

func TestHistoryTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stamp := func(_ *acp.Conversation, u *acp.Update) bool {
			u.Time = time.Unix(fake.Decode[int64](u.Meta), 0)
			return true
		}
		_, opts := behind(script{"initialize": offers(`"loadSession":true`), "session/load": sends(
			`"sessionUpdate":"user_message_chunk","content":{"type":"text","text":"q"},"_meta":1`,
			`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a"},"_meta":2`,
		)}, ar.Options{SessionID: "s", Provider: speaking(acp.Dialect{Update: stamp})})
		events, err := ar.History(t.Context(), opts)
		must(t, err)
		equal(t, "times", []int64{events[0].Timestamp.Unix(), events[1].Timestamp.Unix()}, []int64{1, 2})
	})
}

func TestOwnTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := acp.Dialect{Extension: func(c *acp.Conversation, method string, _ json.RawMessage) acp.Responder {
			if method == "_begin" {
				c.BeginTurn()
				c.Spend("one", ar.Usage{OutputTokens: 3})
			} else {
				c.EndTurn(acp.PromptResult{}, nil)
			}
			return nil
		}}
		s := turns(says("asked"))
		s["session/cancel"] = func(c *call) { c.Send(`{"method":"_end"}`) }
		background := make(chan ar.CodingAgentEvent, 16)
		agent, r := start(t, s, ar.Options{Provider: speaking(d), OnBackground: func(e ar.CodingAgentEvent) {
			if e.Type == ar.EventDone {
				background <- e
			}
		}})
		agent.Send(`{"method":"_begin"}`)
		synctest.Wait()
		time.AfterFunc(time.Second, func() { agent.Say("own"); agent.Send(`{"method":"_end"}`) })
		fake.Want(t, r.Turn("go"), "text_delta asked", "done completed")
		end := <-background
		equal(t, "its output", end.Output, "own")
		equal(t, "its usage", end.UsageByModel, map[string]ar.Usage{"one": {OutputTokens: 3}})

		agent.Send(`{"method":"_begin"}`)
		synctest.Wait()
		must(t, r.Interrupt(t.Context()))
		equal(t, "the stop reason", (<-background).StopReason, ar.StopInterrupted)
		agent.Send(`{"method":"_begin"}`) // and Close ends this one
		synctest.Wait()
	})
}

func TestRewind(t *testing.T) {
	var agent *fake.Server
	var forgotten string
	p := speaking(acp.Dialect{
		Orderly: true,
		Prompts: func(context.Context, *acp.Conversation) ([]ar.StoredPrompt, error) {
			return []ar.StoredPrompt{{ID: "first", Text: prompts(t, agent)[0]}}, nil
		},
		Forget: func(_ context.Context, _ *acp.Conversation, id string) error { forgotten = id; return nil },
	})
	p.Can = &ar.Capabilities{Rewind: true}
	agent, r := start(t, turns(says("a"), says("b")), ar.Options{Provider: p, SystemPrompt: "Be brief."})
	r.Turn("go")
	must(t, r.Rewind(t.Context(), 1))
	r.Turn("go")
	equal(t, "forgotten", forgotten, "first")
	equal(t, "the prompt after it", prompts(t, agent)[1], prompts(t, agent)[0])
}
