// Package fake plays the agent's side of a connection, for tests.
//
// A [Peer] reads and writes the lines of one protocol, and a test can drive it
// step by step. A [Server] is a peer that answers ACP from a table of methods.
// An [Agent] is a peer that does the routine by itself, so that one script
// serves every protocol.
//
// The package imports no adapter, so that the adapters' own tests can use it.
package fake

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentrunner/agentrunner"
)

// A Message is a line from the host.
type Message struct {
	Kind Kind
	// Method is the protocol's name for it, and ID its id as JSON.
	Method, ID string
	// Text is that of a prompt or a steer.
	Text string
	// Params are those of a JSON-RPC call.
	Params json.RawMessage
	// Answer is the result or the error of a JSON-RPC reply.
	Answer string
	Line   string
}

// Kind is what a [Message] is for.
type Kind int

// The kinds of message.
const (
	Other Kind = iota
	Hello      // the first of the handshake
	Resume
	Prompt
	Steer
	Interrupt
	Reply // to a request of the fake's
)

// A Peer is the agent's end of a connection. One goroutine may read while any
// number write. A failed write is ignored: the test sees what did not arrive.
type Peer struct {
	// Stock is the result that Await gives to the calls that it passes over.
	Stock string

	tb       testing.TB
	wire     *dialect
	in       io.Reader
	lines    *bufio.Reader // of in
	out      io.WriteCloser
	promptID atomic.Value // the latest, as JSON
}

// Stdio returns a peer on this process's stdin and stdout.
func Stdio(protocol string) *Peer {
	return &Peer{wire: dialects[protocol], in: os.Stdin, lines: bufio.NewReader(os.Stdin), out: os.Stdout}
}

// Pipe returns a peer and the host's end of its connection.
func Pipe(tb testing.TB, protocol string) (*Peer, net.Conn) {
	host, conn := net.Pipe()
	return &Peer{tb: tb, wire: dialects[protocol], in: conn, lines: bufio.NewReader(conn), out: conn}, host
}

// Dial returns a connection whose peer follows script and then hangs up. The
// test waits for the script before it ends.
func Dial(tb testing.TB, protocol string, script func(*Peer)) net.Conn {
	p, host := Pipe(tb, protocol)
	done := make(chan struct{})
	tb.Cleanup(func() { host.Close(); <-done })
	go func() {
		defer close(done)
		defer p.Close()
		script(p)
	}()
	return host
}

// Behind returns p with a script in place of each process, as for [Dial].
func Behind(tb testing.TB, p agentrunner.Provider, script func(*Peer)) agentrunner.Provider {
	return piped{p, func() net.Conn { return Dial(tb, p.Info().ID, script) }}
}

type piped struct {
	agentrunner.Provider
	dial func() net.Conn
}

func (p piped) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch, err := p.Provider.Launch(h)
	connect := launch.Connect
	launch.InProcess = true
	launch.Connect = func(ctx context.Context, _ io.ReadWriteCloser) (agentrunner.Agent, error) {
		return connect(ctx, p.dial())
	}
	return launch, err
}

// Read returns the next message, or one with no Line at the end of the input.
func (p *Peer) Read() Message {
	line, err := p.lines.ReadString('\n')
	if err != nil {
		return Message{}
	}
	m := p.wire.read(line)
	m.Line = strings.TrimSuffix(line, "\n")
	if m.Kind == Prompt {
		p.promptID.Store(m.ID)
	}
	return m
}

// Messages reads to the end of the input.
func (p *Peer) Messages() iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for m := p.Read(); m.Line != "" && yield(m); {
			m = p.Read()
		}
	}
}

// Expect returns the next message, and fails the test unless it has this method.
func (p *Peer) Expect(method string) Message {
	m := p.Read()
	if m.Method != method {
		p.tb.Errorf("got %q, want %s", m.Line, method)
	}
	return m
}

// Await returns the next call of a method, or with "" the next JSON-RPC reply.
func (p *Peer) Await(method string) Message {
	for m := range p.Messages() {
		if m.Method == method {
			return m
		}
		if m.Kind != Reply {
			p.Reply(m, p.Stock)
		}
	}
	return Message{}
}

// Drain discards the rest of the input. It may run beside a Read.
func (p *Peer) Drain() { _, _ = io.Copy(io.Discard, p.in) }

// Write writes bytes as they are, in one piece.
func (p *Peer) Write(b []byte) { _, _ = p.out.Write(b) }

// Send writes lines, unless there are none. The JSON string "$ID" in them
// stands for the id of the latest prompt.
func (p *Peer) Send(lines ...string) {
	text := strings.Join(lines, "\n")
	if id, ok := p.promptID.Load().(string); ok {
		text = strings.ReplaceAll(text, `"$ID"`, id)
	}
	if text != "" {
		p.Write([]byte(text + "\n"))
	}
}

// Reply answers a call with a result, which may be written over several lines.
func (p *Peer) Reply(to Message, result string) { p.Send(p.wire.reply(to, oneLine(result))) }

// Close hangs up.
func (p *Peer) Close() { p.out.Close() }

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", " ") }

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// Decode returns as much of some JSON as fits a T.
func Decode[T any, JSON ~string | ~[]byte](data JSON) (v T) {
	_ = json.Unmarshal([]byte(data), &v)
	return v
}
