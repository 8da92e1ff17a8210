package pi_test

import (
	"context"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// FuzzLines feeds a turn any output at all. The turn must keep the event rules.
func FuzzLines(f *testing.F) {
	for _, recording := range fake.Recordings(f, fake.Pi) {
		var output string
		for _, entry := range recording {
			if entry.Dir == "in" {
				output += string(entry.Msg) + "\n"
			}
		}
		f.Add(output)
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
		turn(t, start(t, agentrunner.Options{OnPermission: allow}, func(p *fake.Peer) {
			accept(p)
			go p.Drain()
			p.Send(output)
			p.Close()
		}), "go")
	})
}
