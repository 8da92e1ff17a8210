package pi_test

import (
	"strconv"
	"testing"

	"go.uber.org/goleak"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/pi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ready    = `{"type":"extension_ui_request","method":"setStatus","statusKey":"agentrunner","statusText":"{\"type\":\"ready\",\"version\":\"1.2.3\",\"contextWindow\":1000}"}`
	state    = `{"sessionId":"s1","model":{"provider":"x","id":"one","reasoning":true}}`
	started  = `{"type":"agent_start"}`
	speaking = `{"type":"message_start","message":{"role":"assistant"}}`
	settled  = `{"type":"agent_settled"}`
)

func delta(text string) string {
	return `{"type":"message_update","assistantMessageEvent":{"type":"text_delta","delta":"` + text + `"}}`
}

func ended(fields string) string {
	return `{"type":"message_end","message":{"role":"assistant",` + fields + `}}`
}

func gate(request string) string {
	return `{"type":"extension_ui_request","id":"u1","method":"input","title":"agentrunner.permit","placeholder":` + strconv.Quote(request) + `}`
}

func status(report string) string {
	return `{"type":"extension_ui_request","method":"setStatus","statusKey":"agentrunner","statusText":` + strconv.Quote(report) + `}`
}

func stored(message string) string { return status(`{"type":"stored","message":` + message + `}`) }

func greet(p *fake.Peer) {
	request := p.Expect("get_state")
	p.Send(ready)
	p.Reply(request, state)
}

func accept(p *fake.Peer) fake.Message {
	prompt := p.Expect("prompt")
	p.Reply(prompt, `{"disposition":"started"}`)
	p.Send(started)
	return prompt
}

// piped returns the provider with a script in place of the process.
func piped(tb testing.TB, script func(*fake.Peer)) agentrunner.Provider {
	return fake.Behind(tb, pi.Provider{}, func(p *fake.Peer) { script(p); p.Drain() })
}

// start returns a runner whose peer has greeted it and then follows script.
func start(tb testing.TB, opts agentrunner.Options, script func(*fake.Peer)) *agentrunner.Runner {
	tb.Helper()
	opts.Provider = piped(tb, func(p *fake.Peer) { greet(p); script(p) })
	return fake.Start(tb, opts).Runner
}

// turn runs a prompt, and calls during once it is on its way.
func turn(tb testing.TB, r *agentrunner.Runner, prompt string, during ...func()) (events []agentrunner.CodingAgentEvent, end agentrunner.CodingAgentEvent) {
	tb.Helper()
	stream, err := r.Stream(tb.Context(), prompt)
	if err != nil {
		tb.Fatal(err)
	}
	for _, do := range during {
		do()
	}
	events = agenttest.Collect(tb, stream)
	return events, events[len(events)-1]
}

func only(events []agentrunner.CodingAgentEvent, kind agentrunner.EventType) (found []agentrunner.CodingAgentEvent) {
	for _, e := range events {
		if e.Type == kind {
			found = append(found, e)
		}
	}
	return found
}
