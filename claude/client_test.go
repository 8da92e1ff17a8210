package claude

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

func connected(t *testing.T, h Handler) (*Client, *fake.Peer) {
	p, conn := fake.Pipe(t, fake.Claude)
	c := NewClient(conn, h)
	t.Cleanup(func() { c.Close() })
	return c, p
}

func TestClientMatchesAnswersByID(t *testing.T) {
	c, p := connected(t, Handler{})
	first, second := c.Start(control{Subtype: "a"}), c.Start(control{Subtype: "b"})
	a, b := p.Read(), p.Read()
	p.Send(`{"type":"control_response","response":{"subtype":"error","request_id":` + b.ID + `,"error":"no","error_code":"not_found"}}`)
	p.Reply(a, `{"N":7}`)
	p.Close()
	<-c.Done()

	var got struct{ N int }
	if err := first(t.Context(), &got); err != nil || got.N != 7 {
		t.Errorf("the first call gave %v, %v", got, err)
	}
	if e, ok := errors.AsType[*ControlError](second(t.Context(), nil)); !ok || *e != (ControlError{"not_found", "no"}) {
		t.Errorf("the second call gave %v", e)
	}
}

func TestClientCallEnds(t *testing.T) {
	c, p := connected(t, Handler{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	late := false
	if err := c.post(control{}, func(json.RawMessage, error) { late = true }).Wait(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
	p.Reply(p.Read(), `{}`)
	wait := c.Start(control{})
	p.Read()
	p.Close()
	if err := wait(t.Context(), nil); !errors.Is(err, io.EOF) {
		t.Errorf("a call to a process that ended gave %v", err)
	}
	if late {
		t.Error("a cancelled call was left waiting")
	}
}

func TestClientSendsTextAsText(t *testing.T) {
	c, p := connected(t, Handler{})
	content := Content{{Type: "text", Text: "/x <\n>"}}
	first, _ := c.Send(UserMessage{Content: content})
	second, _ := c.Send(UserMessage{Content: content, Command: true})
	if first == second || !uuidForm.MatchString(first) {
		t.Errorf("the ids are %s and %s", first, second)
	}
	want := `{"type":"user","uuid":"` + first + `","client_composed":true,"message":{"role":"user","content":"/x <\n>"}}`
	if got := p.Read().Line; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := p.Read().Line; strings.Contains(got, "client_composed") {
		t.Errorf("a command was sent as text: %s", got)
	}
}

func TestClientServesRequests(t *testing.T) {
	withdrawn := make(chan struct{})
	_, p := connected(t, Handler{Request: func(r *Request) func(context.Context) any {
		return map[string]func(context.Context) any{
			"slow":  func(ctx context.Context) any { <-ctx.Done(); close(withdrawn); return "late" },
			"quick": func(context.Context) any { return "ok" },
			"bad":   func(context.Context) any { return func() {} },
		}[r.Subtype]
	}})
	p.Send(`{"type":"control_request","request_id":"1","request":{"subtype":"slow"}}`, `{"type":"control_cancel_request","request_id":"1"}`)
	<-withdrawn
	for request, want := range map[string]string{
		`"request_id":"2","request":{"subtype":"quick"}`: `{"subtype":"success","request_id":"2","response":"ok"}`,
		`"request_id":3,"request":{"subtype":"new"}`:     `{"subtype":"error","request_id":3,`,
		`"request_id":"4","request":{"subtype":"bad"}`:   `{"subtype":"error","request_id":"4",`,
		`"request_id":"5"`: `{"subtype":"error","request_id":"5",`,
	} {
		p.Send(`{"type":"control_request",` + request + `}`)
		if got := p.Read().Line; !strings.Contains(got, want) {
			t.Errorf("%s got %s, want %s", request, got, want)
		}
	}
}

func TestMessageSurvivesChangedTypes(t *testing.T) {
	m := jsonl.Decode[Message]([]byte(`{"message":{"id":5,"content":[{"type":"tool_result","is_error":"no","content":[{"text":3},` +
		`{"type":"text","text":"kept"}]},{"type":"text","text":"also"}]},"tool_use_result":{"stdout":1,"status":"s"},"type":"user"}`))
	if m.Type != "user" || m.ToolUseResult.Status != "s" || m.Message.Content.Text() != "also" || m.Message.Content[0].Content.Text() != "kept" {
		t.Errorf("got %+v", m)
	}
}
