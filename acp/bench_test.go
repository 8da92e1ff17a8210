package acp_test

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/fake"
)

const deltaLine = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"ses_0123456789abcdefghijklmnop","update":` +
	`{"sessionUpdate":"agent_message_chunk","messageId":"msg_0123456789abcdefghijklmnop","content":{"type":"text","text":"a word "}}}}` + "\n"

// repeating returns a runner whose agent answers each prompt with output.
func repeating(t testing.TB, output []byte) fake.Runner {
	_, opts := behind(script{
		"session/new": fake.Result(`{"sessionId":"ses_0123456789abcdefghijklmnop"}`),
		"session/prompt": func(c *call) {
			c.Write(output)
			c.Reply(fake.EndTurn)
		},
	}, ar.Options{Provider: speaking(acp.Dialect{Orderly: true})})
	return fake.Start(t, opts)
}

// allocated returns what a turn allocates, and its events.
func allocated(t testing.TB, r fake.Runner) (count, size uint64, events []ar.CodingAgentEvent) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	turn, err := r.Stream(t.Context(), "go")
	if err != nil {
		t.Fatal(err)
	}
	for e := range turn {
		if e.Type != ar.EventTextDelta {
			events = append(events, e)
		}
	}
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc, events
}

func TestDeltaAllocations(t *testing.T) {
	const deltas = 5000
	count, _, events := allocated(t, repeating(t, bytes.Repeat([]byte(deltaLine), deltas)))
	equal(t, "the length of the text", len(last(events).Output), deltas*len("a word "))
	if count > 10*deltas {
		t.Errorf("%d allocations for each delta, want at most 10", count/deltas)
	}
}

const largeSize = 8 << 20

func largeResult() []byte {
	text := strings.Repeat(strings.Repeat("x", 63)+`\n`, largeSize/64)
	return []byte(`{"method":"session/update","params":{"update":{` + toolCall + `"status":"completed",` + output(text) + "}}}\n")
}

func TestLargeResultAllocations(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("with the race detector, growing a slice allocates twice")
	}
	_, size, events := allocated(t, repeating(t, largeResult()))
	equal(t, "the length of the output", len(events[2].Output), largeSize)
	if size > 5*largeSize {
		t.Errorf("allocated %.1f times the result's size, want at most 5", float64(size)/largeSize)
	}
}

func BenchmarkTextDelta(b *testing.B) {
	r := repeating(b, bytes.Repeat([]byte(deltaLine), b.N))
	b.ReportAllocs()
	b.ResetTimer()
	allocated(b, r)
}

func BenchmarkLargeResult(b *testing.B) {
	r := repeating(b, largeResult())
	b.ReportAllocs()
	b.SetBytes(largeSize)
	for b.Loop() {
		allocated(b, r)
	}
}
