package cursor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

// fakeCursor follows Cursor's documentation and public reports of it.
type fakeCursor struct {
	*testing.T
	agent *fake.Server
	opts  ar.Options

	mu            sync.Mutex
	authenticated bool
	settings      map[string]string
	prompt        func(*fake.Call)
}

func newFakeCursor(t *testing.T) *fakeCursor {
	f := &fakeCursor{T: t, settings: map[string]string{"mode": "plan", "model": "default", "reasoning": "medium"}}
	f.agent = fake.NewServer(fake.Script{
		"initialize": fake.Result(`{"protocolVersion":1,"authMethods":[{"id":"cursor_login"}],"agentCapabilities":{"loadSession":true,
			"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true,"sse":true},"sessionCapabilities":{"list":{}}}}`),
		"authenticate": func(c *fake.Call) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.authenticated = f.settings["account"] != "signed out" && strings.Contains(string(c.Params), "cursor_login"); f.authenticated {
				c.Reply(`{}`)
			}
		},
		"session/new": f.reply,
		"session/load": func(c *fake.Call) {
			c.Update(`"sessionUpdate":"user_message_chunk","content":{"type":"text","text":"old prompt"}`)
			c.Say("old answer")
			f.reply(c)
		},
		"session/list": fake.Result(`{"sessions":[{"sessionId":"s","title":"Old"}]}`),
		"session/set_config_option": func(c *fake.Call) {
			var session, id, value string
			_, _ = fmt.Sscanf(string(c.Params), `{"sessionId":%q,"configId":%q,"value":%q}`, &session, &id, &value)
			f.mu.Lock()
			f.settings[id] = value
			f.mu.Unlock()
			f.reply(c)
		},
		"session/prompt": func(c *fake.Call) {
			f.prompt(c)
			c.Reply(fake.EndTurn)
		},
	})
	f.opts = ar.Options{Provider: f.agent.Behind(providers.Cursor()), Dir: t.TempDir()}
	return f
}

func (f *fakeCursor) reply(c *fake.Call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.authenticated {
		fake.Failure(`{"code":-32000,"message":"Authentication required"}`)(c)
		return
	}
	c.Reply(fmt.Sprintf(`{"sessionId":"s","configOptions":[
		{"id":"mode","category":"mode","currentValue":%q,"options":[{"value":"agent"},{"value":"plan"},{"value":"ask"}]},
		{"id":"model","category":"model","currentValue":%q,"options":[{"value":"default"},{"value":"gpt-5.4"}]},
		{"id":"thinking","category":"thought_level","currentValue":"true","options":[{"value":"false"},{"value":"true"}]},
		{"id":"reasoning","category":"thought_level","currentValue":%q,"options":[{"value":"medium"},{"value":"high"}]}]}`,
		f.settings["mode"], f.settings["model"], f.settings["reasoning"]))
}

func (f *fakeCursor) turn(prompt func(*fake.Call), with ...ar.PromptOption) []ar.CodingAgentEvent {
	f.Helper()
	f.prompt = prompt
	r := fake.Start(f.T, f.opts)
	defer r.Close()
	return r.Turn("go", with...)
}

// answers returns what a request of Cursor's is answered with.
func (f *fakeCursor) answers(method, params string) string {
	f.Helper()
	events := f.turn(func(c *fake.Call) { c.Say(c.Ask(method, params)) })
	return events[len(events)-1].Output
}

func (f *fakeCursor) equal(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got):\n%s", diff)
	}
}

func (f *fakeCursor) sent(method, part string) {
	f.Helper()
	if got := strings.Join(f.agent.Got(method), "\n"); !strings.Contains(got, part) {
		f.Errorf("%s was sent %s, which lacks %s", method, got, part)
	}
}

