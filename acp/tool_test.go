package acp_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

const (
	toolCall   = `"sessionUpdate":"tool_call","toolCallId":"t",`
	toolUpdate = `"sessionUpdate":"tool_call_update","toolCallId":"t",`

	allOptions = `{"optionId":"never","kind":"reject_always"},{"optionId":"always","kind":"allow_always"},
		{"optionId":"no","kind":"reject_once"},{"optionId":"yes","kind":"allow_once"}`
	cancelled = `{"outcome":{"outcome":"cancelled"}}`
)

func output(text string) string {
	return `"content":[{"type":"content","content":{"type":"text","text":"` + text + `"}}]`
}

func permission(fields, options string) string {
	return `{"sessionId":"s","toolCall":{"toolCallId":"t",` + fields + `},"options":[` + options + `]}`
}

func selected(id string) string { return `{"outcome":{"outcome":"selected","optionId":"` + id + `"}}` }

func TestToolCalls(t *testing.T) {
	for name, c := range map[string]struct{ updates, want []string }{
		"late input and snapshots": {[]string{
			toolCall + `"title":"bash","kind":"execute","rawInput":{}`,
			toolUpdate + `"title":"ls -l","status":"in_progress","rawInput":{"command":["ls","-l"]}`,
			toolUpdate + output("a"), toolUpdate + output("a"), toolUpdate + output("ab"),
			toolUpdate + `"status":"completed","rawOutput":{"exitCode":3}`,
		}, []string{"tool_start bash execute ls -l", "tool_update a", "tool_update b", "tool_end ab (failed)"}},
		"an end with no start": {
			[]string{toolUpdate + `"status":"failed","rawOutput":{"error":"bad input"}`},
			[]string{"tool_start other other", "tool_end bad input (failed)"},
		},
		"a second end": {
			[]string{toolCall + `"name":"cat","kind":"read","status":"completed","rawOutput":"text"`, toolUpdate + `"status":"failed"`},
			[]string{"tool_start cat read", "tool_end text"},
		},
		"an exit code that is no number": {
			[]string{toolCall + `"title":"sh","kind":"execute","status":"completed","rawOutput":{"exitCode":"?","stdout":"ok"}`},
			[]string{"tool_start sh execute", "tool_end ok"},
		},
		"input as text, each part longer": {[]string{
			toolCall + `"title":"Bash","kind":"execute","status":"pending",` + output(""),
			toolUpdate + `"status":"in_progress",` + output(`{\"command\":\"ma`), toolUpdate + output(`{\"command\":\"make\"}`),
			toolUpdate + `"rawInput":{"command":"make"},` + output(`{\"command\":\"make\"}`),
			toolUpdate + `"status":"failed",` + output(`no\nCommand failed with exit code: 2.`),
		}, []string{"tool_start Bash execute make", "tool_end no\nCommand failed with exit code: 2. (failed)"}},
		"input as text, in pieces": {[]string{
			toolCall + `"title":"Bash","kind":"execute",` + output(`{\"command\":`), toolUpdate + output(`\"make\"}`),
			toolUpdate + `"status":"completed",` + output(`{}`),
		}, []string{"tool_start Bash execute make", "tool_end {}"}},
		"input after the call has begun": {[]string{
			toolCall + `"title":"bash","kind":"execute","status":"in_progress","rawInput":{"cwd":"."}`, toolUpdate + `"rawInput":"{\"cmd\":\"make\"}"`,
			toolUpdate + `"status":"completed","rawOutput":{"output":"no","metadata":{"exit":2}}`,
		}, []string{"tool_start bash execute make", "tool_end no (failed)"}},
		"output that is JSON": {[]string{
			toolCall + `"title":"sh","kind":"execute","status":"in_progress"`, toolUpdate + output(`{\"command\":\"ls\"}`), toolUpdate + `"status":"completed"`,
		}, []string{"tool_start sh execute", `tool_update {"command":"ls"}`, `tool_end {"command":"ls"}`}},
		"lists": {[]string{
			toolCall + `"title":"run","kind":"execute","rawInput":{"commands":["a","b"]}`,
			toolUpdate + `"status":"completed","rawOutput":[{"result":"","error":"no a","success":false},{"result":"b","success":true}]`,
		}, []string{"tool_start run execute a\nb", "tool_end no a\nb (failed)"}},
		"a terminal in the meta": {[]string{
			toolCall + `"title":"sh","kind":"execute","rawInput":{"command":"make"}`,
			toolUpdate + `"_meta":{"terminal_output_delta":{"data":"a"}}`,
			toolUpdate + `"status":"completed","_meta":{"terminal_output":{"data":"b"},"terminal_exit":{"exit_code":1}}`,
		}, []string{"tool_start sh execute make", "tool_update a", "tool_update b", "tool_end ab (failed)"}},
		"an MCP result": {
			[]string{toolCall + `"title":"add","status":"completed","rawOutput":{"content":[{"type":"text","text":"no"}],"isError":true}`},
			[]string{"tool_start add other", "tool_end no (failed)"},
		},
		"never begun": {
			[]string{toolCall + `"title":"rm","kind":"delete"`},
			[]string{"tool_start rm edit", "tool_end The turn ended before this tool did. (failed)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := start(t, turns(sends(c.updates...), sends(c.updates...)), ar.Options{Access: ar.AccessFull})
			for range 2 { // an agent may use an id again
				fake.Want(t, r.Turn("go"), append(c.want, "done completed")...)
			}
		})
	}
}

