package pi_test

import (
	"errors"
	"io"
	"testing"

	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/pi"
)

func TestClient(t *testing.T) {
	p, ours := fake.Pipe(t, fake.Pi)
	var events []string
	client := pi.NewClient(ours, func(e pi.Event) { events = append(events, e.Type+" "+string(e.JSON)) })
	defer client.Close()
	go func() {
		if line := p.Read().Line; line != `{"command":"ls","id":"1","type":"bash"}` {
			t.Errorf("sent %s", line)
		}
		p.Send("a banner", started, `{"type":"response","id":"unknown"}`)
		p.Reply(fake.Message{ID: `"1"`}, `{"exitCode":3}`)
		p.Send(`{"type":"response","id":` + p.Expect("nonsense").ID + `,"command":"nonsense","error":"Unknown command"}`)
		p.Expect("abort")
		p.Close()
	}()

	var result struct {
		ExitCode int `json:"exitCode"`
	}
	err := client.Call(t.Context(), pi.Command{Type: "bash", Extra: map[string]string{"command": "ls", "id": "mine"}}, &result)
	if err != nil || result.ExitCode != 3 || len(events) != 1 || events[0] != "agent_start "+started {
		t.Errorf("got %+v, %v and the events %q", result, err, events)
	}
	err = client.Call(t.Context(), pi.Command{Type: "nonsense"}, nil)
	if refusal, ok := errors.AsType[*pi.CommandError](err); !ok || refusal.Message != "Unknown command" {
		t.Errorf("got %v, want pi's refusal", err)
	}
	if err := client.Call(t.Context(), pi.Command{Type: "abort"}, nil); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the end of the connection", err)
	}
}