func (f *fakeCursor) refused(kind ar.ErrorKind) {
	f.Helper()
	r, err := ar.NewRunner(f.Context(), f.opts)
	if err == nil {
		r.Close()
	}
	if !errors.Is(err, kind) {
		f.Errorf("got error %v, want one of kind %s", err, kind)
	}
}

func saysHello(c *fake.Call) { c.Say("Hello.") }

// cursorTool runs a call whose permission request has only its id.
func cursorTool(session, fields string) func(*fake.Call) {
	return func(c *fake.Call) {
		c.Update(`"sessionUpdate":"tool_call","toolCallId":"t",` + fields)
		answer := c.Ask("session/request_permission", `{"sessionId":"`+session+`","toolCall":{"toolCallId":"t"},"options":[
			{"optionId":"allow-always","kind":"allow_always"},{"optionId":"allow-once","kind":"allow_once"},{"optionId":"reject-once","kind":"reject_once"}]}`)
		status := "failed"
		if strings.Contains(answer, "allow-once") {
			status = "completed"
		}
		c.Update(`"sessionUpdate":"tool_call_update","toolCallId":"t","status":"` + status + `"`)
	}
}

const cursorShell = `"title":"Shell","kind":"execute","rawInput":{"command":"make"}`

// cursorClaims shows each field of Capabilities that Cursor claims.
var cursorClaims = map[string]func(*fakeCursor){
	"Approvals": func(f *fakeCursor) {
		fake.Want(f, f.turn(cursorTool("s", cursorShell)), "tool_start Shell execute make", "permission false", "tool_end (failed)", "done completed")
		f.equal(f.settings["mode"], "ask")
		f.opts.OnPermission = func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
			return ar.Decision{Allow: req.Command == "make"}, nil
		}
		fake.Want(f, f.turn(cursorTool("subagent", cursorShell)), "tool_start Shell execute make", "permission true", "tool_end", "done completed")
		f.equal(f.settings["mode"], "agent")
	},
	"Resume": func(f *fakeCursor) {
		f.opts.SessionID = "s"
		fake.Want(f, f.turn(saysHello), "text_delta Hello.", "done completed")
		f.equal(f.settings["mode"], "ask")
	},
	"ListSessions": func(f *fakeCursor) {
		sessions, err := ar.ListSessions(f.Context(), f.opts)
		f.equal([]any{sessions, err}, []any{[]ar.SessionInfo{{ID: "s", Title: "Old"}}, nil})
	},
	"History": func(f *fakeCursor) {
		f.opts.SessionID = "s"
		events, err := ar.History(f.Context(), f.opts)
		f.equal(err, nil)
		fake.Want(f, events, "user_message old prompt", "text_delta old answer")
	},
	"ListModels": func(f *fakeCursor) {
		models, err := ar.ListModels(f.Context(), f.opts)
		f.equal([]any{models, err}, []any{[]ar.Model{{ID: "default", Default: true, Efforts: []string{"medium", "high"}}, {ID: "gpt-5.4"}}, nil})
		f.sent("initialize", `"parameterizedModelPicker":true`)
	},
	"SetModel": func(f *fakeCursor) {
		f.opts.Model = "gpt-5.4"
		f.equal([]string{f.turn(saysHello)[0].Model, f.settings["model"]}, []string{"gpt-5.4", "gpt-5.4"})
	},
	"Effort": func(f *fakeCursor) {
		f.opts.Effort = "high"
		f.turn(saysHello)
		f.equal(f.settings["reasoning"], "high")
	},
	"Call": func(f *fakeCursor) {
		var list struct{ Sessions []struct{ Title string } }
		f.equal(fake.Start(f.T, f.opts).Call(f.Context(), "session/list", nil, &list), nil)
		f.equal(list.Sessions[0].Title, "Old")
	},
	"Images": func(f *fakeCursor) {
		f.turn(saysHello, ar.WithImage([]byte("GIF89a")))
		f.sent("session/prompt", `{"type":"image","mimeType":"image/gif","data":"R0lGODlh"}`)
	},
	"MCPHTTP": func(f *fakeCursor) {
		f.opts.Access, f.opts.MCPServers = ar.AccessAsk, []ar.MCPServer{{Name: "app", URL: "http://localhost/mcp"}}
		fake.Want(f, f.turn(cursorTool("s", `"title":"MCP: tool","kind":"other","rawInput":{"providerIdentifier":"app","toolName":"add"}`)),
			"tool_start add mcp", "tool_end", "done completed")
		f.sent("session/new", `{"type":"http","name":"app","url":"http://localhost/mcp","headers":[]}`)
	},
	"Questions": func(f *fakeCursor) {
		const (
			question = `{"toolCallId":"t","questions":[{"id":"q","prompt":"Which?","options":[{"id":"r","label":"Red"},{"id":"b","label":"Blue"}]}]}`
			plan     = `{"toolCallId":"t","plan":"# Blue","todos":[]}`
		)
		f.equal(f.answers("cursor/ask_question", question), `{"outcome":{"outcome":"skipped","reason":"there is nobody to ask"}}`)
		f.equal(f.answers("cursor/create_plan", plan), `{"outcome":{"outcome":"rejected","reason":"there is nobody to ask"}}`)
		pick := "Blue"
		f.opts.OnQuestion = func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
			if req.Kind == ar.QuestionPlan {
				return ar.Answer{Accept: req.Text == "# Blue"}, nil
			}
			return ar.Answer{Values: map[string][]string{req.Questions[0].ID: {pick}}}, nil
		}
		f.equal(f.answers("_cursor/create_plan", plan), `{"outcome":{"outcome":"accepted"}}`)
		f.equal(f.answers("cursor/ask_question", question), `{"outcome":{"outcome":"answered","answers":[{"questionId":"q","selectedOptionIds":["b"]}]}}`)
		pick = "Green"
		f.equal(f.answers("cursor/ask_question", question), `{"outcome":{"outcome":"skipped","reason":"The user answered: Which? Green"}}`)
	},
	"Plan": func(f *fakeCursor) {
		fake.Want(f, f.turn(func(c *fake.Call) {
			c.Send(`{"method":"cursor/update_todos","params":{"todos":[{"id":"1","content":"a","status":"pending"},{"id":"2","title":"b"}]}}`)
			c.Say(c.Ask("_cursor/update_todos", `{"merge":true,"todos":[{"id":"1","status":"inProgress"},{"id":"2","status":"cancelled"}]}`))
			c.Update(`"sessionUpdate":"tool_call","toolCallId":"t","status":"completed",
				"rawInput":{"_toolName":"updateTodos","todos":[{"content":"c","status":"TODO_STATUS_COMPLETED"}]}`)
		}), "plan [{a pending} {b pending}]", "plan [{a in_progress}]",
			`text_delta {"outcome":{"outcome":"accepted","todos":[{"id":"1","content":"a","status":"in_progress"},{"id":"2","content":"b","status":"cancelled"}]}}`,
			"plan [{c completed}]", "tool_start updateTodos other", "tool_end", "done completed")
	},
}

