package codex

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

var firstThread = regexp.MustCompile(`"threadId":"([\w-]+)"`)

// FuzzTurn gives a turn any output at all, and wants the event rules kept.
func FuzzTurn(f *testing.F) {
	for _, recording := range fake.Recordings(f, fake.Codex) {
		var turn []byte
		for _, entry := range recording {
			if entry.Dir != "in" || !bytes.Contains(entry.Msg, []byte(`"method"`)) {
				continue
			}
			turn = append(append(turn, entry.Msg...), '\n')
			if bytes.Contains(entry.Msg, []byte(`"turn/completed"`)) {
				f.Add(turn)
				turn = nil
			}
		}
	}
	for _, lines := range [][]string{
		{item("started", spawn), started("sub", "s"), say("sub", "s", `\ud83d`), note("thread/closed", "sub", "", `"x":1`)},
		{item("completed", `"type":"subAgentActivity","id":"a","kind":"interacted","agentThreadId":"sub"`), started("sub", "s"), completed("sub", "s", "failed")},
		{item("completed", `"type":"fileChange","id":"f","changes":[{"path":"a","kind":{"type":"update","move_path":"b"},"diff":"@@ -1 +1 @@\n-a\n+b"}]`)},
		{item("started", `"type":"mcpToolCall","id":"c","server":"s","tool":"t"`), request("mcpServer/elicitation/request", "main", `"serverName":"s","_meta":{"codex_approval_kind":"mcp_tool_call"}`)},
		{request("item/permissions/requestApproval", "main", `"itemId":"p"`), note("turn/plan/updated", "main", "t", `"plan":[{"step":"a"}]`)},
		{say("main", "t", "a"), note("error", "main", "t", `"willRetry":true,"error":{"codexErrorInfo":{"x":{"httpStatusCode":500}}}`)},
	} {
		f.Add([]byte(started("main", "t") + "\n" + strings.Join(lines, "\n") + "\n" + completed("main", "t", "completed")))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, output []byte) {
		play(t, start(t, agentrunner.Options{Dir: dir}, func(s *fake.Peer) {
			if m := firstThread.FindSubmatch(output); m != nil {
				s.Stock = `{"thread":{"id":"` + string(m[1]) + `"}}`
			}
			s.Await("turn/start")
			go s.Drain()
			s.Send(string(output))
			s.Close()
		}), nil)
	})
}

// BenchmarkDelta is the cost of one text delta, from the wire to the consumer.
func BenchmarkDelta(b *testing.B) {
	const batch = 100
	lines := bytes.Repeat([]byte(say("main", "t", "word ")+"\n"), batch)
	r := start(b, agentrunner.Options{}, func(s *fake.Peer) {
		begin(s)
		for sent := 0; sent < b.N; sent += batch {
			s.Write(lines)
		}
		s.Send(completed("main", "t", "completed"))
	})
	b.ReportAllocs()
	b.ResetTimer()
	if result, err := r.Run(b.Context(), "Go."); err != nil || len(result.Output) < b.N*len("word ") {
		b.Fatalf("got %d bytes and the error %v", len(result.Output), err)
	}
}
