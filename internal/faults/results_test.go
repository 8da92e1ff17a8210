package faults

import (
	"fmt"
	"math"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// Cursor's errors that come as text are tested with its dialect, in package providers.
var falseSuccesses = []fault{
	{
		name: "success/an error in the shape of one",
		agent: func(a *fake.Agent) {
			a.Next().Fail(401, "no")
			a.Next().Fail(429, "no")
			a.Next().Fail(400, "the prompt is too long")
			a.Next().Fail(500, "no")
			a.Echo()
		},
		check: func(t *trial) {
			r := t.runner()
			for _, kind := range []ar.ErrorKind{ar.ErrAuth, ar.ErrRateLimited, ar.ErrContextExceeded, ar.ErrProvider} {
				events := t.turn(r, "go")
				if t.wantError(events.err(), kind); events.text() != "" {
					t.Errorf("the error came as text: %q", events.text())
				}
			}
			t.wantText(t.turn(r, "API Error: 401 is what it said"), "API Error: 401 is what it said")
		},
	},
	{
		name:  "success/no updates",
		agent: func(a *fake.Agent) { a.Next().Done() },
		check: func(t *trial) { t.wantStop(t.turn(t.runner(), "go"), ar.StopEmpty) },
	},
	{
		name: "success/an error that is retried", on: on(fake.Claude, fake.Codex, fake.Pi),
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Send(t.Fill(map[string]string{
				fake.Claude: `{"type":"system","subtype":"api_retry","attempt":1,"max_retries":10,"error_status":500,"error":"server_error"}`,
				fake.Codex:  fake.Notification("error", `"willRetry":true,"error":{"message":"Reconnecting... 1/5"}`),
				fake.Pi:     `{"type":"auto_retry_start","attempt":1,"maxAttempts":3,"errorMessage":"500"}`,
			}[a.Protocol]))
			t.Say("fine")
			t.Done()
		},
		check: func(t *trial) {
			events := t.turn(t.runner(), "go")
			if t.wantText(events, "fine"); len(events.of(ar.EventNotice)) != 1 || events.of(ar.EventNotice)[0].Code != ar.NoticeRetry {
				t.Errorf("got notices %+v", events.of(ar.EventNotice))
			}
		},
	},
}

var boundaries = []fault{
	{
		name: "boundary/an end that is not this prompt's", virtual: true,
		agent: func(a *fake.Agent) {
			t := a.Receive()
			if a.Protocol == fake.Pi { // its ends name no prompt, so only their place tells
				t.Send(`{"type":"agent_settled"}`)
			}
			t.Accept()
			t.Begin()
			t.Say("a")
			t.Send(t.Fill(map[string]string{
				fake.ACP:    `{"jsonrpc":"2.0","id":999,"result":{"stopReason":"end_turn"}}` + "\n" + `{"jsonrpc":"2.0","id":1,"result":{"stopReason":"end_turn"}}`,
				fake.Claude: `{"type":"result","subtype":"success","user_message_uuids":["another"]}` + "\n" + `{"type":"result","subtype":"success","origin":{"kind":"task-notification"}}`,
				fake.Codex:  `{"method":"turn/completed","params":{"threadId":"child","turn":{"id":"$TURN","status":"completed"}}}` + "\n" + fake.Notification("turn/completed", `"turn":{"id":"older","status":"completed"}`),
				fake.Pi:     `{"type":"turn_end"}` + "\n" + `{"type":"agent_end"}`,
			}[a.Protocol]))
			time.Sleep(moment)
			t.Say("b")
			t.Done()
		},
		check: says("ab"),
	},
	{
		name: "boundary/the whole turn before the reply, then exit", on: on(fake.Codex, fake.Pi),
		agent: func(a *fake.Agent) {
			t := a.Receive()
			t.Begin()
			t.Say("a", "b")
			t.Done()
			t.Accept()
			a.Exit(0, "")
		},
		check: says("ab"),
	},
	{
		name: "boundary/exit right after the end",
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say(strings.Split(strings.Repeat("ab", 500), "")...)
			t.Done()
			a.Exit(1, "")
		},
		check: says(strings.Repeat("ab", 500)),
	},
}

var texts = []fault{
	{
		name: "text/deltas, then the whole message", on: on(fake.Claude, fake.Codex, fake.Pi),
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say("a", "b")
			t.Whole("ab")
			t.Whole("no deltas")
			t.Whole("no deltas")
			t.Done()
		},
		check: says("abno deltasno deltas"),
	},
	{
		name: "text/the same words twice",
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say("ha", "ha", "haha")
			t.Done()
		},
		check: says("hahahaha"),
	},
	{
		name: "text/a chunk just after the end", virtual: true,
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say("one")
			t.Done()
			time.Sleep(10 * time.Millisecond)
			t.Say("stray")
			a.Echo()
		},
		check: func(t *trial) {
			r := t.runner()
			t.wantText(t.turn(r, "one"), "one")
			t.wantText(t.turn(r, "two"), "two")
		},
	},
}

var usage = []fault{
	{
		name: "usage/cumulative cost", on: on(fake.ACP, fake.Claude),
		agent: func(a *fake.Agent) {
			for _, total := range []string{"0.10", "0.25", "0.45"} {
				if t := a.Next(); a.Protocol == fake.Claude {
					t.End(fake.ClaudeResult(`"subtype":"success","total_cost_usd":` + total))
				} else {
					t.Send(fake.Update(fake.SessionID, `"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"currency":"USD","amount":`+total+`}`))
					t.Done()
				}
			}
		},
		check: func(t *trial) {
			r := t.runner()
			for _, want := range []float64{0.10, 0.15, 0.20} {
				if result, err := r.Run(t.ctx, "go"); err != nil || math.Abs(result.Usage.CostUSD-want) > 1e-9 {
					t.Errorf("got %+v, %v, want a cost of %v", result.Usage, err, want)
				}
			}
		},
	},
	{
		name: "usage/totals after a resume", on: on(fake.Codex),
		agent: func(a *fake.Agent) {
			t := a.Next()
			for _, tokens := range [][2]int{{1100, 100}, {1300, 200}} {
				t.Send(t.Fill(fake.Notification("thread/tokenUsage/updated",
					fmt.Sprintf(`"tokenUsage":{"total":{"inputTokens":%d},"last":{"inputTokens":%d}}`, tokens[0], tokens[1]))))
			}
			t.Done()
		},
		check: func(t *trial) {
			t.opts.SessionID = fake.SessionID
			if result, err := ar.Run(t.ctx, "go", t.opts); err != nil || result.Usage.InputTokens != 300 {
				t.Errorf("got %+v, %v, want 300 tokens", result.Usage, err)
			}
		},
	},
}
