package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/serve"
)

func TestTheTurnAfterALostConnectionResumes(t *testing.T) {
	agent := at.NewAgent(at.Shell("make"), at.Say("One."), at.Say("Two "), at.Stall())
	far, opts := startFar(t, ar.Options{Provider: agent})
	var asked atomic.Int32
	opts.Access, opts.OnPermission = ar.AccessEdit, func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
		asked.Add(1)
		return ar.Decision{Allow: true, Remember: true}, nil
	}
	r := newRunner(t, opts)
	id := run(t, r, "one").SessionID
	must(t, r.SetModel(t.Context(), "big"))
	must(t, r.SetAccess(t.Context(), ar.AccessAsk))

	last := play(t.Context(), t, r, "two", far.cut)
	if !wantKind(t, last.Error, ar.ErrCrashed).Retryable || !strings.Contains(last.Error.Message, "the connection") || r.Status().State != ar.StateAsleep {
		t.Errorf("the turn ended with %+v, in the state %s", last.Error, r.Status().State)
	}

	agent.Queue(at.Shell("make"), at.Say("Three."))
	result := run(t, r, "three")
	got := agent.Received()[2]
	if result.SessionID != id || result.Denials != nil || asked.Load() != 1 || got.Options.Model != "big" || got.Access != ar.AccessAsk {
		t.Errorf("the host was asked %d times, the result is %+v, and the agent got %+v", asked.Load(), result, got)
	}
}

func TestARewindCountsTheTurnsOfEarlierConnections(t *testing.T) {
	agent := at.NewAgent(at.Say("One."), at.Say("Two "), at.Stall())
	far, opts := startFar(t, ar.Options{Provider: agent})
	r := newRunner(t, opts)
	opts.SessionID = run(t, r, "one").SessionID
	play(t.Context(), t, r, "two", far.cut)
	_, err := r.Run(t.Context(), "/unknown", ar.AsCommand()) // a turn that is never stored
	wantKind(t, err, ar.ErrInvalidOptions)

	must(t, r.Rewind(t.Context(), 2))
	if got := storedPrompts(t, opts); !slices.Equal(got, []string{"one"}) {
		t.Errorf("the conversation has the prompts %q", got)
	}
}

func storedPrompts(t *testing.T, opts ar.Options) (prompts []string) {
	history, err := ar.History(t.Context(), opts)
	must(t, err)
	for _, e := range history {
		if e.Type == ar.EventUserMessage {
			prompts = append(prompts, e.Text)
		}
	}
	return prompts
}

// A container may hold the only copy of a conversation, and go with its connection.
func TestACrashOfTheAgentKeepsTheConnection(t *testing.T) {
	far, opts := startFar(t, ar.Options{Provider: at.NewAgent(at.Say("One."), at.EndTurn(), at.Disconnect(), at.Say("Three."))})
	r := newRunner(t, opts)
	run(t, r, "one")
	_, err := r.Run(t.Context(), "two")
	wantKind(t, err, ar.ErrCrashed)
	if status := r.Status(); status.State != ar.StateAsleep || status.PID != 0 {
		t.Errorf("after the crash the status is %+v", status)
	}
	if run(t, r, "three"); far.connections() != 1 || r.Status().State != ar.StateIdle {
		t.Errorf("%d connections, and the status %+v", far.connections(), r.Status())
	}
}

func TestSilenceEndsBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := at.NewAgent(at.Say("One."), at.Say("Two "), at.Stall())
		provider := pipeTo(t, agent)
		r := newRunner(t, ar.Options{Provider: provider})
		id := run(t, r, "one").SessionID
		time.Sleep(time.Hour + time.Second) // pings keep an idle connection up

		link, began := provider.link(0), time.Now()
		last := play(t.Context(), t, r, "two", func() {
			close(link.mute)
			close(link.deaf)
		})
		if took := time.Since(began); !wantKind(t, last.Error, ar.ErrCrashed).Retryable || took > maxSilence || took < maxSilence-pingEvery {
			t.Errorf("the turn ended after %v with %+v", took, last.Error)
		}
		wantKind(t, <-link.served, ar.ErrCrashed)
		if took := time.Since(began); took > maxSilence || agent.SetWorking(false) == nil {
			t.Errorf("the far side ended after %v, or left its agent", took)
		}

		agent.Queue(at.Say("Three."))
		if result := run(t, r, "three"); result.SessionID != id {
			t.Errorf("the next turn: %+v", result)
		}
	})
}

// busy refuses to resume until a time, as a far side does whose earlier connection has not timed out.
type busy struct {
	*at.Agent
	until time.Time
}

func (b busy) Launch(h *ar.Host) (ar.Launch, error) {
	if h.Options.SessionID != "" && time.Now().Before(b.until) {
		return ar.Launch{}, ar.Errorf(ar.ErrSessionBusy, "it is open in another runner")
	}
	return b.Agent.Launch(h)
}

