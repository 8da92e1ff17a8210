package acp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/acptest"
	"github.com/agentrunner/agentrunner/providers"
)

// FuzzAgentOutput plays any output as a turn, with no dialect and with two.
func FuzzAgentOutput(f *testing.F) {
	dialects := []ar.Provider{acp.Provider{}, providers.OpenCode(), providers.Cursor()}
	update := func(fields string) string {
		return `{"method":"session/update","params":{"sessionId":"s","update":{` + fields + "}}}\n"
	}
	seeds := append(recordedTurns(f),
		update(toolCall+`"kind":"edit","content":[{"type":"diff","path":"a","oldText":"x","newText":"y"}]`)+update(toolUpdate+`"status":"completed"`),
		update(`"sessionUpdate":"agent_message_chunk","content":{"text":"Error: RetriableError: \ud83d"}`)+"banner\n[1,{}]\n",
		`{"id":0,"method":"session/request_permission","params":`+permission(`"kind":"move"`, `{"kind":"allow_once","optionId":"y"}`)+"}\n",
		`{"id":1,"method":"cursor/update_todos","params":{"merge":true,"todos":[{"id":"1","title":"a"}]}}`+"\n",
		`{"id":"e","method":"elicitation/create","params":{"requestedSchema":{"properties":{"a":{}}}}}`+"\n",
		`{"method":"_agentrunner/steered","params":{"id":"0"}}`+"\n"+`{"id":3,"error":"no"}`+"\n",
	)
	for _, seed := range seeds {
		for i := range dialects {
			f.Add(uint8(i), []byte(seed))
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, dialect uint8, output []byte) {
		ok := acptest.Result(`{}`)
		_, opts := behind(script{
			"authenticate": ok, "session/set_mode": ok, "_agentrunner/opened": ok,
			"session/prompt": func(c *call) {
				_, _ = c.Write(append(bytes.Clone(output), '\n')) // the client may give up on it
				c.Reply(acptest.EndTurn)
			},
		}, ar.Options{Provider: dialects[int(dialect)%len(dialects)], Dir: dir, Access: ar.AccessEdit})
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

// recordedTurns returns what real ACP agents said, less their replies, as if it
// were all about the session "s".
func recordedTurns(f *testing.F) (turns []string) {
	files, _ := filepath.Glob("../internal/replay/testdata/*/*.jsonl")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		if !bytes.Contains(data, []byte(`"session/prompt"`)) {
			continue
		}
		var said []byte
		for line := range bytes.Lines(data) {
			var entry struct {
				Dir string
				Msg json.RawMessage
			}
			var m struct {
				Method string
				Params struct{ SessionID string }
			}
			if json.Unmarshal(line, &entry) != nil || json.Unmarshal(entry.Msg, &m) != nil || entry.Dir != "in" || m.Method == "" {
				continue
			}
			if id := m.Params.SessionID; id != "" {
				entry.Msg = bytes.ReplaceAll(entry.Msg, []byte(id), []byte("s"))
			}
			said = append(append(said, entry.Msg...), '\n')
		}
		turns = append(turns, string(said))
	}
	if len(turns) == 0 {
		f.Fatal("there are no recordings of an ACP agent")
	}
	return turns
}