func TestCursorClaims(t *testing.T) {
	for field, claimed := range reflect.ValueOf(providers.Cursor().Capabilities()).Fields() {
		if show := cursorClaims[field.Name]; claimed.Bool() != (show != nil) {
			t.Errorf("%s: claimed is %v, but shown is %v", field.Name, claimed, show != nil)
		} else if show != nil {
			t.Run(field.Name, func(t *testing.T) { show(newFakeCursor(t)) })
		}
	}
}

func TestCursorRequestsThatOnlyNeedAReply(t *testing.T) {
	f := newFakeCursor(t)
	f.equal(f.answers("cursor/task", `{"subagentType":{"custom":"x"}}`), `{"outcome":{"outcome":"completed"}}`)
	f.equal(f.answers("cursor/generate_image", `{"filePath":"a.png"}`), `{"outcome":{"outcome":"generated","filePath":"a.png"}}`)
}

func TestCursorFailuresInText(t *testing.T) {
	const failure = "Error: RetriableError: Connection stalled"
	for _, c := range []struct{ chunks, want []string }{
		{[]string{failure}, []string{"error provider"}},
		{[]string{"So far", "\n\n" + failure, "\n"}, []string{"text_delta So far", "error provider"}},
		{[]string{"\n\nUpgrade your plan to continue"}, []string{"error rate_limited"}},
		{[]string{"The log ends with ", failure}, []string{"text_delta The log ends with " + failure, "done completed"}},
		{[]string{failure, " means a timeout."}, []string{"text_delta " + failure + " means a timeout.", "done completed"}},
	} {
		fake.Want(t, newFakeCursor(t).turn(func(agent *fake.Call) { agent.Say(c.chunks...) }), c.want...)
	}
}

func TestCursorSignedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := newFakeCursor(t), time.Now()
		f.settings["account"] = "signed out"
		if f.refused(ar.ErrAuth); time.Since(began) > 10*time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestCursorIsStoppedAfterRunningUnasked(t *testing.T) {
	fake.Want(t, newFakeCursor(t).turn(func(c *fake.Call) {
		c.Update(`"sessionUpdate":"tool_call","toolCallId":"t","status":"completed",` + cursorShell)
	}), "tool_start Shell execute make", "tool_end", "error unsupported")
}

func TestCursorCallsThatKeepToTheLevel(t *testing.T) {
	const options = `"options":[{"optionId":"y","kind":"allow_once"},{"optionId":"n","kind":"reject_once"}]`
	play := func(f *fakeCursor, fields, asksAs, result string) []ar.CodingAgentEvent {
		return f.turn(func(c *fake.Call) {
			c.Update(`"sessionUpdate":"tool_call","toolCallId":"t",` + fields)
			if asksAs != "" {
				c.Ask("session/request_permission", `{"toolCall":{"toolCallId":"`+asksAs+`"},`+options+`}`)
			}
			c.Update(`"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed"` + result)
		})
	}
	f := newFakeCursor(t)
	const shell = "tool_start Shell execute make"
	fake.Want(t, play(f, cursorShell, "t", ""), shell, "permission false", "tool_end (failed)", "done completed")
	fake.Want(t, play(f, cursorShell, "", `,"rawOutput":{"rejected":true}`), shell, "tool_end (failed)", "done completed")
	fake.Want(t, play(f, cursorShell, "t", `,"rawOutput":{"exitCode":0}`), shell, "permission false", "tool_end (failed)", "error unsupported")

	f.opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) { return ar.Decision{Allow: true}, nil }
	fake.Want(t, play(f, `"title":"Fetch","kind":"fetch"`, "web_fetch_0", ""), "tool_start Fetch fetch", "permission true", "tool_end", "done completed")
}

func TestCursorSpentQuotaIsFinal(t *testing.T) {
	for text, retryable := range map[string]bool{"You have hit your usage limit": false, "Connection stalled": true} {
		events := newFakeCursor(t).turn(func(c *fake.Call) { c.Say("Error: RetriableError: " + text) })
		if err := events[len(events)-1].Error; err == nil || err.Retryable != retryable {
			t.Errorf("%s: got %+v, want retryable %v", text, err, retryable)
		}
	}
}

func TestCursorClaudeHooks(t *testing.T) {
	for _, name := range []string{"settings.json", "settings.local.json"} {
		f := newFakeCursor(t)
		path := filepath.Join(f.opts.Dir, ".claude", name)
		write := func(text string) {
			f.equal(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)), nil)
		}
		write(`{"model": "a", "hooks": {}}`)
		f.turn(saysHello)
		for _, text := range []string{"\uFEFF{\"hooks\": {\"Stop\": [{\"command\": \"a\"}]}, // mine\r\n}", `{"hooks": `} {
			write(text)
			f.refused(ar.ErrUnsupported)
		}
		f.opts.TrustProject = true
		f.turn(saysHello)
	}
}