func TestDiffs(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	_, r := start(t, turns(sends(
		toolCall+`"kind":"edit","content":[{"type":"diff","path":"a","oldText":"x\n","newText":"y\n"},{"type":"diff","path":"b","oldText":null,"newText":"z\n"}]`,
		toolUpdate+`"status":"completed",`+output("ok"),
	)), ar.Options{Dir: dir, Access: ar.AccessEdit})
	events, a, b := r.Turn("go"), filepath.Join(dir, "a"), filepath.Join(dir, "b")
	equal(t, "paths", events[1].Paths, []string{a, b})
	equal(t, "diffs", events[2].Diffs, []ar.Diff{
		{Path: a, Patch: "--- " + a + "\n+++ " + a + "\n@@ -1 +1 @@\n-x\n+y\n"},
		{Path: b, Patch: "--- /dev/null\n+++ " + b + "\n@@ -0,0 +1 @@\n+z\n"},
	})
}

func TestPermissions(t *testing.T) {
	const inside = `"kind":"edit","locations":[{"path":"in"}]`
	for name, c := range map[string]struct {
		access        ar.Access
		before        string
		request, want string
	}{
		"a read":                {ar.AccessReadOnly, "", permission(`"kind":"read","rawInput":{"path":"in"}`, allOptions), selected("yes")},
		"a read outside":        {ar.AccessReadOnly, "", permission(`"kind":"read","rawInput":{"paths":["in","../out"]}`, allOptions), selected("no")},
		"a read of who knows":   {ar.AccessReadOnly, "", permission(`"kind":"read"`, allOptions), selected("no")},
		"a search":              {ar.AccessReadOnly, "", permission(`"kind":"search","rawInput":{"pattern":"/api/"}`, allOptions), selected("yes")},
		"a search outside":      {ar.AccessReadOnly, "", permission(`"kind":"search","rawInput":{"path":".."}`, allOptions), selected("no")},
		"a glob outside":        {ar.AccessReadOnly, "", permission(`"kind":"search","rawInput":{"path":"in","glob":"../../*"}`, allOptions), selected("no")},
		"a command as a search": {ar.AccessReadOnly, "", permission(`"kind":"search","rawInput":{"command":"find . -delete"}`, allOptions), selected("no")},
		"a thought":             {ar.AccessReadOnly, "", permission(`"kind":"think"`, allOptions), selected("yes")},
		"a command as a read":   {ar.AccessReadOnly, "", permission(`"kind":"read","rawInput":{"command":"rm a","path":"a"}`, allOptions), selected("no")},
		"an editor's view":      {ar.AccessReadOnly, "", permission(`"kind":"read","rawInput":{"command":"view","path":"a"}`, allOptions), selected("yes")},
		"a command":             {ar.AccessReadOnly, "", permission(`"kind":"execute"`, allOptions), selected("no")},
		"input as content":      {ar.AccessEdit, `"kind":"edit",` + output(`{\"path\":\"in\"}`), permission(output("May I?"), allOptions), selected("yes")},
		"a harmless command":    {ar.AccessReadOnly, "", permission(`"kind":"read","rawInput":{"command":"git status"}`, allOptions), selected("yes")},
		"a read behind it":      {ar.AccessReadOnly, "", permission(`"kind":"read","rawInput":{"command":"git status","files":["../out"]}`, allOptions), selected("no")},
		"a command behind it":   {ar.AccessReadOnly, "", permission(`"kind":"execute","rawInput":{"command":"git status","commands":"rm a"}`, allOptions), selected("no")},
		"arguments behind it":   {ar.AccessReadOnly, "", permission(`"kind":"execute","rawInput":{"command":"git diff","args":"--output=a"}`, allOptions), selected("no")},
		"a subagent":            {ar.AccessReadOnly, "", permission(`"kind":"think","rawInput":{"task":"Tidy up"}`, allOptions), selected("no")},
		"no kind":               {ar.AccessEdit, "", permission(`"title":"x"`, allOptions), selected("no")},
		"an edit inside":        {ar.AccessEdit, "", permission(inside, allOptions), selected("yes")},
		"described earlier":     {ar.AccessEdit, inside, permission(`"title":"x"`, allOptions), selected("yes")},
		"outside earlier":       {ar.AccessEdit, `"rawInput":{"path":"../out"}`, permission(inside, allOptions), selected("no")},
		"a move to who knows":   {ar.AccessEdit, "", permission(`"kind":"move","locations":[{"path":"in"}]`, allOptions), selected("no")},
		"only allow always":     {ar.AccessFull, "", permission(inside, `{"optionId":"always","kind":"allow_always"},{"optionId":"no","kind":"reject_once"}`), selected("no")},
		"only reject always":    {ar.AccessReadOnly, "", permission(inside, `{"optionId":"yes","kind":"allow_once"},{"optionId":"never","kind":"reject_always"}`), cancelled},
		"an unknown session":    {ar.AccessFull, "", strings.Replace(permission(inside, allOptions), `"s"`, `"other"`, 1), cancelled},
		"no parameters":         {ar.AccessFull, "", "null", cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := start(t, turns(func(agent *call) {
				if c.before != "" {
					agent.Update(toolCall + c.before)
				}
				says(agent.Ask("session/request_permission", c.request))(agent)
			}), ar.Options{Access: c.access, Dir: t.TempDir()})
			equal(t, "the answer", last(r.Turn("go")).Output, c.want)
		})
	}
}

