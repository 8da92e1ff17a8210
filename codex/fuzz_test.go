package codex

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
)

var firstThread = regexp.MustCompile(`"threadId":"([\w-]+)"`)

// FuzzTurn gives a turn any output at all, and wants the event rules kept.
func FuzzTurn(f *testing.F) {
	recordings, _ := filepath.Glob("../internal/replay/testdata/codex/*.jsonl")
	if len(recordings) == 0 {
		f.Fatal("there are no recordings")
	}
	for _, path := range recordings {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		var turn []byte
		for line := range bytes.Lines(data) {
			var record struct {
				Dir string          `json:"dir"`
				Msg json.RawMessage `json:"msg"`
			}
			if json.Unmarshal(line, &record) == nil && record.Dir == "in" && bytes.Contains(record.Msg, []byte(`"method"`)) {
				if turn = append(append(turn, record.Msg...), '\n'); bytes.Contains(record.Msg, []byte(`"turn/completed"`)) {
					f.Add(turn)
					turn = nil
				}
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
		play(t, start(t, agentrunner.Options{Dir: dir}, func(s *server) {
			if m := firstThread.FindSubmatch(output); m != nil {
				s.threadID = string(m[1])
			}
			s.await("turn/start")
			go io.Copy(io.Discard, s.conn) //nolint:errcheck // it ends with the connection
			s.send(string(output))
			s.conn.Close()
		}), nil)
	})
}

// BenchmarkDelta is the cost of one text delta, from the wire to the consumer.
func BenchmarkDelta(b *testing.B) {
	const batch = 100
	lines := strings.Repeat(say("main", "t", "word ")+"\n", batch)
	r := start(b, agentrunner.Options{}, func(s *server) {
		s.begin()
		for sent := 0; sent < b.N; sent += batch {
			_, _ = io.WriteString(s.conn, lines)
		}
		s.send(completed("main", "t", "completed"))
	})
	b.ReportAllocs()
	b.ResetTimer()
	if result, err := r.Run(b.Context(), "Go."); err != nil || len(result.Output) < b.N*len("word ") {
		b.Fatalf("got %d bytes and the error %v", len(result.Output), err)
	}
}
