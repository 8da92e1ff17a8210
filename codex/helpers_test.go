package codex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// begin accepts a prompt as the turn "t".
func begin(s *fake.Peer) {
	s.Reply(s.Await("turn/start"), `{"turn":{"id":"t"}}`)
	s.Send(started("main", "t"))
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

// scripted returns the provider with a peer that opens the thread "main" and
// follows script. Without the sandbox, each request needs a decision.
func scripted(t testing.TB, script func(*fake.Peer)) agentrunner.Provider {
	return fake.Behind(t, Provider{NoSandbox: true}, func(s *fake.Peer) {
		s.Stock = `{"thread":{"id":"main"}}`
		script(s)
		s.Await("the end")
	})
}

func start(t testing.TB, opts agentrunner.Options, script func(*fake.Peer)) *agentrunner.Runner {
	t.Helper()
	opts.Provider = scripted(t, script)
	return fake.Start(t, opts).Runner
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