func TestOpenRequestIsWithdrawn(t *testing.T) {
	for name, withdraw := range map[string]func(*fake.Server, fake.Runner){
		"by the agent": func(a *fake.Server, _ fake.Runner) {
			a.Send(`{"method":"$/cancel_request","params":{"requestId":0}}`)
		},
		"by an interrupt":   func(_ *fake.Server, r fake.Runner) { _ = r.Interrupt(context.Background()) },
		"by the tool's end": func(a *fake.Server, _ fake.Runner) { a.Update(toolUpdate + `"status":"failed"`) },
	} {
		t.Run(name, func(t *testing.T) {
			asked, answer := make(chan struct{}), make(chan string, 1)
			agent, r := start(t, turns(func(c *call) {
				answer <- c.Ask("session/request_permission", permission(`"kind":"execute"`, allOptions))
				c.Reply(fake.EndTurn)
			}), ar.Options{OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
				close(asked)
				<-ctx.Done()
				return ar.Decision{}, nil
			}})
			go func() {
				<-asked
				withdraw(agent, r)
			}()
			r.Turn("go")
			if got := <-answer; got != cancelled && (name != "by the tool's end" || got != selected("no")) {
				t.Errorf("the answer is %s", got)
			}
		})
	}
}

func TestUnknownRequestIsAnswered(t *testing.T) {
	_, r := start(t, turns(func(c *call) { says(c.Ask("fs/write_text_file", `{}`))(c) }), ar.Options{})
	if got := last(r.Turn("go")).Output; !strings.Contains(got, "-32601") {
		t.Errorf("the answer is %s", got)
	}
}

