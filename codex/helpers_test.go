package codex

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
)

// A server is Codex's end of a connection, played by a test.
type server struct {
	conn     net.Conn
	lines    *bufio.Scanner
	threadID string
}

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

func newServer(conn net.Conn) *server {
	s := &server{conn: conn, lines: bufio.NewScanner(conn), threadID: "main"}
	s.lines.Buffer(nil, 1<<24)
	return s
}

func (s *server) send(lines ...string) { _, _ = io.WriteString(s.conn, strings.Join(lines, "\n")+"\n") }

func (s *server) reply(to message, result string) {
	s.send(fmt.Sprintf(`{"id":%s,"result":%s}`, to.ID, result))
}

// await returns the next call of a method, or with "" the next reply, and gives
// other calls a stock answer. At the end of the input it returns nothing.
func (s *server) await(method string) message {
	for s.lines.Scan() {
		var m message
		switch _ = json.Unmarshal(s.lines.Bytes(), &m); {
		case m.Method == method:
			return m
		case m.Method != "" && m.ID != nil:
			s.reply(m, fmt.Sprintf(`{"thread":{"id":%s}}`, asJSON(s.threadID)))
		}
	}
	return message{}
}

// begin accepts a prompt as the turn "t".
func (s *server) begin() {
	s.reply(s.await("turn/start"), `{"turn":{"id":"t"}}`)
	s.send(started("main", "t"))
}

func note(method, thread, turn, fields string) string {
	return fmt.Sprintf(`{"method":%q,"params":{"threadId":%q,"turnId":%q,%s}}`, method, thread, turn, fields)
}

func request(method, thread, fields string) string {
	return `{"id":0,` + note(method, thread, "t", fields)[1:]
}

func started(thread, turn string) string {
	return note("turn/started", thread, "", `"turn":{"id":"`+turn+`"}`)
}

func completed(thread, turn, status string) string {
	return note("turn/completed", thread, "", `"turn":{"id":"`+turn+`","status":"`+status+`"}`)
}

func say(thread, turn, text string) string {
	return note("item/agentMessage/delta", thread, turn, `"itemId":"m-`+thread+`","delta":"`+text+`"`)
}

// item is an item of the turn "t" that has "started" or "completed".
func item(phase, fields string) string {
	return note("item/"+phase, "main", "t", `"item":{`+fields+`}`)
}

// scripted is the provider with a function in place of the process.
type scripted struct {
	Provider
	script func(*server)
}

func (p scripted) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	return agentrunner.Launch{InProcess: true, Connect: func(ctx context.Context, _ io.ReadWriteCloser) (agentrunner.Agent, error) {
		ours, theirs := net.Pipe()
		go func() {
			s := newServer(theirs)
			p.script(s)
			s.await("the end")
		}()
		a := newAgent(p.Provider, h, "", ours)
		return a, a.greet(ctx)
	}}, nil
}

func start(t testing.TB, opts agentrunner.Options, script func(*server)) *agentrunner.Runner {
	t.Helper()
	opts.Provider = scripted{script: script}
	r, err := agentrunner.NewRunner(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// play runs a turn and returns its events after the session's.
func play(t testing.TB, r *agentrunner.Runner, during func(event)) (events []event) {
	t.Helper()
	stream, err := r.Stream(t.Context(), "Go.")
	if err != nil {
		t.Fatal(err)
	}
	for e := range stream {
		if events = append(events, e); during != nil {
			during(e)
		}
	}
	if err := eventrules.Check(events); err != nil {
		t.Error(err)
	}
	if events[0].Type == agentrunner.EventSession {
		return events[1:]
	}
	return events
}

// outline gives each event on a line, with the deltas of one item joined.
func outline(events []event) string {
	var b strings.Builder
	for i, e := range events {
		if i > 0 && strings.HasSuffix(string(e.Type), "_delta") && e.Type == events[i-1].Type && e.ID == events[i-1].ID {
			b.WriteString(e.Text)
			continue
		}
		words := []string{string(e.Type), string(e.Code), string(e.StopReason), e.Output, e.Text}
		if e.ParentID != "" {
			words[0] = e.ParentID + ">" + words[0]
		}
		if e.IsError {
			words[1] = "failed"
		} else if e.Error != nil {
			words[1] = string(e.Error.Kind)
		}
		b.WriteString("\n" + strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		if strings.HasSuffix(e.Text, " ") {
			b.WriteString(" ")
		}
	}
	return b.String()
}
