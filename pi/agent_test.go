package pi_test

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/pi"
)

func TestOutcomes(t *testing.T) {
	failed := func(message string) string { return ended(`"stopReason":"error","errorMessage":"` + message + `"`) }
	for name, tt := range map[string]struct {
		lines  []string
		output string
		reason ar.StopReason
		kind   ar.ErrorKind
	}{
		"deltas and then the whole": {lines: []string{speaking, delta("a"), delta("a"), ended(`"content":[{"type":"text","text":"aa"}]`)}, output: "aa", reason: ar.StopCompleted},
		"no deltas":                 {lines: []string{ended(`"content":[{"type":"text","text":"whole"}]`)}, output: "whole", reason: ar.StopCompleted},
		"the last of two messages":  {lines: []string{speaking, delta("first"), ended(`"content":[]`), speaking, delta("second")}, output: "second", reason: ar.StopCompleted},
		"half an emoji":             {lines: []string{delta(`\ud83d`), delta(`\ude00`)}, output: "😀", reason: ar.StopCompleted},
		"drift":                     {lines: []string{`{"type":"new","id":7,"result":"x"}`, ended(`"usage":"none","content":"text"`)}, output: "text", reason: ar.StopCompleted},
		"nothing":                   {reason: ar.StopEmpty},
		"token limit":               {lines: []string{delta("cut"), ended(`"stopReason":"length"`)}, output: "cut", reason: ar.StopMaxTokens},
		"content filter":            {lines: []string{failed("Provider finish_reason: content_filter")}, reason: ar.StopRefusal},
		"401":                       {lines: []string{failed("401: bad key")}, kind: ar.ErrAuth},
		"429":                       {lines: []string{failed("429: slow down")}, kind: ar.ErrRateLimited},
		"a retry that works": {
			lines:  []string{speaking, delta("lost"), failed("500"), `{"type":"agent_end"}`, `{"type":"auto_retry_start"}`, started, speaking, ended(`"stopReason":"stop"`)},
			reason: ar.StopCompleted,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, end := turn(t, start(t, ar.Options{}, func(p *fake.Peer) { accept(p); p.Send(tt.lines...); p.Send(settled) }), "go")
			var kind ar.ErrorKind
			if end.Error != nil {
				kind = end.Error.Kind
			}
			if end.Output != tt.output || end.StopReason != tt.reason || kind != tt.kind {
				t.Errorf("got %q, %q, %v; want %q, %q, %q", end.Output, end.StopReason, end.Error, tt.output, tt.reason, tt.kind)
			}
		})
	}
}

func TestUsageIsTheTurnsOwn(t *testing.T) {
	call := ended(`"usage":{"input":10,"cacheRead":5,"cacheWrite":1,"output":4,"reasoning":2,"cost":{"total":0.25}}`)
	r := start(t, ar.Options{}, func(p *fake.Peer) {
		for range 2 {
			accept(p)
			p.Send(call, call, settled)
		}
	})
	want := &ar.Usage{InputTokens: 32, CachedInputTokens: 10, CacheWriteTokens: 2, OutputTokens: 8, ReasoningTokens: 4, CostUSD: 0.5, ContextUsed: 20, ContextSize: 1000}
	for range 2 {
		if _, end := turn(t, r, "go"); !cmp.Equal(want, end.Usage) {
			t.Error(cmp.Diff(want, end.Usage))
		}
	}
}

func TestNoExtensionNoPrompt(t *testing.T) {
	_, err := ar.Run(t.Context(), "go", ar.Options{Provider: piped(t, func(p *fake.Peer) {
		p.Reply(p.Expect("get_state"), state)
		if line := p.Read().Line; line != "" {
			t.Errorf("sent %s", line)
		}
	})})
	if !errors.Is(err, ar.ErrProtocol) {
		t.Errorf("got %v, want a protocol error", err)
	}
}

func TestTurnBounds(t *testing.T) {
	background := make(chan string, 8)
	opts := ar.Options{OnBackground: func(e ar.CodingAgentEvent) { background <- e.Text }}
	r := start(t, opts, func(p *fake.Peer) {
		prompt := p.Expect("prompt")
		p.Send(delta("early"), settled, started, delta("mine"), settled, delta("stray"))
		p.Reply(prompt, `{"disposition":"started"}`)
		p.Close()
	})
	if _, end := turn(t, r, "go"); end.Type != ar.EventDone || end.Output != "mine" {
		t.Errorf("the turn ended with %+v", end)
	}
	for _, want := range []string{"early", "stray"} {
		if got := <-background; got != want {
			t.Errorf("the background got %q, want %q", got, want)
		}
	}
}

