package codex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const spawn = `"type":"collabAgentToolCall","id":"task","tool":"spawnAgent","prompt":"Look."`

func TestTranslation(t *testing.T) {
	end := completed("main", "t", "completed")
	tests := map[string]struct {
		lines []string
		want  string
	}{
		"text comes once": {[]string{
			say("main", "t", `a\ud83d`), say("main", "t", `\ude00`),
			item("completed", `"type":"agentMessage","id":"m-main","text":"a😀"`),
			item("completed", `"type":"agentMessage","id":"whole","text":"b"`), end,
		}, "\ntext_delta a😀\ntext_delta b\ndone completed b"},
		"parts of a thought": {[]string{
			note("item/reasoning/summaryTextDelta", "main", "t", `"itemId":"r","delta":"One","summaryIndex":0`),
			note("item/reasoning/summaryTextDelta", "main", "t", `"itemId":"r","delta":"Two","summaryIndex":1`),
			item("completed", `"type":"reasoning","id":"r","summary":["One","Two"]`), say("main", "t", "a"), end,
		}, "\nthinking_start\nthinking_delta One\n\nTwo\nthinking_end\ntext_delta a\ndone completed a"},
		"other turns and threads": {[]string{
			say("main", "old", "x"), completed("main", "old", "failed"),
			started("stranger", "t"), say("stranger", "t", "y"), completed("stranger", "t", "completed"),
			say("main", "t", "a"), end,
		}, "\ntext_delta a\ndone completed a"},
		"what is new is ignored": {[]string{
			note("item/hologram", "main", "t", `"delta":{}`), item("completed", `"type":"hologram","id":"h","text":7,"result":"x"`), end,
		}, "\ndone empty"},
		"a retry retracts": {[]string{
			say("main", "t", "cut"), note("error", "main", "t", `"willRetry":true,"error":{"message":"Reconnecting","additionalDetails":"reset"}`),
			item("completed", `"type":"agentMessage","id":"again","text":"a"`), end,
		}, "\ntext_delta cut\nretract\nnotice retry Reconnecting: reset\ntext_delta a\ndone completed a"},
		"a plan stays the output": {[]string{
			item("completed", `"type":"plan","id":"p","text":"Dig.\n"`), item("completed", `"type":"agentMessage","id":"m","text":"Shall I?"`), end,
		}, "\ntext_delta Dig.\nShall I?\ndone completed Dig. Shall I?"},
		"the cause comes apart from the end": {[]string{
			note("error", "main", "t", `"error":{"message":"No.","codexErrorInfo":"usageLimitExceeded"}`), completed("main", "t", "failed"),
		}, "\nerror rate_limited"},
		"a denial of Codex's own": {[]string{
			item("completed", `"type":"commandExecution","id":"c","command":"rm x","status":"declined","exitCode":-1`), end,
		}, "\ntool_start\npermission codex's own rules forbid it\ntool_end failed The call was denied.\ndone completed"},
		"a subagent starts before it is named, and ends last": {[]string{
			item("started", spawn), started("sub", "s"), say("sub", "s", "x"),
			item("completed", spawn+`,"receiverThreadIds":["sub"]`), say("main", "t", "a"), end,
			note("item/completed", "sub", "s", `"item":{"type":"agentMessage","id":"m-sub","text":"x"}`), completed("sub", "s", "completed"),
		}, "\ntool_start\ntask>text_delta x\ntext_delta a\ntool_end x\ndone completed a"},
		"a subagent gets a second task": {[]string{
			item("completed", spawn+`,"receiverThreadIds":["sub"]`), started("sub", "s1"), completed("sub", "s1", "completed"),
			started("sub", "s2"), end, say("sub", "s2", "x"), completed("sub", "s2", "failed"),
		}, "\ntool_start\ntool_end\ntool_start\ntask/s2>text_delta x\ntool_end failed\ndone completed"},
		"notices come once": {[]string{
			note("mcpServer/startupStatus/updated", "main", "", `"name":"db","status":"failed","error":"gone"`),
			note("mcpServer/startupStatus/updated", "sub", "", `"name":"db","status":"failed","error":"gone again"`),
			item("started", `"type":"contextCompaction","id":"c"`), item("completed", `"type":"contextCompaction","id":"c"`), end,
		}, "\nnotice mcp_failed the MCP server db did not start: gone\nnotice compaction the conversation was summarized to fit the context\ndone empty"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			r := start(t, agentrunner.Options{}, func(s *fake.Peer) {
				begin(s)
				s.Send(test.lines...)
			})
			if diff := cmp.Diff(test.want, outline(play(t, r, nil))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Codex goes on with a goal at once, before the prompt has had time to return.
func TestOwnTurnRightAfterThePrompt(t *testing.T) {
	ends := make(chan event, 1)
	r := start(t, agentrunner.Options{OnBackground: func(e event) {
		if e.Type == agentrunner.EventDone || e.Type == agentrunner.EventError {
			ends <- e
		}
	}}, func(s *fake.Peer) {
		begin(s)
		s.Send(say("main", "t", "a"), completed("main", "t", "completed"), started("main", "own"), say("main", "own", "b"), completed("main", "own", "completed"))
	})
	if got := outline(play(t, r, nil)) + outline([]event{<-ends}); got != "\ntext_delta a\ndone completed a\ndone completed b" {
		t.Error(got)
	}
}

// The settings of full access stay until the next prompt.
func TestOwnTurnAfterALoweringIsStopped(t *testing.T) {
	lowered, ends := make(chan struct{}), make(chan event, 1)
	r := start(t, agentrunner.Options{Access: agentrunner.AccessFull, OnBackground: func(e event) {
		if e.Type == agentrunner.EventDone || e.Type == agentrunner.EventError {
			ends <- e
		}
	}}, func(s *fake.Peer) {
		s.Reply(s.Await("go/on"), "{}")
		<-lowered
		s.Send(started("main", "own"))
		s.Await("turn/interrupt")
		s.Send(completed("main", "own", "interrupted"))
	})
	err := errors.Join(r.SetAccess(t.Context(), agentrunner.AccessReadOnly), r.Call(t.Context(), "go/on", nil, nil))
	if close(lowered); err != nil {
		t.Fatal(err)
	}
	if got := outline([]event{<-ends}); got != "\ndone interrupted" {
		t.Error(got)
	}
}

func TestGrantDoesNotOutliveALowering(t *testing.T) {
	allow := func(context.Context, agentrunner.PermissionRequest) (agentrunner.Decision, error) {
		return agentrunner.Decision{Allow: true}, nil
	}
	r := start(t, agentrunner.Options{OnPermission: allow}, func(s *fake.Peer) {
		begin(s)
		s.Send(request("item/permissions/requestApproval", "main", `"itemId":"p","permissions":{"network":{}}`))
		s.Await("turn/interrupt")
		s.Send(completed("main", "t", "interrupted"))
	})
	events := play(t, r, func(e event) {
		if e.Type != agentrunner.EventToolEnd {
			return
		}
		if err := r.SetAccess(t.Context(), agentrunner.AccessReadOnly); err != nil {
			t.Error(err)
		}
	})
	if end := events[len(events)-1]; end.StopReason != agentrunner.StopInterrupted {
		t.Errorf("the turn ends as %+v", end)
	}
}

func TestTurnBeforeItsReply(t *testing.T) {
	r := start(t, agentrunner.Options{}, func(s *fake.Peer) {
		s.Await("turn/start")
		s.Send(started("main", "t"), say("main", "t", "a"), completed("main", "t", "completed"))
		s.Close()
	})
	if got := outline(play(t, r, nil)); got != "\ntext_delta a\ndone completed a" {
		t.Error(got)
	}
}

func TestUsage(t *testing.T) {
	usage := func(turn string, total, last int) string {
		return note("thread/tokenUsage/updated", "main", turn, fmt.Sprintf(`"tokenUsage":{"total":{"inputTokens":%d},"last":{"inputTokens":%d}}`, total, last))
	}
	for name, lines := range map[string][]string{
		"no baseline":         {usage("t", 1100, 100), usage("t", 1300, 200)},
		"replayed baseline":   {usage("old", 1000, 900), usage("t", 1000, 900), usage("t", 1300, 300)},
		"zeroed by overflows": {usage("t", 1100, 100), usage("t", 0, 0), usage("t", 200, 200)},
	} {
		r := start(t, agentrunner.Options{}, func(s *fake.Peer) {
			begin(s)
			s.Send(append(lines, completed("main", "t", "completed"))...)
		})
		events := play(t, r, nil)
		if got := events[len(events)-1].Usage; got == nil || got.InputTokens != 300 {
			t.Errorf("%s: the usage is %+v, want 300 input tokens", name, got)
		}
	}
}

func TestInterruptIsRepeated(t *testing.T) {
	accepted, killed := make(chan struct{}), make(chan fake.Message, 1)
	r := start(t, agentrunner.Options{OnBackground: func(e event) { t.Errorf("the background got %+v", e) }}, func(s *fake.Peer) {
		s.Reply(s.Await("turn/start"), `{"turn":{"id":"t"}}`)
		close(accepted)
		s.Send(fmt.Sprintf(`{"id":%s,"error":{"code":-32600,"message":"no active turn to interrupt"}}`, s.Await("turn/interrupt").ID))
		s.Send(started("main", "t"))
		s.Reply(s.Await("turn/interrupt"), "{}")
		s.Send(completed("main", "t", "interrupted"))
		clean := s.Await("thread/backgroundTerminals/clean")
		killed <- clean
		s.Reply(clean, "{}")

		next := s.Await("turn/start")
		s.Send(say("main", "t", "stray"))
		s.Reply(next, `{"turn":{"id":"u"}}`)
		s.Send(say("main", "u", "a"), completed("main", "u", "completed"))
	})
	got := outline(play(t, r, func(e event) {
		if e.Type == agentrunner.EventSession {
			<-accepted
			_ = r.Interrupt(t.Context())
		}
	}))
	if got += outline(play(t, r, nil)); got != "\ndone interrupted\ntext_delta a\ndone completed a" || len(killed) != 1 {
		t.Errorf("%s\ncommands were killed %d times", got, len(killed))
	}
}

func TestRejectedKeyIsNotRetried(t *testing.T) {
	r := start(t, agentrunner.Options{}, func(s *fake.Peer) {
		begin(s)
		s.Send(note("error", "main", "t", `"willRetry":true,"error":{"message":"Reconnecting","codexErrorInfo":{"responseStreamDisconnected":{"httpStatusCode":401}}}`))
		s.Await("turn/interrupt")
		s.Send(completed("main", "t", "interrupted"))
	})
	if got := outline(play(t, r, nil)); got != "\nerror auth" {
		t.Error(got)
	}
}

// Codex stores a steer that comes as the turn ends, and the model never sees it.
func TestSteerThatIsOnlyStoredIsSentAgain(t *testing.T) {
	r := start(t, agentrunner.Options{}, func(s *fake.Peer) {
		begin(s)
		s.Send(say("main", "t", "a"))
		var steer SteerParams
		_ = json.Unmarshal(s.Await("turn/steer").Params, &steer)
		s.Send(item("completed", `"type":"userMessage","id":"u","clientId":"`+steer.ClientUserMessageID+`"`), completed("main", "t", "completed"))
		var next TurnParams
		prompt := s.Await("turn/start")
		if json.Unmarshal(prompt.Params, &next) == nil {
			s.Reply(prompt, `{"turn":{"id":"u"}}`)
			s.Send(note("item/agentMessage/delta", "main", "u", `"itemId":"n","delta":"`+next.Input[0].Text+`"`), completed("main", "u", "completed"))
		}
	})
	got := outline(play(t, r, func(e event) {
		if e.Text == "a" {
			_ = r.Steer(t.Context(), "left")
		}
	}))
	if got != "\ntext_delta a\ntext_delta left\ndone completed left" {
		t.Error(got)
	}
}

func TestRequests(t *testing.T) {
	const (
		command = "item/commandExecution/requestApproval"
		ls      = `"itemId":"c","command":"/bin/bash -lc ls"`
		accept  = `{"decision":"accept"}`
		decline = `{"decision":"decline"}`
	)
	tests := []struct {
		access     agentrunner.Access
		line, want string
	}{
		{"", request(command, "main", ls), accept},
		{"", request(command, "main", ls+`,"additionalPermissions":{"network":{}}`), decline},
		{"", request(command, "main", ls+`,"kind":"writeStdin"`), decline},
		{agentrunner.AccessFull, request(command, "stranger", ls), decline},
		{agentrunner.AccessEdit, request("item/fileChange/requestApproval", "main", `"itemId":"unannounced"`), decline},
		{"", request("item/permissions/requestApproval", "main", `"itemId":"p","permissions":{"network":{}}`), `{"permissions":{},"scope":"turn"}`},
		{agentrunner.AccessFull, request("item/permissions/requestApproval", "main", `"itemId":"p","permissions":{"network":{}}`), `{"permissions":{"network":{}},"scope":"turn"}`},
		{"", request("item/tool/requestUserInput", "main", `"questions":[{"id":"q","question":"Why?"}]`), `{"answers":{}}`},
		{agentrunner.AccessFull, request("mcpServer/elicitation/request", "main", `"serverName":"db","message":"Sure?"`), `{"action":"decline"}`},
		{"", request("item/hologram", "main", ls), `{"code":-32601,"message":"method not found: \"item/hologram\""}`},
	}
	for _, test := range tests {
		var got fake.Message
		play(t, start(t, agentrunner.Options{Access: test.access}, func(s *fake.Peer) {
			begin(s)
			s.Send(test.line)
			got = s.Await("")
			s.Send(completed("main", "t", "completed"))
		}), nil)
		if got.Answer != test.want || got.ID != "0" {
			t.Errorf("%s\ngot the reply %s, want %s", test.line, got.Answer, test.want)
		}
	}
}

func TestWithdrawnRequestEndsItsContext(t *testing.T) {
	asked := make(chan struct{})
	wait := func(ctx context.Context, _ agentrunner.PermissionRequest) (agentrunner.Decision, error) {
		close(asked)
		<-ctx.Done()
		return agentrunner.Decision{Allow: true}, nil
	}
	var got fake.Message
	play(t, start(t, agentrunner.Options{OnPermission: wait}, func(s *fake.Peer) {
		begin(s)
		s.Send(request("item/commandExecution/requestApproval", "main", `"itemId":"c","command":"make"`))
		<-asked
		s.Send(note("serverRequest/resolved", "main", "", `"requestId":0`))
		got = s.Await("")
		s.Send(completed("main", "t", "completed"))
	}), nil)
	if got.Answer != `{"decision":"decline"}` {
		t.Errorf("the reply is %s", got.Answer)
	}
}

func TestTurnErrors(t *testing.T) {
	tests := []struct{ info, message, want string }{
		{`{"httpConnectionFailed":{"httpStatusCode":401}}`, "No.", "auth: No. false"},
		{`{"httpConnectionFailed":{"httpStatusCode":404}}`, "No.", "provider: No. false"},
		{`{"httpConnectionFailed":{"httpStatusCode":null}}`, "No.", "provider: No. true"},
		{`{"responseTooManyFailedAttempts":{"httpStatusCode":429}}`, "No.", "rate_limited: No. true"},
		{`"contextWindowExceeded"`, "No.", "context_exceeded: No. false"},
		{`"internalServerError"`, "No.", "provider: No. true"},
		{`"other"`, `{"error":{"message":"Bad field."}}`, "provider: Bad field. false"},
		{`"other"`, "Incomplete response returned, reason: max_output_tokens", "max_tokens"},
	}
	for _, test := range tests {
		reason, err := (&TurnError{Message: test.message, Info: json.RawMessage(test.info)}).outcome()
		got := string(reason)
		if err != nil {
			got = fmt.Sprint(err, " ", err.Retryable)
		}
		if got != test.want {
			t.Errorf("%s %s: got %q, want %q", test.info, test.message, got, test.want)
		}
	}
}

func TestSilentThinkingAfterARetryIsNoFailure(t *testing.T) {
	const limit = 200 * time.Millisecond
	r := start(t, agentrunner.Options{RetryTimeout: limit}, func(s *fake.Peer) {
		begin(s)
		s.Send(note("error", "main", "t", `"willRetry":true,"error":{"message":"Reconnecting"}`), item("started", `"type":"reasoning","id":"r"`))
		time.Sleep(2 * limit)
		s.Send(say("main", "t", "Thought out."), completed("main", "t", "completed"))
	})
	if result, err := r.Run(t.Context(), "Go."); err != nil || result.Output != "Thought out." {
		t.Errorf("got %q and %v", result.Output, err)
	}
}
