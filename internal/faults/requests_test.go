package faults

import (
	"context"
	"fmt"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// repeats sends a request and says the host's reply.
func repeats(requests map[string]string) func(*fake.Agent) {
	return func(a *fake.Agent) {
		t := a.Next()
		t.Say(a.Request(t.Fill(requests[a.Protocol])).Line)
		t.Done()
	}
}

// replies checks the reply that the agent repeats, under a host that allows all
// that it is asked or none.
func replies(allow bool, want map[string]string) func(*trial) {
	return func(t *trial) {
		t.opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			return ar.Decision{Allow: allow, Remember: true}, nil
		}
		if got := t.turn(t.runner(), "go").text(); !strings.Contains(got, want[t.protocol]) {
			t.Errorf("got the reply %s, want %s", got, want[t.protocol])
		}
	}
}

func acpPermission(session string, kinds ...string) string {
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf(`{"optionId":"%s","name":"Allow","kind":"%[1]s"}`, kind)
	}
	return `{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{"sessionId":"` + session +
		`","toolCall":{"toolCallId":"t","kind":"execute"},"options":[` + strings.Join(kinds, ",") + `]}}`
}

func asks(a *fake.Agent) {
	for {
		t := a.Next()
		t.StartTool("t", "make")
		t.Ask("t", "make")
		answer := make(chan bool, 1)
		go func() { answer <- t.Allowed() }()
		select {
		case allowed := <-answer:
			t.EndTool("t", "")
			t.Say(fmt.Sprint(allowed))
			t.Done()
		case <-t.Interrupts:
			note("answers", fmt.Sprint(<-answer))
			t.Aborted()
		}
	}
}

var requests = []fault{
	{
		name: "request/unknown method",
		agent: repeats(map[string]string{
			fake.ACP:    `{"jsonrpc":"2.0","id":0,"method":"future/thing"}`,
			fake.Codex:  `{"id":0,"method":"future/thing","params":{}}`,
			fake.Claude: `{"type":"control_request","request_id":"r","request":{"subtype":"future"}}`,
			fake.Pi:     `{"type":"extension_ui_request","id":"r","method":"future","title":"?"}`,
		}),
		check: replies(true, map[string]string{
			fake.ACP: `"id":0,"error":{"code":-32601`, fake.Codex: `"id":0,"error":{"code":-32601`,
			fake.Claude: `"subtype":"error","request_id":"r"`, fake.Pi: `"id":"r","cancelled":true`,
		}),
	},
	{
		name: "request/unknown session", on: on(fake.ACP, fake.Codex),
		agent: repeats(map[string]string{
			fake.ACP:   acpPermission("another", "allow_once", "reject_once"),
			fake.Codex: `{"id":7,"method":"item/commandExecution/requestApproval","params":{"threadId":"another","turnId":"x","itemId":"t","command":"make"}}`,
		}),
		check: replies(true, map[string]string{fake.ACP: `"id":"p","result":{"outcome":{"outcome":"cancelled"}}`, fake.Codex: `"id":7,"result":{"decision":"decline"}`}),
	},
	{
		name: "request/options in odd order", on: on(fake.ACP),
		agent: repeats(map[string]string{fake.ACP: acpPermission("$SESSION", "allow_always", "reject_once", "allow_once")}),
		check: replies(true, map[string]string{fake.ACP: `"optionId":"allow_once"`}),
	},
	{
		name: "request/no way to reject", on: on(fake.ACP),
		agent: repeats(map[string]string{fake.ACP: acpPermission("$SESSION", "allow_once", "allow_always")}),
		check: replies(false, map[string]string{fake.ACP: `"outcome":"cancelled"`}),
	},
	{
		name: "request/no way to allow once", on: on(fake.ACP),
		agent: repeats(map[string]string{fake.ACP: acpPermission("$SESSION", "allow_always", "reject_once")}),
		check: replies(true, map[string]string{fake.ACP: `"optionId":"reject_once"`}),
	},
	{name: "request/the handler panics", agent: asks, check: func(t *trial) {
		calls := make(chan bool, 2)
		calls <- false
		calls <- true
		t.opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			if !<-calls {
				panic("a bug in the host")
			}
			return ar.Decision{Allow: true}, nil
		}
		r := t.runner()
		t.wantText(t.turn(r, "go"), "false")
		t.wantText(t.turn(r, "go"), "true")
	}},
	{name: "request/the handler blocks", agent: asks, check: func(t *trial) {
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		t.opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			cancel()
			<-t.ctx.Done()
			return ar.Decision{Allow: true}, nil
		}
		events := t.watch(ctx, t.runner(), "go", func(event) {})
		if t.wantError(events.err(), ar.ErrCanceled); strings.Contains(t.notes("answers")+events.text(), "true") || len(events.of(ar.EventPermission)) != 1 {
			t.Errorf("the request was not denied: %+v", events)
		}
	}},
}