func TestAbortIsRepeatedOnceAccepted(t *testing.T) {
	prompted := make(chan struct{})
	r := start(t, ar.Options{}, func(p *fake.Peer) {
		prompt := p.Expect("prompt")
		close(prompted)
		p.Expect("abort")
		p.Reply(prompt, `{"disposition":"started"}`)
		p.Expect("abort")
		p.Send(ended(`"stopReason":"error","errorMessage":"500"`), `{"type":"agent_settled","aborted":true}`)
	})
	_, end := turn(t, r, "go", func() {
		<-prompted
		if err := r.Interrupt(t.Context()); err != nil {
			t.Error(err)
		}
	})
	if end.StopReason != ar.StopInterrupted {
		t.Errorf("the turn ended with %+v", end)
	}
}

func TestSteerThatMissesTheRunIsSentAgain(t *testing.T) {
	running := make(chan struct{})
	r := start(t, ar.Options{}, func(p *fake.Peer) {
		accept(p)
		close(running)
		steer := p.Expect("steer")
		p.Send(settled)
		p.Reply(steer, `{"disposition":"queued"}`)
		p.Reply(p.Expect("clear_queue"), `{"steering":["/late"]}`)
		if again := accept(p); steer.Text != "\u200b/late" || again.Text != steer.Text {
			t.Errorf("sent %q and then %q", steer.Text, again.Text)
		}
		p.Send(delta("heard"), settled)
	})
	_, end := turn(t, r, "go", func() {
		<-running
		if err := r.Steer(t.Context(), "/late"); err != nil {
			t.Error(err)
		}
	})
	if end.Output != "heard" || len(end.Undelivered) > 0 {
		t.Errorf("the turn ended with %+v", end)
	}
}

func TestGate(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.txt")
	var asked []ar.PermissionRequest
	opts := ar.Options{OnPermission: func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		asked = append(asked, req)
		return ar.Decision{Reason: "not today"}, nil
	}}
	request := `{"id":"c1","name":"edit","input":{"path":"a.txt","edits":[{"oldText":"b","newText":"B"}]},"file":{"path":` + strconv.Quote(file) + `,"text":"a\nb\n"}}`
	events, _ := turn(t, start(t, opts, func(p *fake.Peer) {
		accept(p)
		p.Send(strings.Replace(gate(request), "agentrunner.permit", "edit", 1))
		if got := p.Expect("extension_ui_response"); !fake.Decode[struct{ Cancelled bool }](got.Line).Cancelled {
			t.Errorf("another extension's dialog got %+v", got)
		}
		p.Send(gate(request))
		if got := p.Expect("extension_ui_response"); fake.Decode[struct{ Value string }](got.Line).Value != "deny: not today" {
			t.Errorf("the gate got %+v", got)
		}
		p.Send(settled)
	}), "go")
	want := []ar.Diff{{Path: file, Patch: "--- " + file + "\n+++ " + file + "\n@@ -1,2 +1,2 @@\n a\n-b\n+B\n"}}
	if len(asked) != 1 || !cmp.Equal(want, asked[0].Diffs) || !cmp.Equal([]string{file}, asked[0].Paths) {
		t.Errorf("asked %+v", asked)
	}
	if len(only(events, ar.EventPermission)) != 1 {
		t.Errorf("want one permission event in %+v", events)
	}
}

func TestRejectedEffortChangesNothing(t *testing.T) {
	r := start(t, ar.Options{}, func(p *fake.Peer) {
		p.Reply(p.Expect("get_available_models"), `{"models":[{"provider":"x","id":"one","reasoning":true},{"provider":"x","id":"plain"}]}`)
		p.Reply(p.Expect("get_state"), state)
		accept(p)
		p.Send(settled)
	})
	if err := r.SetEffort(t.Context(), "xhigh"); !errors.Is(err, ar.ErrInvalidOptions) {
		t.Errorf("got %v, want invalid options", err)
	}
	turn(t, r, "go")
}

func TestHistory(t *testing.T) {
	events, err := ar.History(t.Context(), ar.Options{SessionID: "s1", Provider: piped(t, func(p *fake.Peer) {
		greet(p)
		command := p.Expect("prompt")
		p.Send(stored(`{"role":"user","content":"hello"}`),
			stored(`{"role":"assistant","content":[{"type":"toolCall","id":"t","name":"bash","arguments":{"command":"exit 3"}}]}`),
			stored(`{"role":"toolResult","toolCallId":"t","toolName":"bash","isError":true,"content":"out\n\nCommand exited with code 3"}`),
			status(`{"type":"reply"}`))
		p.Reply(command, `{"disposition":"handled"}`)
	})})
	if err != nil || len(events) != 3 {
		t.Fatalf("got %+v, %v", events, err)
	}
	if end := events[2]; events[0].Text != "hello" || events[1].Command != "exit 3" || end.Output != "out" || !cmp.Equal(end.ExitCode, new(3)) {
		t.Errorf("got %+v", events)
	}
}

func TestHistoryThatBreaksOffIsAnError(t *testing.T) {
	_, err := ar.History(t.Context(), ar.Options{SessionID: "s1", Provider: piped(t, func(p *fake.Peer) {
		greet(p)
		command := p.Expect("prompt")
		p.Send(stored(`{"role":"user","content":"hello"}`))
		p.Reply(command, `{"disposition":"handled"}`)
	})})
	if !errors.Is(err, ar.ErrProvider) {
		t.Errorf("got %v, want an error of the provider", err)
	}
}

