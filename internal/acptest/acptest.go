// Package acptest is an ACP agent for tests. It runs in the test's process, and
// says exactly the JSON that it is given.
package acptest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
)

// EndTurn is the result of a prompt that completed.
const EndTurn = `{"stopReason":"end_turn"}`

// A Script has what answers each method, on a goroutine of its own. A method
// that it lacks is unknown, apart from initialize and session/new, which opens
// the session "s".
type Script map[string]func(*Call)

// Result returns a step of a [Script] that gives a result.
func Result(result string) func(*Call) { return func(c *Call) { c.Reply(result) } }

// Failure returns a step of a [Script] that gives an error object.
func Failure(object string) func(*Call) {
	return func(c *Call) { c.Send(`{"id":` + string(c.ID) + `,"error":` + object + `}`) }
}

// A Call is a message from the client.
type Call struct {
	*Agent
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// Reply answers the call.
func (c *Call) Reply(result string) { c.Send(`{"id":` + string(c.ID) + `,"result":` + result + `}`) }

// An Agent follows a script, on one connection at a time.
type Agent struct {
	script Script

	mu      sync.Mutex
	conn    net.Conn
	closed  chan struct{}
	calls   []*Call
	replies map[string]chan string
}

// New returns an agent that follows script.
func New(script Script) *Agent {
	all := Script{"initialize": Result(`{"protocolVersion":1}`), "session/new": Result(`{"sessionId":"s"}`)}
	maps.Copy(all, script)
	return &Agent{script: all, replies: map[string]chan string{}}
}

// Dial returns the client's end of a new connection.
func (a *Agent) Dial() io.ReadWriteCloser {
	client, conn := net.Pipe()
	closed := make(chan struct{})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.conn, a.closed = conn, closed
	go func() {
		defer close(closed)
		for reader := bufio.NewReader(conn); ; {
			line, err := reader.ReadBytes('\n')
			call := &Call{Agent: a}
			if err != nil || json.Unmarshal(line, call) != nil {
				return
			}
			a.take(call)
		}
	}()
	return client
}

func (a *Agent) take(call *Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, call)
	switch step := a.script[call.Method]; {
	case call.Method == "":
		select {
		case a.replies[string(call.ID)] <- string(call.Result) + string(call.Error):
		default:
		}
	case step != nil:
		go step(call)
	case call.ID != nil:
		go Failure(`{"code":-32601,"message":"Method not found"}`)(call)
	}
}

// Got returns the parameters of each call of a method so far.
func (a *Agent) Got(method string) (params []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, call := range a.calls {
		if call.Method == method {
			params = append(params, string(call.Params))
		}
	}
	return params
}

// Write sends bytes as they are.
func (a *Agent) Write(data []byte) (int, error) {
	a.mu.Lock()
	conn := a.conn
	a.mu.Unlock()
	return conn.Write(data)
}

// Send sends a message, which may be written over several lines.
func (a *Agent) Send(message string) {
	_, _ = io.WriteString(a, strings.ReplaceAll(message, "\n", " ")+"\n") // the client may have gone
}

// Update sends updates of the session "s", each given without its braces.
func (a *Agent) Update(updates ...string) {
	for _, u := range updates {
		a.Send(`{"method":"session/update","params":{"sessionId":"s","update":{` + u + `}}}`)
	}
}

// Say sends chunks of the agent's message.
func (a *Agent) Say(chunks ...string) {
	for _, text := range chunks {
		quoted, _ := json.Marshal(text)
		a.Update(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":` + string(quoted) + `}`)
	}
}

// Ask sends a request, whose id counts from 0, and returns the result or the
// error. It returns "" if the connection ends first.
func (a *Agent) Ask(method, params string) string {
	reply := make(chan string, 1)
	a.mu.Lock()
	id, closed := fmt.Sprint(len(a.replies)), a.closed
	a.replies[id] = reply
	a.mu.Unlock()
	a.Send(fmt.Sprintf(`{"id":%s,"method":%q,"params":%s}`, id, method, params))
	select {
	case text := <-reply:
		return text
	case <-closed:
		return ""
	}
}

// Behind returns p with the agent in place of its process.
func (a *Agent) Behind(p agentrunner.Provider) agentrunner.Provider { return provider{p, a} }

type provider struct {
	agentrunner.Provider
	agent *Agent
}

func (p provider) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch, err := p.Provider.Launch(h)
	connect := launch.Connect
	launch.InProcess = true
	launch.Connect = func(ctx context.Context, _ io.ReadWriteCloser) (agentrunner.Agent, error) {
		return connect(ctx, p.agent.Dial())
	}
	return launch, err
}
