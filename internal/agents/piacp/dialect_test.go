package piacp_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/piacp"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// relay sends an extension's request as the shim does.
func relay(s *fake.Server, fields string) {
	s.Send(`{"method":"_pi/line","params":{"type":"extension_ui_request",` + fields + `}}`)
}

// allowsCommand asks about a command as the shim and pi-acp do together.
func allowsCommand(s *fake.Server, id string) bool {
	call := fake.Quote(`{"id":"` + id + `","name":"bash","input":{"command":"rm ` + id + `"}}`)
	relay(s, `"id":"`+id+`","method":"input","title":"agentrunner.permit","placeholder":`+call)
	answer := s.Ask("session/request_permission", `{"sessionId":"s","toolCall":{"toolCallId":"pi-ui-`+id+`"},
		"options":[{"optionId":"yes","name":"allow","kind":"allow_once"},{"optionId":"no","name":"deny","kind":"allow_once"}]}`)
	return strings.Contains(answer, `"yes"`)
}

func TestRequestThatTrailsACancelledTurn(t *testing.T) {
	allowedInTurn, cancelled := make(chan bool, 1), make(chan struct{})
	cancel := sync.OnceFunc(func() { close(cancelled) })
	server := fake.NewServer(fake.Script{
		"session/new": func(c *fake.Call) {
			relay(c.Server, `"method":"setStatus","statusKey":"agentrunner","statusText":`+fake.Quote(`{"type":"ready"}`))
			c.Reply(`{"sessionId":"s"}`)
		},
		"session/cancel": func(*fake.Call) { cancel() },
		"session/prompt": func(c *fake.Call) {
			allowedInTurn <- allowsCommand(c.Server, "first")
			<-cancelled
			c.Reply(`{"stopReason":"cancelled"}`)
		},
	})
	var asked atomic.Int32
	r, err := ar.NewRunner(t.Context(), ar.Options{
		Provider: server.Behind(piacp.Provider()), Dir: t.TempDir(), Env: []string{"PI_CODING_AGENT_DIR=" + t.TempDir()},
		OnPermission: func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			asked.Add(1)
			return ar.Decision{Allow: true}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	events, err := r.Stream(t.Context(), "go")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if !<-allowedInTurn {
			t.Error("the command in the turn was denied")
		}
		_ = r.Interrupt(t.Context())
	}()
	for range events {
	}
	// The answer races with the end of the turn, so one request could be denied by luck.
	for _, id := range strings.Fields("a b c d e f g h i j k l m n o p") {
		if allowsCommand(server, id) {
			t.Fatal("a command after the turn was allowed")
		}
	}
	if n := asked.Load(); n != 1 {
		t.Errorf("the host was asked %d times, want once", n)
	}
}