func TestExitCodes(t *testing.T) {
	for end, want := range map[string]*int{
		`"status":"completed","rawOutput":{"metadata":{"exit":3}}`:                                                                new(3),
		`"status":"completed","_meta":{"terminal_exit":{"exit_code":0}}`:                                                          new(0),
		`"status":"completed","rawOutput":[{"exitCode":0},{"error":"Command exited with code 3","success":false},{"exitCode":0}]`: new(3),
		`"status":"failed",` + output(`Exit code 3\nno`):                                                                          new(3),
		`"status":"completed",` + output(`Exit code 3`):                                                                           nil,
	} {
		_, r := start(t, turns(sends(toolCall+`"kind":"execute",`+end)), ar.Options{Access: ar.AccessFull})
		events := r.Turn("go")
		equal(t, end, events[len(events)-2].ExitCode, want)
	}
}

func TestRunningCallWithNoInputStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, r := start(t, turns(func(c *call) {
			c.Update(toolCall + `"title":"sh","kind":"execute","status":"in_progress"`)
			time.Sleep(time.Second)
			c.Say("a")
			sends(toolUpdate + `"status":"completed"`)(c)
		}), ar.Options{Access: ar.AccessFull})
		fake.Want(t, r.Turn("go"), "tool_start sh execute", "text_delta a", "tool_end", "done completed")
	})
}

func TestDeniedCallStartsAndEndsOnce(t *testing.T) {
	const remove = `"title":"sh","kind":"execute","rawInput":{"command":"rm a"}`
	denied := []string{"tool_start sh execute rm a", "permission false", "tool_end (failed)"}
	for end, rest := range map[string][]string{
		"failed":    {"done completed"},
		"completed": {"tool_start sh execute rm a", "tool_end", "error unsupported"},
	} {
		_, r := start(t, turns(func(c *call) {
			c.Ask("session/request_permission", permission(remove, allOptions))
			sends(toolUpdate+`"status":"failed"`, toolCall+remove, toolUpdate+`"status":"`+end+`"`)(c)
		}), ar.Options{Access: ar.AccessReadOnly})
		fake.Want(t, r.Turn("go"), append(denied, rest...)...)
	}
}

func TestSeveralWaysToAllowAreAQuestion(t *testing.T) {
	const options = `{"optionId":"drop","name":"Yes, drop it","kind":"allow_once"},{"optionId":"keep","name":"No","kind":"allow_once"},
		{"optionId":"skip","kind":"reject_once"}`
	answers := func(label string) func(context.Context, ar.QuestionRequest) (ar.Answer, error) {
		return func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
			equal(t, "the questions", req.Questions, []ar.Question{{ID: "0", Text: "Drop it?", Choices: []ar.Choice{{Label: "Yes, drop it"}, {Label: "No"}}}})
			return ar.Answer{Values: map[string][]string{"0": {label}}}, nil
		}
	}
	for name, c := range map[string]struct {
		kind, want string
		opts       ar.Options
	}{
		"nobody to ask":   {"other", "skip", ar.Options{Access: ar.AccessFull}},
		"only a decider":  {"other", "skip", ar.Options{OnPermission: allow}},
		"answered":        {"other", "keep", ar.Options{OnQuestion: answers("No")}},
		"not on offer":    {"other", "skip", ar.Options{OnQuestion: answers("Maybe")}},
		"a change":        {"execute", "keep", ar.Options{Access: ar.AccessFull, OnQuestion: answers("No")}},
		"a denied change": {"execute", "skip", ar.Options{OnQuestion: answers("No")}},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := start(t, turns(func(agent *call) {
				agent.Update(toolCall + `"kind":"` + c.kind + `"`)
				answer := agent.Ask("session/request_permission", permission(output("Drop it?"), options))
				if c.kind == "other" {
					agent.Update(toolUpdate + `"status":"completed"`)
				}
				says(answer)(agent)
			}), c.opts)
			end := last(r.Turn("go"))
			equal(t, "the error", end.Error, nil)
			equal(t, "the answer", end.Output, selected(c.want))
		})
	}
}

