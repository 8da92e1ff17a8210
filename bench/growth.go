package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/transcript"
)

// linear is the most that a unit may cost at ten times the size, as a multiple
// of its cost at the usual size. Quadratic growth would give 10.
const linear = 1.5

// growth measures turns of ten times the usual sizes.
func (b *bench) growth(ctx context.Context) error {
	megabytes := func(n int) string { return fmt.Sprintf("%g MB", float64(n)/1e6) }
	loads := []struct {
		what  string
		usual int
		name  func(n int) string
		turn  func(n int) (prompt, want string)
	}{
		{"A prompt of", b.promptBytes, megabytes, func(n int) (string, string) {
			prompt := order(orderSum, n) + listing(n) + "."
			return prompt, checksum(prompt)
		}},
		{"A tool result of", b.growthBytes, megabytes, func(n int) (string, string) { return order(orderResult, n), listing(n) }},
		{"A turn of", b.growthDeltas, func(n int) string { return thousands(n) + " deltas" }, func(n int) (string, string) {
			return order(orderDeltas, n), numbered(n)
		}},
	}
	cost := func(s sample) string { return duration(s.took) + ", " + size(s.bytes) }
	for _, load := range loads {
		for _, protocol := range b.protocols() {
			c, err := openOurs(ctx, b.fake(protocol))
			if err != nil {
				return err
			}
			at := func(n int) contender {
				prompt, want := load.turn(n)
				return turnCost(ctx, c, prompt, want)
			}
			m, err := b.compareWarm(b.budget, at(10*load.usual), at(load.usual))
			if c.Close(); err != nil {
				return fmt.Errorf("%s: %w", protocol, err)
			}
			slower, larger := ratio(m[0].took, m[1].took), m[0].bytes/m[1].bytes
			b.add(row{
				what: fmt.Sprintf("%s %s, %s", load.what, load.name(10*load.usual), protocol), measured: cost(m[0]),
				against: load.name(load.usual) + ": " + cost(m[1]), ratio: times(slower) + ", " + times(larger),
				target: "both ≤ 15×", reached: max(slower, larger) <= 10*linear,
			})
		}
	}
	return nil
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

// transcript measures what package transcript takes to fold a tool's event in.
func (b *bench) transcript(context.Context) error {
	const output = "ok\n"
	fold := func(n int) contender {
		return func() (sample, error) {
			var t transcript.Transcript
			s, _ := costOf(func() error {
				for i := range n / 2 {
					id := "call_" + strconv.Itoa(i)
					t.Add(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolStart, ID: id, Name: "Bash", Kind: agentrunner.ToolExecute, Command: "go test"})
					t.Add(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolEnd, ID: id, Output: output})
				}
				return nil
			})()
			if items := t.Snapshot().Turns[0].Items; len(items) != n/2 || items[n/2-1].Tool.Output != output {
				return s, fmt.Errorf("the transcript is not whole: it has %d of %d calls", len(items), n/2)
			}
			return sample{took: s.took / time.Duration(n), bytes: s.bytes / float64(n)}, nil
		}
	}
	m, err := b.compareWarm(2*b.budget, fold(10*b.toolEvents), fold(b.toolEvents))
	if err != nil {
		return err
	}
	each := func(s sample) string { return fmt.Sprintf("%s, %.0f B each", duration(s.took), s.bytes) }
	slower, larger := ratio(m[0].took, m[1].took), m[0].bytes/m[1].bytes
	b.add(row{
		what: "A transcript of " + thousands(10*b.toolEvents) + " tool events", measured: each(m[0]),
		against: thousands(b.toolEvents) + ": " + each(m[1]), ratio: times(slower) + ", " + times(larger),
		target: "both ≤ 1.5×", reached: max(slower, larger) <= linear,
	})
	return nil
}
