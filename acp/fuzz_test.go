package acp_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/providers"
)

// FuzzAgentOutput plays any output as a turn, with no dialect and with each.
func FuzzAgentOutput(f *testing.F) {
	dialects := slices.DeleteFunc(append(providers.All(), acp.Provider{AsksFirst: true}), func(p ar.Provider) bool {
		_, isACP := p.(acp.Provider)
		return !isACP
	})
	update := func(fields string) string { return fake.Update("s", fields) + "\n" }
	seeds := []string{
		update(toolCall+`"kind":"edit","content":[{"type":"diff","path":"a","oldText":"x","newText":"y"}]`) + update(toolUpdate+`"status":"completed"`),
		update(`"sessionUpdate":"agent_message_chunk","content":{"text":"Error: RetriableError: \ud83d"}`) + "banner\n[1,{}]\n",
		`{"id":0,"method":"session/request_permission","params":` + permission(`"kind":"move"`, `{"kind":"allow_once","optionId":"y"}`) + "}\n",
		`{"id":1,"method":"cursor/update_todos","params":{"merge":true,"todos":[{"id":"1","title":"a"}]}}` + "\n",
		`{"id":"e","method":"elicitation/create","params":{"requestedSchema":{"properties":{"a":{}}}}}` + "\n",
		`{"method":"_agentrunner/steered","params":{"id":"0"}}` + "\n" + `{"id":3,"error":"no"}` + "\n",
	}
	for i, p := range dialects {
		for _, seed := range append(recordedTurns(f, p.Info().ID), seeds...) {
			f.Add(uint8(i), []byte(seed))
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, dialect uint8, output []byte) {
		ok := fake.Result(`{}`)
		_, opts := behind(script{
			"authenticate": ok, "session/set_mode": ok, "session/set_config_option": ok, "_agentrunner/hello": ok, "_agentrunner/opened": ok,
			"session/new": func(c *call) {
				c.Send(`{"method":"_pi/line","params":{"type":"extension_ui_request","method":"setStatus","statusKey":"agentrunner","statusText":"{\"type\":\"ready\"}"}}`)
				c.Reply(`{"sessionId":"s"}`)
			},
			"session/prompt": func(c *call) {
				c.Write(append(bytes.Clone(output), '\n'))
				c.Reply(fake.EndTurn)
			},
		}, ar.Options{Provider: dialects[int(dialect)%len(dialects)], Dir: dir, Access: ar.AccessEdit, Env: []string{"PATH=" + dir}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		events, err := ar.Stream(ctx, "go", opts)
		if err != nil {
			t.Fatal(err)
		}
		if agenttest.Collect(t, events); ctx.Err() != nil {
			t.Fatal("the turn did not end")
		}
	})
}

// recordedTurns returns what a provider's real CLI said, less its replies, as if
// it were all about the session "s". One with no CLI here gets OpenCode's.
func recordedTurns(f *testing.F, id string) (turns []string) {
	if id == "acp" || id == "cursor" {
		id = "opencode"
	}
	for _, recording := range fake.Recordings(f, id) {
		var said []byte
		for _, entry := range recording {
			m := fake.Decode[struct {
				Method string
				Params struct{ SessionID string }
			}](entry.Msg)
			if entry.Dir != "in" || m.Method == "" {
				continue
			}
			if id := m.Params.SessionID; id != "" {
				entry.Msg = bytes.ReplaceAll(entry.Msg, []byte(id), []byte("s"))
			}
			said = append(append(said, entry.Msg...), '\n')
		}
		turns = append(turns, string(said))
	}
	return turns
}