func TestAnAnswerGetsNoCallPastTheLevel(t *testing.T) {
	const options = `{"optionId":"once","kind":"allow_once"},{"optionId":"turn","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}`
	picksFirst := func(context.Context, ar.QuestionRequest) (ar.Answer, error) {
		return ar.Answer{Values: map[string][]string{"0": {"once"}}}, nil
	}
	for fields, want := range map[string]string{
		`"kind":"read","rawInput":{"path":"../out"}`: "no",
		`"kind":"read"`: "no",
		`"kind":"other","locations":[{"path":"../out"}]`: "no",
		`"rawInput":{"command":"rm a"}`:                  "no",
		`"kind":"read","rawInput":{"path":"in"}`:         "once",
		`"title":"Which?"`:                               "once",
	} {
		for _, announced := range []bool{false, true} {
			_, r := start(t, turns(func(agent *call) {
				if announced {
					agent.Update(toolCall + fields)
				}
				says(agent.Ask("session/request_permission", permission(fields, options)))(agent)
			}), ar.Options{OnQuestion: picksFirst})
			equal(t, fields, last(r.Turn("go")).Output, selected(want))
		}
	}
}

func TestPlanToApproveIsAQuestion(t *testing.T) {
	approves := func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		return ar.Answer{Accept: req.Kind == ar.QuestionPlan && req.Text == "1. Do it."}, nil
	}
	for want, opts := range map[string]ar.Options{"no": {Access: ar.AccessFull}, "yes": {OnQuestion: approves}} {
		_, r := start(t, turns(func(c *call) {
			says(c.Ask("session/request_permission", permission(`"kind":"switch_mode","rawInput":{"plan":"1. Do it."}`, allOptions)))(c)
		}), opts)
		equal(t, "the answer", last(r.Turn("go")).Output, selected(want))
	}
}

func TestRequestShowsTheWholeCall(t *testing.T) {
	for name, c := range map[string]struct{ before, request, want string }{
		"only a description":    {`"title":"sh"`, output("Run rm a"), `execute {"description":"Run rm a"}`},
		"input in parts":        {`"rawInput":{"env":{"A":"b"}}`, `"rawInput":{"command":"pwd"}`, `other {"command":"pwd","env":{"A":"b"}}`},
		"a list":                {`"title":"sh"`, `"rawInput":{"commands":["a","b"]}`, `execute {"commands":["a","b"]}`},
		"a quote across a list": {`"title":"sh"`, `"rawInput":{"commands":["echo '","rm a","'"]}`, `other {"commands":["echo '","rm a","'"]}`},
	} {
		var got string
		_, r := start(t, turns(func(agent *call) {
			agent.Update(toolCall + `"kind":"execute",` + c.before)
			says(agent.Ask("session/request_permission", permission(c.request, allOptions)))(agent)
		}), ar.Options{OnPermission: func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
			got = string(req.Kind) + " " + string(req.Input)
			return ar.Decision{}, nil
		}})
		r.Turn("go")
		equal(t, name, got, c.want)
	}
}
