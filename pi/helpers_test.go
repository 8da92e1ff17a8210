package pi_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"

	"go.uber.org/goleak"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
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

// A peer plays pi's side of a connection.
type peer struct {
	tb   testing.TB
	conn net.Conn
	in   *bufio.Reader
}

type sent struct {
	ID, Type, Message, Value string
	Cancelled                bool
}

func (p *peer) say(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(p.conn, line+"\n") // the test sees what did not arrive
	}
}

// expect reads the next line, which must be of a type.
func (p *peer) expect(kind string) (got sent) {
	line, err := p.in.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &got)
	}
	if err != nil || got.Type != kind {
		p.tb.Errorf("got %s (%v), want %s", line, err, kind)
	}
	return got
}

func (p *peer) reply(to sent, data string) {
	p.say(fmt.Sprintf(`{"type":"response","id":%q,"success":true,"data":%s}`, to.ID, data))
}

func (p *peer) greet() {
	request := p.expect("get_state")
	p.say(ready)
	p.reply(request, state)
}

func (p *peer) accept() sent {
	prompt := p.expect("prompt")
	p.reply(prompt, `{"disposition":"started"}`)
	p.say(started)
	return prompt
}

// piped is the provider with a peer in place of the process.
type piped struct {
	pi.Provider
	tb   testing.TB
	play func(*peer)
}

func (p piped) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch, err := p.Provider.Launch(h)
	connect := launch.Connect
	launch.InProcess = true
	launch.Connect = func(ctx context.Context, _ io.ReadWriteCloser) (agentrunner.Agent, error) {
		ours, theirs := net.Pipe()
		done := make(chan struct{})
		p.tb.Cleanup(func() { ours.Close(); <-done })
		go func() {
			defer close(done)
			p.play(&peer{p.tb, theirs, bufio.NewReader(theirs)})
			_, _ = io.Copy(io.Discard, theirs)
		}()
		return connect(ctx, ours)
	}
	return launch, err
}

// start returns a runner whose peer has greeted it and then follows play.
func start(tb testing.TB, opts agentrunner.Options, play func(*peer)) *agentrunner.Runner {
	tb.Helper()
	opts.Provider = piped{tb: tb, play: func(p *peer) { p.greet(); play(p) }}
	r, err := agentrunner.NewRunner(tb.Context(), opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { r.Close() })
	return r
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
