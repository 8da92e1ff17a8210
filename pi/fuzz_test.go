package pi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
)

// FuzzLines feeds a turn any output at all. The turn must keep the event rules.
func FuzzLines(f *testing.F) {
	recorded, _ := filepath.Glob("../internal/replay/testdata/pi-rpc/*.jsonl")
	if len(recorded) == 0 {
		f.Fatal("there are no recorded transcripts")
	}
	for _, path := range recorded {
		f.Add(received(f, path))
	}
	for _, lines := range [][]string{
		{speaking, delta(`\ud83d`), ended(`"stopReason":"error","content":"x"`), `{"type":"auto_retry_start"}`, `{"type":"compaction_end","willRetry":true,"result":{}}`},
		{gate(`{"id":"c","name":"write","input":{"content":"b"},"file":{"path":"/a","text":"a"}}`), `{"type":"tool_execution_end","toolCallId":"c"}`},
		{gate(`{"id":"c","name":"edit","input":{"edits":[{"oldText":"a"}]},"file":{"path":"/a"}}`), `{"type":"tool_execution_end","toolCallId":"c","result":{"details":{"patch":"@@"}}}`},
		{`{"type":"extension_ui_request","method":"notify","notifyType":"warning","message":"MCP servers need attention:\n  a: failed: b"}`, ready, settled, started},
	} {
		f.Add(strings.Join(lines, "\n"))
	}
	allow := func(context.Context, agentrunner.PermissionRequest) (agentrunner.Decision, error) {
		return agentrunner.Decision{Allow: true}, nil
	}
	f.Fuzz(func(t *testing.T, output string) {
		turn(t, start(t, agentrunner.Options{OnPermission: allow}, func(p *peer) {
			p.accept()
			go io.Copy(io.Discard, p.in) //nolint:errcheck // it ends with the connection
			p.say(output)
			p.conn.Close()
		}), "go")
	})
}

// received returns what pi wrote in a transcript.
func received(tb testing.TB, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	var output strings.Builder
	for line := range bytes.Lines(data) {
		var record struct {
			Dir string
			Msg json.RawMessage
		}
		if err := json.Unmarshal(line, &record); err != nil {
			tb.Fatal(err)
		}
		if record.Dir == "in" {
			output.WriteString(string(record.Msg) + "\n")
		}
	}
	return output.String()
}
