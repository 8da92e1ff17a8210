package fake

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/agentrunner/agentrunner"
)

// The protocols, each named by the id of its provider.
const (
	ACP    = "acp"
	Claude = "claude"
	Codex  = "codex"
	Pi     = "pi-rpc"
)

// SessionID is the id of the fake's conversation, where the agent chooses it.
const SessionID = "11111111-2222-4333-8444-555555555555"

// Version is what the fake prints for --version.
const Version = "9.9.9"

const variable = "AGENTRUNNER_FAKE"

// Protocols returns all of them.
func Protocols() []string { return []string{ACP, Claude, Codex, Pi} }

// Options returns what starts this program as a fake that follows the named script.
func Options(p agentrunner.Provider, script string) agentrunner.Options {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return agentrunner.Options{
		Provider: p, Command: self,
		// The race detector would hold each exit up for a second.
		Env: []string{variable + "=" + p.Info().ID + ":" + script, "GORACE=atexit_sleep_ms=0"},
	}
}

// Main returns at once, unless this process was started by [Options]. Then it
// runs the script, waits for the end of stdin, and exits.
func Main(run func(script string, a *Agent)) {
	protocol, script, ok := strings.Cut(os.Getenv(variable), ":")
	if !ok {
		return
	}
	if last := os.Args[len(os.Args)-1]; last == "--version" || last == "-v" {
		fmt.Println(Version)
		os.Exit(0)
	}
	if script == sharingScript {
		serveSessions(Stdio(protocol))
		os.Exit(0)
	}
	newAgent(Stdio(protocol), protocol, func() { os.Exit(0) }).follow(func(a *Agent) { run(script, a) })
}

// InProcess returns p with an [Agent] on a pipe in place of each process, so
// that a test can run it in virtual time. The script must not exit.
func InProcess(tb testing.TB, p agentrunner.Provider, script func(*Agent)) agentrunner.Provider {
	return Behind(tb, p, func(peer *Peer) { newAgent(peer, p.Info().ID, peer.Close).follow(script) })
}

// An Agent does the routine parts of a protocol, such as the handshake. Its
// script says what else happens, in the words of no protocol.
type Agent struct {
	*Peer
	Protocol string
	// Intercept sees each message first, on the goroutine that reads. If it
	// returns true, the fake does nothing more about that message.
	Intercept func(Message) bool
	// AtEOF runs when the input ends, before the exit.
	AtEOF func()

	serve   sync.Once
	exit    func()
	gone    chan struct{} // closed after exit
	turns   chan *Turn
	replies chan Message

	mu     sync.Mutex // guards the rest, and the steers of each turn
	count  int
	live   []*Turn  // those that have not ended, the oldest first
	tool   string   // the lines that end the running command
	queued []string // pi's steers that no turn has taken, as JSON
}

func newAgent(p *Peer, protocol string, exit func()) *Agent {
	return &Agent{
		Peer: p, Protocol: protocol, exit: exit,
		gone: make(chan struct{}), turns: make(chan *Turn, 256), replies: make(chan Message, 256),
	}
}

// follow runs a script, and then does the routine until the input ends.
func (a *Agent) follow(script func(*Agent)) {
	script(a)
	a.Serve()
	<-a.gone
}

// Serve starts to read the input, if that has not begun.
func (a *Agent) Serve() {
	a.serve.Do(func() {
		go func() {
			for m := range a.Messages() {
				if a.Intercept == nil || !a.Intercept(m) {
					a.Handle(m)
				}
			}
			if a.AtEOF != nil {
				a.AtEOF()
			}
			a.exit()
			close(a.gone)
		}()
	})
}

// Handle does what a sound agent does about a message.
func (a *Agent) Handle(m Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch m.Kind {
	case Reply:
		a.replies <- m
	case Prompt:
		a.count++
		t := &Turn{Agent: a, Text: m.Text, Interrupts: make(chan struct{}, 256), id: m.ID, number: a.count}
		a.live = append(a.live, t)
		a.turns <- t
	default:
		if m.Kind == Interrupt {
			for _, t := range a.live {
				t.Interrupts <- struct{}{}
			}
		}
		a.Send(a.wire.answer(a, m))
	}
}

// Next waits for a prompt and starts its turn.
func (a *Agent) Next() *Turn {
	t := a.Receive()
	t.Accept()
	t.Begin()
	return t
}

// Receive waits for a prompt, and says nothing. The script ends here if the
// host has hung up.
func (a *Agent) Receive() *Turn {
	a.Serve()
	select {
	case t := <-a.turns:
		return t
	case <-a.gone:
		runtime.Goexit()
		return nil
	}
}

// Echo answers every prompt with its own text.
func (a *Agent) Echo() {
	for {
		t := a.Next()
		t.Say(t.Text)
		t.Done()
	}
}

// Request sends a line and waits for the host's next reply.
func (a *Agent) Request(line string) Message {
	a.Send(line)
	return <-a.replies
}

// Exit writes to stderr and exits.
func (a *Agent) Exit(code int, stderr string) {
	fmt.Fprintln(os.Stderr, stderr)
	os.Exit(code)
}