func TestLostConnectionIsLeftToPiToRetry(t *testing.T) {
	events, end := turn(t, start(t, ar.Options{}, func(p *fake.Peer) {
		accept(p)
		p.Send(`{"type":"auto_retry_start","errorMessage":"socket hang up"}`, started, delta("back"), settled)
	}), "go")
	if end.Output != "back" || len(only(events, ar.EventNotice)) != 1 {
		t.Errorf("got %+v", events)
	}
}

func TestResourcesAreDecidedByTheirServer(t *testing.T) {
	opts := ar.Options{MCPServers: []ar.MCPServer{{Name: "app", URL: "http://127.0.0.1:1"}}}
	turn(t, start(t, opts, func(p *fake.Peer) {
		accept(p)
		for request, want := range map[string]string{
			`{"id":"a","name":"read_mcp_resource","server":"app"}`:       "allow",
			`{"id":"b","name":"read_mcp_resource","userServer":"files"}`: "deny: access is read-only",
			`{"id":"c","name":"list_mcp_resources"}`:                     "allow",
		} {
			p.Send(gate(request))
			if got := fake.Decode[struct{ Value string }](p.Expect("extension_ui_response").Line).Value; got != want {
				t.Errorf("%s got %q, want %q", request, got, want)
			}
		}
		p.Send(settled)
	}), "go")
}

func BenchmarkTextDelta(b *testing.B) {
	const line = `{"type":"message_update","usage":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"totalTokens":0,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"assistantMessageEvent":{"type":"text_delta","contentIndex":0,"delta":"word "}}`
	batch := strings.Repeat(line+"\n", 1000) + settled
	r := start(b, ar.Options{}, func(p *fake.Peer) {
		for range b.N/1000 + 1 {
			accept(p)
			p.Send(batch)
		}
	})
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N/1000 + 1 {
		if result, err := r.Run(b.Context(), "go"); err != nil || len(result.Output) != 5000 {
			b.Fatal(err, len(result.Output))
		}
	}
}

func TestWritingALongInputIsNotIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, end := turn(t, start(t, ar.Options{IdleTimeout: time.Minute}, func(p *fake.Peer) {
			accept(p)
			for range 10 {
				time.Sleep(20 * time.Second)
				p.Send(`{"type":"message_update","assistantMessageEvent":{"type":"toolcall_delta","delta":"x"}}`)
			}
			p.Send(delta("ok"), settled)
		}), "go")
		if end.Output != "ok" || end.Error != nil || len(only(events, ar.EventNotice)) > 0 {
			t.Errorf("got %+v", events)
		}
	})
}

func TestRunThatARefusedPromptBeganIsAnOwnTurn(t *testing.T) {
	refused, ends := make(chan struct{}), make(chan ar.CodingAgentEvent, 1)
	opts := ar.Options{OnBackground: func(e ar.CodingAgentEvent) {
		if e.Type == ar.EventDone {
			ends <- e
		}
	}}
	_, end := turn(t, start(t, opts, func(p *fake.Peer) {
		prompt := p.Expect("prompt")
		p.Send(started, `{"type":"response","id":`+prompt.ID+`,"error":"Agent is already processing"}`)
		<-refused
		p.Send(`{"type":"turn_start"}`, delta("mine"), settled)
	}), "go")
	close(refused)
	if own := <-ends; !errors.Is(end.Error, ar.ErrSessionBusy) || own.Output != "mine" {
		t.Errorf("the prompt ended with %+v, and the run with %+v", end, own)
	}
}

func TestCallTakesOnlyAnObject(t *testing.T) {
	r := start(t, ar.Options{}, func(p *fake.Peer) {
		call := p.Expect("set_session_name")
		p.Reply(call, call.Line)
	})
	if err := r.Call(t.Context(), "abort", []int{1}, nil); !errors.Is(err, ar.ErrInvalidOptions) {
		t.Errorf("got %v, want invalid options", err)
	}
	var sent struct{ Name string }
	if err := r.Call(t.Context(), "set_session_name", map[string]string{"name": "a", "id": "x", "type": "bash"}, &sent); err != nil || sent.Name != "a" {
		t.Errorf("sent %+v: %v", sent, err)
	}
}

func TestArgumentsThatWouldBeOverridden(t *testing.T) {
	for args, isRefused := range map[string]bool{"-a": true, "-na": true, "--mode json": true, "--thinking=high": true, "--": true, "-ne": false, "-nc --mode rpc": false} {
		h := &ar.Host{Options: ar.Options{Provider: pi.Provider{}, Dir: t.TempDir(), SessionID: "../no", ExtraArgs: strings.Fields(args)}}
		// Arguments that pass get as far as the check of the session's id.
		if _, err := (pi.Provider{}).Launch(h); errors.Is(err, ar.ErrUnsupported) != isRefused {
			t.Errorf("%s gave %v", args, err)
		}
	}
}
