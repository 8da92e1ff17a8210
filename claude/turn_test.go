package claude

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// outline runs a turn and describes its events, with adjacent deltas joined.
func outline(t *testing.T, r fake.Runner) (lines []string) {
	t.Helper()
	var last ar.CodingAgentEvent
	for _, e := range r.Turn("go") {
		switch e.Type {
		case ar.EventTextDelta:
			if last.Type != e.Type || last.ID != e.ID {
				lines = append(lines, "say ")
			}
			lines[len(lines)-1] += e.Text
		case ar.EventToolEnd:
			status := "-"
			if e.ExitCode != nil {
				status = fmt.Sprint(*e.ExitCode)
			}
			lines = append(lines, fmt.Sprintf("%s %q error=%v status=%s", e.Kind, e.Output, e.IsError, status))
		case ar.EventRetract, ar.EventPermission, ar.EventNotice:
			lines = append(lines, string(e.Type))
		case ar.EventDone:
			lines = append(lines, fmt.Sprintf("%s %q", e.StopReason, e.Output))
		case ar.EventError:
			lines = append(lines, "error "+string(e.Error.Kind))
		}
		last = e
	}
	return lines
}

func TestTranslation(t *testing.T) {
	apiError := func(code, fields string) []string {
		return []string{
			`{"type":"assistant","error":"` + code + `","message":{"content":[{"type":"text","text":"API Error"}]}}`,
			`{"type":"result","subtype":"success","is_error":true,"result":"API Error","user_message_uuids":["$ID"]` + fields + `}`,
		}
	}
	abandon := func(from int) string {
		return fmt.Sprintf(`{"type":"stream_event","event":{"type":"message_stop"},"abandoned_blocks":{"from_block_index":%d}}`, from)
	}
	shell := func(fields, details string) []string {
		return []string{toolUse("Bash", `{"command":"c"}`), toolResult(fields, details), success}
	}
	for name, c := range map[string]struct{ lines, want []string }{
		"deltas and then the block": {
			[]string{delta("a", 0, "x"), delta("a", 0, "x"), whole("a", "xx"), whole("b", "xx"), success},
			[]string{"say xx", "say xx", `completed "xx"`},
		},
		"deltas without an id": {
			[]string{delta("", 0, "x"), whole("a", "x"), whole("b", "y"), success},
			[]string{"say x", "say y", `completed "y"`},
		},
		"broken stream": {
			[]string{delta("a", 0, "void"), abandon(0), whole("b", "new"), success},
			[]string{"say void", "retract", "say new", `completed "new"`},
		},
		"stream broken after the text": {
			[]string{delta("a", 0, "kept"), whole("a", "kept"), abandon(1), success},
			[]string{"say kept", `completed "kept"`},
		},
		"stream broken in the second text": {
			[]string{delta("a", 0, "one "), whole("a", "one "), delta("a", 1, "void"), abandon(1), delta("b", 0, "two"), success},
			[]string{"say one void", "retract", "say one two", `completed "one two"`},
		},
		"superseded": {
			[]string{whole("a", "void"), strings.Replace(whole("b", "new"), "{", `{"supersedes":["u-a"],`, 1), success},
			[]string{"say void", "retract", "say new", `completed "new"`},
		},
		"results of others": {
			[]string{
				`{"type":"result","user_message_uuids":["other"],"is_error":true}`,
				`{"type":"result","origin":{"kind":"task-notification"}}`, whole("a", "mine"), success,
			},
			[]string{"say mine", `completed "mine"`},
		},
		"exit status":    {shell(`"is_error":true,"content":"Exit code 3\nno"`, `"Error"`), []string{`execute "no" error=true status=3`, `completed ""`}},
		"quoted status":  {shell(`"content":"Exit code 3"`, `{"stdout":"Exit code 3"}`), []string{`execute "Exit code 3" error=false status=0`, `completed ""`}},
		"benign status":  {shell(`"content":"x"`, `{"stdout":"","returnCodeInterpretation":"No matches"}`), []string{`execute "" error=false status=-`, `completed ""`}},
		"still running":  {shell(`"content":"bg"`, `{"stdout":"","backgroundTaskId":"b"}`), []string{`execute "bg" error=false status=-`, `completed ""`}},
		"no credentials": {apiError("authentication_failed", ""), []string{"error auth"}},
		"rate limit":     {apiError("rate_limit", ""), []string{"error rate_limited"}},
		"overloaded":     {apiError("server_error", `,"api_error_status":529`), []string{"error provider"}},
		"too long":       {apiError("invalid_request", `,"terminal_reason":"prompt_too_long"`), []string{"error context_exceeded"}},
		"refusal":        {apiError("invalid_request", `,"stop_reason":"refusal"`), []string{`refusal ""`}},
		"token limit":    {apiError("max_output_tokens", ""), []string{`max_tokens ""`}},
		"dropped prompt": {[]string{`{"type":"command_lifecycle","command_uuid":"$ID","state":"cancelled"}`}, []string{"error provider"}},
		"refreshed token": {
			[]string{`{"type":"system","subtype":"api_retry","attempt":1,"error":"authentication_failed"}`, whole("a", "in"), success},
			[]string{"notice", "say in", `completed "in"`},
		},
		"a rule's denial shows once": {
			[]string{
				toolUse("Bash", `{}`), `{"type":"system","subtype":"permission_denied","tool_use_id":"t","message":"no"}`,
				toolResult(`"is_error":true,"content":"no"`, `"no","tool_result_meta":[{"id":"t","refused_by":"rule"}]`), success,
			},
			[]string{"permission", `execute "no" error=true status=-`, `completed ""`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, outline(t, fake.Start(t, scripted(t, replies(c.lines))))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLeftoversStayOutOfTheNextTurn(t *testing.T) {
	trailing := `{"type":"assistant","parent_tool_use_id":"t","message":{"content":[{"type":"text","text":"late"}]}}`
	r := fake.Start(t, scripted(t, replies(
		[]string{started, toolUse("Agent", `{}`), success},
		[]string{delta("a", 0, "stray"), `{"type":"result"}`, started, trailing, toolResult(`"content":"late"`, `{}`), whole("b", "mine"), success},
	)))
	outline(t, r)
	if diff := cmp.Diff([]string{"say mine", `completed "mine"`}, outline(t, r)); diff != "" {
		t.Error(diff)
	}
}

func TestCostIsTheTurnsOwn(t *testing.T) {
	total := func(cost float64) []string {
		return []string{strings.Replace(success, "{", fmt.Sprintf(`{"total_cost_usd":%v,`, cost), 1)}
	}
	for sessionID, want := range map[string][]float64{"": {0.10, 0.15, 0.20}, newUUID(): {0, 0.15, 0.20}} {
		opts := scripted(t, replies(total(0.10), total(0.25), total(0.45)))
		opts.SessionID = sessionID
		r := fake.Start(t, opts)
		for _, cost := range want {
			if result, err := r.Run(t.Context(), "go"); err != nil || math.Abs(result.Usage.CostUSD-cost) > 1e-9 {
				t.Errorf("session %q: got %v, %v; want %v", sessionID, result.Usage.CostUSD, err, cost)
			}
		}
	}
}

func TestInterruptIsSentUntilItHolds(t *testing.T) {
	prompted := make(chan struct{})
	held := make(chan bool, 1)
	r := fake.Start(t, scripted(t, func(p *fake.Peer) {
		p.Read()
		close(prompted)
		p.Reply(p.Read(), `{"cancelled":[]}`)
		again := p.Read()
		held <- strings.Contains(again.Line, `"cancel_queued":true`)
		p.Reply(again, `{"cancelled":["$ID"]}`) // and no result
		replies([]string{whole("a", "next"), success})(p)
	}))
	go func() {
		<-prompted
		_ = r.Interrupt(context.Background())
	}()
	got := append(outline(t, r), outline(t, r)...)
	if diff := cmp.Diff([]string{`interrupted ""`, "say next", `completed "next"`}, got); diff != "" || !<-held {
		t.Error("the second interrupt did not cancel the queue:", diff)
	}
}

func TestRejectedKeyEndsATurnThatWillNotStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := ar.Run(t.Context(), "go", scripted(t, replies([]string{
			started, `{"type":"system","subtype":"api_retry","attempt":2,"error":"authentication_failed"}`,
		})))
		if !errors.Is(err, ar.ErrAuth) || time.Since(began) > 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestStartFailsWhenSettingsAreIgnored(t *testing.T) {
	for greeting, servers := range map[string][]ar.MCPServer{`{}`: nil, `{"settings_applied":true}`: {{Name: "s", Command: "s"}}} {
		opts := greeted(t, greeting, replies())
		opts.MCPServers = servers
		if _, err := ar.Run(t.Context(), "go", opts); !errors.Is(err, ar.ErrUnsupported) {
			t.Errorf("after %s: got %v", greeting, err)
		}
	}
}

func TestSessionIDIsNeverATitleOrAPath(t *testing.T) {
	opts := scripted(t, replies())
	opts.SessionID = "../notes"
	_, runErr := ar.Run(t.Context(), "go", opts)
	opts.Provider = Provider{} // its archive needs no process
	_, historyErr := ar.History(t.Context(), opts)
	if !errors.Is(runErr, ar.ErrSessionNotFound) || !errors.Is(historyErr, ar.ErrSessionNotFound) {
		t.Errorf("got %v and %v", runErr, historyErr)
	}
}

func TestUnknownToolsNeedADecision(t *testing.T) {
	answers := make(chan string, 1)
	r := fake.Start(t, scripted(t, func(p *fake.Peer) {
		p.Read()
		p.Send(`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Teleport","tool_use_id":"t","input":{}}}`)
		answers <- p.Read().Line
		p.Send(success)
	}))
	result, err := r.Run(t.Context(), "go")
	if answer := <-answers; err != nil || len(result.Denials) != 1 || !strings.Contains(answer, `{"behavior":"deny","message":"access is read-only"}`) {
		t.Errorf("got %s, with %v and %v", answer, result.Denials, err)
	}
}

func BenchmarkTextDelta(b *testing.B) {
	const batch = 256
	var lines []byte
	for range batch {
		lines = append(lines, delta("msg_01", 0, "a few words ")+"\n"...)
	}
	opts := scripted(b, func(p *fake.Peer) {
		p.Read()
		for sent := 0; sent < b.N; sent += batch {
			p.Write(lines[:min(batch, b.N-sent)*len(lines)/batch])
		}
		p.Send(success)
	})
	b.ReportAllocs()
	b.ResetTimer()
	if result, err := ar.Run(b.Context(), "go", opts); err != nil || len(result.Output) != b.N*len("a few words ") {
		b.Fatalf("got %d bytes and %v", len(result.Output), err)
	}
}

func TestWritingALongInputIsNotIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := scripted(t, func(p *fake.Peer) {
			p.Read()
			p.Send(started)
			for range 10 {
				time.Sleep(20 * time.Second)
				p.Send(`{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"x"}}}`)
			}
			p.Send(whole("m", "ok"), success)
			replies()(p)
		})
		opts.IdleTimeout = time.Minute
		if diff := cmp.Diff([]string{"say ok", `completed "ok"`}, outline(t, fake.Start(t, opts))); diff != "" {
			t.Error(diff)
		}
	})
}