func TestOnlyANewConnectionOfTheSameRunnerWaitsForTheConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := ar.Options{Provider: pipeTo(t, busy{at.NewAgent(at.Say("One."), at.Say("Two.")), time.Now().Add(maxSilence)}), SleepAfter: time.Second}
		r := newRunner(t, opts)
		opts.SessionID = run(t, r, "one").SessionID
		time.Sleep(2 * time.Second)

		_, err := ar.NewRunner(t.Context(), opts)
		wantKind(t, err, ar.ErrSessionBusy)
		if result := run(t, r, "two"); result.SessionID != opts.SessionID {
			t.Errorf("the next turn: %+v", result)
		}
	})
}

func TestAFarSideThatCannotServe(t *testing.T) {
	plain := listen(t, func(conn net.Conn) {
		_, _ = conn.Write([]byte("\n")) // ends the banner
		_ = serve.Serve(context.Background(), conn, conn, ar.Options{Provider: at.NewAgent()}, serve.Plain)
	})
	for name, command := range map[string][]string{
		"bash":       self(t, "complain", "bash: line 1: agentrunner: command not found"),
		"dash":       self(t, "complain", "sh: 1: /opt/agentrunner: not found"),
		"zsh":        self(t, "complain", "zsh:1: command not found: agentrunner"),
		"runc":       self(t, "complain", `unable to start container process: exec: "agentrunner": executable file not found in $PATH`),
		"cmd":        self(t, "complain", "'agentrunner' is not recognized as an internal or external command,"),
		"old":        self(t, "complain", `agentrunner: "serve" is not a command: the first word is one of run, chat, or help`),
		"only plain": plain.command,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ar.NewRunner(t.Context(), ar.Options{Provider: Provider{Agent: "claude", Command: command}})
			if failure := wantKind(t, err, ar.ErrNotInstalled); failure.Retryable || !strings.Contains(failure.Message, "go install") {
				t.Errorf("got %+v", failure)
			}
		})
	}

	const refused = "ssh: connect to host box port 22: Connection refused"
	_, err := ar.NewRunner(t.Context(), ar.Options{Provider: Provider{Command: self(t, "complain", refused)}})
	if failure := wantKind(t, err, ar.ErrCrashed); !failure.Retryable || !strings.Contains(failure.Message, refused) {
		t.Errorf("got %+v", failure)
	}
	_, err = ar.NewRunner(t.Context(), ar.Options{Provider: Provider{Agent: "claude"}})
	wantKind(t, err, ar.ErrInvalidOptions)
}

// scriptedFarSide opens a conversation, and answers its prompt with lines and then with reply.
func scriptedFarSide(t *testing.T, reply string, lines ...string) ar.Options {
	results := map[string]string{
		serve.MethodInitialize: `{"protocolVersion":1,"_meta":{"agentrunner/remote":1}}`,
		serve.MethodNew:        `{"sessionId":"s"}`,
		serve.MethodPrompt:     reply,
	}
	far := listen(t, func(conn net.Conn) {
		for in := json.NewDecoder(conn); ; {
			var req struct {
				ID     json.RawMessage
				Method string
			}
			if in.Decode(&req) != nil {
				return
			}
			if req.Method == serve.MethodPrompt {
				fmt.Fprintln(conn, strings.Join(lines, "\n"))
			}
			if result := results[req.Method]; result != "" {
				fmt.Fprintf(conn, "\n{\"id\":%s,\"result\":%s}\n", req.ID, result)
			}
		}
	})
	return ar.Options{Provider: Provider{Command: far.command}, Dir: `C:\work`}
}

func TestAFarSidesEventsAreHeldToTheRulesButKeepTheirPaths(t *testing.T) {
	event := func(fields string) string {
		return `{"method":"_agentrunner/event","params":{"event":{` + fields + `}}}`
	}
	r := newRunner(t, scriptedFarSide(t, `{"type":"what"}`,
		event(`"type":"session","sessionId":"s","provider":"codex","timestamp":"2027-01-01T00:00:00Z","cwd":"C:\\work"`),
		event(`"type":"tool_start","id":"open","paths":["C:\\work\\a.go"]`),
		event(`"type":"permission","id":"unknown"`), event(`"type":"done"`), event(`"type":"limits"`), event(`"type":"text_delta","text":7`),
		`{"method":"_agentrunner/event","params":{"origin":"history","event":{"type":"text_delta","text":"stray"}}}`,
		`{"id":1,"method":"fs/read_text_file","params":{"path":"/a"}}`, `{"id":2,"method":"_agentrunner/permit","params":7}`,
	))
	stream, err := r.Stream(t.Context(), "go")
	must(t, err)
	events := at.Collect(t, stream)
	if events[0].Cwd != `C:\work` || !slices.Equal(events[1].Paths, []string{`C:\work\a.go`}) {
		t.Errorf("the events are %+v", events)
	}
	wantKind(t, events[len(events)-1].Error, ar.ErrProtocol)
}