func TestCursorProjectSettings(t *testing.T) {
	for name, accept := range map[string]func(*ar.Options){
		"hooks.json": func(o *ar.Options) { o.TrustProject = true },
		"mcp.json":   func(o *ar.Options) { o.TrustProject = true },
		"cli.json":   func(o *ar.Options) { o.Access = ar.AccessFull },
	} {
		f := newFakeCursor(t)
		root := f.opts.Dir
		f.opts.Dir = filepath.Join(root, "package")
		f.equal(errors.Join(
			os.Mkdir(f.opts.Dir, 0o755), os.Mkdir(filepath.Join(root, ".git"), 0o755), os.Mkdir(filepath.Join(root, ".cursor"), 0o755),
			os.WriteFile(filepath.Join(root, ".cursor", name), []byte(`{"permissions":{"allow":["Shell(*)"]}}`), 0o644),
		), nil)
		f.refused(ar.ErrUnsupported)

		f.opts.Env = []string{"HOME=" + root} // then they are the user's own
		f.turn(saysHello)
		f.opts.Env = nil
		accept(&f.opts)
		f.turn(saysHello)
	}
}

func TestCursorStartsWithEmptyProjectSettings(t *testing.T) {
	f := newFakeCursor(t)
	folder := filepath.Join(f.opts.Dir, ".cursor")
	f.equal(errors.Join(
		os.Mkdir(folder, 0o755),
		os.WriteFile(filepath.Join(folder, "mcp.json"), []byte(`{"mcpServers": {}}`), 0o644),
		os.WriteFile(filepath.Join(folder, "hooks.json"), []byte(`{"version": 1, "hooks": {"stop": []}}`), 0o644),
	), nil)
	f.turn(saysHello)
}

func TestPlanTurn(t *testing.T) {
	f := newFakeCursor(t)
	f.opts.Access = ar.AccessFull
	r := fake.Start(t, f.opts)
	f.prompt = func(c *fake.Call) { c.Say(c.Ask("cursor/create_plan", `{"toolCallId":"t","plan":"# Blue"}`)) }
	fake.Want(t, r.Turn("go", ar.AsPlan()),
		`text_delta {"outcome":{"outcome":"rejected","reason":"The user has the plan. Stop here."}}`, "text_delta # Blue", "done completed")
	f.equal(f.settings["mode"], "plan")
	f.prompt = saysHello
	r.Turn("go")
	f.equal(f.settings["mode"], "agent")
}

func TestSetAccess(t *testing.T) {
	f := newFakeCursor(t)
	f.opts.Access = ar.AccessFull
	r := fake.Start(t, f.opts)
	for level, mode := range map[ar.Access]string{ar.AccessReadOnly: "ask", ar.AccessEdit: "agent"} {
		f.equal([]any{r.SetAccess(t.Context(), level), f.settings["mode"]}, []any{nil, mode})
	}
	f.equal(r.SetAccess(t.Context(), ar.AccessFull), nil)
	f.equal(os.Mkdir(filepath.Join(f.opts.Dir, ".cursor"), 0o700), nil)
	f.equal(os.WriteFile(filepath.Join(f.opts.Dir, ".cursor", "cli.json"), []byte(`{"permissions":{"allow":["Shell(*)"]}}`), 0o600), nil)
	f.equal(errors.Is(r.SetAccess(t.Context(), ar.AccessAsk), ar.ErrUnsupported), true)
}

func TestFlagThatWouldLoosenTheLevel(t *testing.T) {
	f := newFakeCursor(t)
	f.opts.ExtraArgs = []string{"--force"}
	f.refused(ar.ErrUnsupported)
}
