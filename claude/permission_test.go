package claude

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func TestRequestThatTrailsAStoppedTurn(t *testing.T) {
	prompted, ended, answers := make(chan struct{}), make(chan struct{}), make(chan string, 1)
	opts := scripted(t, func(p *fake.Peer) {
		p.Read()
		p.Send(started)
		close(prompted)
		p.Reply(p.Read(), `{}`)
		p.Send(`{"type":"result","terminal_reason":"aborted_tools","user_message_uuids":["$ID"]}`)
		<-ended
		p.Send(`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Teleport","tool_use_id":"t","input":{}}}`)
		for m := range p.Messages() {
			if strings.Contains(m.Line, "behavior") {
				answers <- m.Line
			}
		}
	})
	opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
		t.Error("the host was asked")
		return ar.Decision{Allow: true}, nil
	}
	r := fake.Start(t, opts)
	go func() {
		<-prompted
		_ = r.Interrupt(context.Background())
	}()
	r.Turn("go")
	close(ended)
	if answer := <-answers; !strings.Contains(answer, `"behavior":"deny"`) {
		t.Errorf("got %s", answer)
	}
}

func TestRefusedEffortLeavesTheModel(t *testing.T) {
	const greeting = `{"settings_applied":true,"models":[{"value":"new","supportedEffortLevels":["low","high"]}]}`
	conn := make(chan ar.Configurer, 1)
	opts := greeted(t, greeting, func(p *fake.Peer) {
		for m := range p.Messages() {
			if !strings.Contains(m.Line, "apply_flag_settings") {
				t.Errorf("Claude Code was sent %s", m.Line)
			}
			id := fake.Decode[struct {
				ID string `json:"request_id"`
			}]([]byte(m.Line)).ID
			p.Send(`{"type":"control_response","response":{"subtype":"error","request_id":"` + id + `","error":"locked"}}`)
		}
	})
	opts.Provider = watched{opts.Provider, conn}
	fake.Start(t, opts)
	if err := (<-conn).Configure(t.Context(), "new", "high"); !errors.Is(err, ar.ErrInvalidOptions) {
		t.Errorf("got %v", err)
	}
}

// watched hands out the agent, since a runner changes one setting at a time.
type watched struct {
	ar.Provider
	agents chan<- ar.Configurer
}

func (w watched) Launch(h *ar.Host) (ar.Launch, error) {
	launch, err := w.Provider.Launch(h)
	connect := launch.Connect
	launch.Connect = func(ctx context.Context, conn io.ReadWriteCloser) (ar.Agent, error) {
		agent, err := connect(ctx, conn)
		if err == nil {
			w.agents <- agent.(ar.Configurer)
		}
		return agent, err
	}
	return launch, err
}
