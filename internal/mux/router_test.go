package mux_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/mux"
)

// An end is the agent's side of the connection, or a port.
type end struct {
	t     *testing.T
	conn  io.ReadWriter
	lines chan string
}

func newEnd(t *testing.T, conn io.ReadWriter) end {
	e := end{t, conn, make(chan string, 100)}
	go func() {
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			e.lines <- lines.Text()
		}
	}()
	return e
}

func (e end) send(lines ...string) {
	e.t.Helper()
	for _, line := range lines {
		if _, err := io.WriteString(e.conn, line+"\n"); err != nil {
			e.t.Fatal(err)
		}
	}
	synctest.Wait()
}

// want checks all that has arrived since the last call.
func (e end) want(lines ...string) {
	e.t.Helper()
	synctest.Wait()
	var got []string
	for len(e.lines) > 0 {
		got = append(got, <-e.lines)
	}
	if got, want := strings.Join(got, "\n"), strings.Join(lines, "\n"); got != want {
		e.t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func refusal(id string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32603,"message":"the request is about no open conversation"}}`
}

// withPorts runs a test with two ports. The subjects of a message are its "ids".
func withPorts(t *testing.T, test func(agent, a, b end)) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		r := mux.NewRouter(ours, func(_ string, body json.RawMessage) []string {
			return jsonl.Decode[map[string][]string](body)["ids"]
		})
		defer r.Close()
		test(newEnd(t, theirs), newEnd(t, r.Open()), newEnd(t, r.Open()))
	})
}

func (e end) port() *mux.Port { return e.conn.(*mux.Port) }

func TestRepliesGoToTheirCallers(t *testing.T) {
	withPorts(t, func(agent, a, b end) {
		a.send(`{"id":7,"method":"one"}`)
		b.send(`{"id":7,"method":"two"}`)
		agent.want(`{"id":1,"method":"one"}`, `{"id":2,"method":"two"}`)
		agent.send(`a banner`, `{"id":2,"result":null}`, `{"id":"1","error":{"code":1}}`, `{"id":2,"result":"again"}`)
		a.want(`{"id":7,"error":{"code":1}}`)
		b.want(`{"id":7,"result":null}`)
	})
}

func TestHandshakeIsDoneOnce(t *testing.T) {
	withPorts(t, func(agent, a, b end) {
		a.send(`{"id":5,"method":"initialize"}`, `{"method":"initialized"}`)
		a.port().Close()
		b.send(`{"id":6,"method":"initialize"}`)
		const warning = `{"method":"warning"}`
		agent.send(`{"id":1,"result":"hello"}`, warning)
		b.send(`{"method":"initialized"}`, `{"id":7,"method":"initialize"}`)
		agent.want(`{"id":1,"method":"initialize"}`, `{"method":"initialized"}`)
		b.want(`{"id":6,"result":"hello"}`, warning, `{"id":7,"result":"hello"}`, warning)
	})
}

func TestMessagesGoToTheOwnerOfTheirSubject(t *testing.T) {
	withPorts(t, func(agent, a, b end) {
		const (
			early    = `{"method":"update","params":{"ids":["new"]}}`
			child    = `{"id":"c","method":"ask","params":{"ids":["child"]}}`
			spawned  = `{"method":"spawned","params":{"ids":["new","child","other"]}}`
			other    = `{"method":"update","params":{"ids":["other"]}}`
			everyone = `{"method":"limits","params":{"ids":[""]}}`
		)
		b.port().Claim("other")
		a.send(`{"id":1,"method":"open"}`)
		agent.send(early, child, `{"id":1,"result":{"ids":["new"]}}`, spawned, other, everyone, `{"id":"x","method":"ask"}`)
		a.want(early, `{"id":1,"result":{"ids":["new"]}}`, child, spawned, everyone)
		b.want(other, everyone)
		agent.want(`{"id":1,"method":"open"}`, refusal(`"x"`))
	})
}

func TestNoRequestIsLeftUnanswered(t *testing.T) {
	withPorts(t, func(agent, a, b end) {
		ask := func(id, subject string) string {
			return `{"id":` + id + `,"method":"ask","params":{"ids":["` + subject + `"]}}`
		}
		a.port().Claim("a")
		agent.send(ask("1", "a"), ask("2", "a"), ask("3", "nobody"))
		a.send(`{"id":1,"result":true}`)
		a.port().Close()
		agent.want(`{"id":1,"result":true}`, refusal("2"))

		agent.send(ask("4", "a")) // which was meant for the port that has closed
		b.port().Claim("a")
		agent.want(refusal("4"))
		time.Sleep(30 * time.Second)
		agent.want(refusal("3"))
		b.want()
	})
}

func TestPortReadsToTheEnd(t *testing.T) {
	ours, theirs := net.Pipe()
	r := mux.NewRouter(ours, func(string, json.RawMessage) []string { return nil })
	defer r.Close()
	p := r.Open()
	const last = `{"method":"farewell"}` + "\n"
	_, _ = io.WriteString(theirs, last)
	theirs.Close()
	if got, err := io.ReadAll(p); string(got) != last || err != nil {
		t.Errorf("the port read %q and %v", got, err)
	}
	if got, err := io.ReadAll(r.Open()); len(got) > 0 || err != nil {
		t.Errorf("a late port read %q and %v", got, err)
	}
}
