package fake

import (
	"fmt"
	"maps"
	"net"
	"sync"

	"github.com/agentrunner/agentrunner"
)

// EndTurn is the result of an ACP prompt that completed.
const EndTurn = `{"stopReason":"end_turn"}`

// A Script has what answers each ACP method, on a goroutine of its own. A method
// that it lacks is unknown, apart from initialize and session/new, which opens
// the session "s".
type Script map[string]func(*Call)

// Result returns a step of a [Script] that gives a result.
func Result(result string) func(*Call) { return func(c *Call) { c.Reply(result) } }

// Failure returns a step of a [Script] that gives an error object.
func Failure(object string) func(*Call) {
	return func(c *Call) { c.Send(`{"id":` + c.ID + `,"error":` + object + `}`) }
}

// A Call is a message that a [Server] has received.
type Call struct {
	*Server
	Message
}

// Reply answers the call.
func (c *Call) Reply(result string) { c.Server.Reply(c.Message, result) }

// Fail answers the call with an error.
func (c *Call) Fail(code int, message string) { c.Send(c.Refusal(code, message)) }

// A Server is an ACP agent that follows a [Script]. Its methods speak on the
// latest connection, and those of a [Call] on the call's own.
type Server struct {
	*Peer
	// Session is the id that its updates carry.
	Session string

	script Script
	closed chan struct{}
	*traffic
}

// traffic is what the connections of a server share.
type traffic struct {
	mu      sync.Mutex // guards calls and replies
	calls   []Message
	replies map[string]chan string // by the id of the request
}

// NewServer returns a server that follows script.
func NewServer(script Script) *Server {
	all := Script{"initialize": Result(`{"protocolVersion":1}`), "session/new": Result(`{"sessionId":"s"}`)}
	maps.Copy(all, script)
	return &Server{Session: "s", script: all, traffic: &traffic{replies: map[string]chan string{}}}
}

// Serve starts to answer p. The channel closes at the end of the input.
func (s *Server) Serve(p *Peer) <-chan struct{} {
	s.Peer, s.closed = p, make(chan struct{})
	conn := *s // so that a step keeps its own connection when the next is made
	go func() {
		defer close(conn.closed)
		for m := range p.Messages() {
			conn.take(m)
		}
	}()
	return conn.closed
}

// Dial returns the host's end of a new connection.
func (s *Server) Dial() net.Conn {
	p, host := Pipe(nil, ACP)
	s.Serve(p)
	return host
}

// Behind returns p with the server in place of its process.
func (s *Server) Behind(p agentrunner.Provider) agentrunner.Provider { return piped{p, s.Dial} }

func (s *Server) take(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, m)
	switch step := s.script[m.Method]; {
	case m.Kind == Reply:
		select {
		case s.replies[m.ID] <- m.Answer:
		default:
		}
	case step != nil:
		go step(&Call{s, m})
	case m.ID != "":
		go s.Send(m.Refusal(-32601, "Method not found"))
	}
}

// Got returns the parameters of each call of a method so far.
func (s *Server) Got(method string) (params []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.calls {
		if m.Method == method {
			params = append(params, string(m.Params))
		}
	}
	return params
}

// Update sends updates of the session, each given without its braces.
func (s *Server) Update(updates ...string) {
	for _, fields := range updates {
		s.Send(Update(s.Session, oneLine(fields)))
	}
}

// Say sends chunks of the agent's message.
func (s *Server) Say(chunks ...string) {
	for _, text := range chunks {
		s.Update(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":` + Quote(text) + `}`)
	}
}

// Ask sends a request, whose id counts from 0, and returns the result or the
// error. It returns "" if the connection ends first.
func (s *Server) Ask(method, params string) string {
	reply := make(chan string, 1)
	s.mu.Lock()
	id := fmt.Sprint(len(s.replies))
	s.replies[id] = reply
	s.mu.Unlock()
	s.Send(fmt.Sprintf(`{"id":%s,"method":%q,"params":%s}`, id, method, oneLine(params)))
	select {
	case text := <-reply:
		return text
	case <-s.closed:
		return ""
	}
}
