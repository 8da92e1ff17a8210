package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentrunner/agentrunner/internal/fake"
)

const lossy = "lossy"

func TestMain(m *testing.M) {
	fake.Main(func(script string, a *fake.Agent) {
		if script == lossy {
			loseSecondDelta()
		}
		obey(script, a)
	})
	serveIfFarSide()
	os.Exit(m.Run())
}

// loseSecondDelta puts a filter in front of stdout.
func loseSecondDelta() {
	r, w, err := os.Pipe()
	if err != nil {
		panic(err)
	}
	stdout, second := os.Stdout, []byte(numbered(2)[deltaWidth:])
	os.Stdout = w
	go func() {
		for lines := bufio.NewScanner(r); lines.Scan(); {
			if !bytes.Contains(lines.Bytes(), second) {
				_, _ = stdout.WriteString(lines.Text() + "\n")
			}
		}
	}()
}

func tiny(t *testing.T) *bench {
	return &bench{scratch: t.TempDir(), progress: io.Discard, sizes: sizes{
		rounds: 1, deltas: 3000, resultBytes: 100_000, pacedDeltas: 5, runners: 1,
		promptBytes: 1000, growthBytes: 1000, growthDeltas: 10, floodBytes: 4 * floodWidth, toolEvents: 10,
		closedAgents: 1, bystanders: 3,
	}}
}

func TestRows(t *testing.T) {
	want := map[string]int{"deltas": 4, "remote-deltas": 4, "result": 1, "latency": 4, "idle": 1, "growth": 12, "flood": 2, "transcript": 1, "cleanup": 7}
	for _, g := range groups {
		t.Run(g.name, func(t *testing.T) {
			t.Setenv("AGENTRUNNER_REAL_CLI", "")
			b := tiny(t)
			err := b.measure(t.Context(), []string{g.name})
			if refused := err != nil && strings.Contains(err.Error(), "only under scripts/bench"); refused != g.realCLI || !refused && err != nil {
				t.Fatalf("got the error %v", err)
			}
			if len(b.rows) != want[g.name] {
				t.Errorf("got %d rows, want %d", len(b.rows), want[g.name])
			}
		})
	}
}

func TestLostTextIsNoticed(t *testing.T) {
	const n = 5
	prompt, want := order(orderDeltas, n), numbered(n)
	for _, c := range []struct {
		name, protocol string
		open           opener
		split          bool
	}{
		{"agentrunner", fake.ACP, openOurs, false},
		{"acp-go-sdk", fake.ACP, openACPPeer, false},
		{"claude-agent-sdk-go", fake.Claude, openClaudePeer, false},
		{"bare", fake.Pi, openBare, false},
		{"splitting", fake.Pi, openBare, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := tiny(t)
			b.script = lossy
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			client, err := c.open(ctx, b.fake(c.protocol))
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			if c.split {
				err = client.(*bare).split(ctx, prompt, want)
			} else {
				_, err = expect(ctx, client, prompt, want)
			}
			if err == nil || !strings.Contains(err.Error(), "not whole") {
				t.Errorf("got the error %v, want one about lost text", err)
			}
			if _, err = expect(ctx, client, order(orderDeltas, 2), numbered(2)); err == nil {
				t.Error("the loss of the last delta went unnoticed")
			}
		})
	}
}

func TestCompareInterleavesAndTakesMedians(t *testing.T) {
	var calls string
	giving := func(name string, values ...time.Duration) contender {
		return func() (s sample, _ error) {
			calls += name
			s.took, values = values[0], values[1:]
			return s, nil
		}
	}
	b := &bench{sizes: sizes{rounds: 3}}
	m, err := b.compare(0, giving("a", 900, 1, 2), giving("b", 5, 7, 6))
	if err != nil || calls != "abbaab" || m[0].took != 2 || m[1].took != 6 {
		t.Errorf("got the order %q, the medians %v and the error %v", calls, m, err)
	}
}

func TestPrintCountsMisses(t *testing.T) {
	b := &bench{rows: []row{{what: "reported"}, {what: "reached", target: "1", reached: true}, {what: "missed", target: "1"}}}
	var table strings.Builder
	if missed := b.print(&table); missed != 1 || strings.Count(table.String(), "NO") != 1 {
		t.Errorf("got %d misses in\n%s", missed, &table)
	}
}
