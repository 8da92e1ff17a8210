package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/agentrunner/agentrunner/internal/fake"
)

// compareWarm is compare after a round that does not count, in which the fake
// prepares its output.
func (b *bench) compareWarm(budget time.Duration, contenders ...contender) ([]sample, error) {
	for _, c := range contenders {
		if _, err := c(); err != nil {
			return nil, err
		}
	}
	return b.compare(budget, contenders...)
}

// deltas measures text deltas, from the child's pipe to the consumer.
func (b *bench) deltas(ctx context.Context) error {
	n := b.sizes.deltas
	prompt, want := order(orderDeltas, n), numbered(n)
	each := func(s sample) string {
		return fmt.Sprintf("%s, %.1f allocations", duration(s.took/time.Duration(n)), s.allocs/float64(n))
	}
	for _, protocol := range b.protocols() {
		name, open := "splitting the lines", opener(openBare)
		switch protocol {
		case fake.ACP:
			name, open = "acp-go-sdk", openACPPeer
		case fake.Claude:
			name, open = "claude-agent-sdk-go", openClaudePeer
		}
		err := withPair(ctx, b.fake(protocol), open, func(us, other client) error {
			theirs, budget := turnCost(ctx, other, prompt, want), 15*b.budget
			if splitter, ok := other.(*bare); ok {
				theirs, budget = costOf(func() error { return splitter.split(ctx, prompt, want) }), 2*b.budget
			}
			m, err := b.compareWarm(budget, turnCost(ctx, us, prompt, want), theirs)
			if err != nil {
				return err
			}
			rate := ratio(m[1].took, m[0].took)
			r := row{what: "A text delta, " + protocol, measured: each(m[0]), against: name + ": " + each(m[1]), ratio: times(rate) + " the rate"}
			switch protocol {
			case fake.ACP:
				r.target, r.reached = "≥ 5×, ≤ 10 allocations", rate >= 5 && m[0].allocs <= 10*float64(n)
			case fake.Claude:
				r.target, r.reached = "≥ 3×", rate >= 3
			default:
				r.ratio = times(1/rate) + " the time"
			}
			b.add(r)
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", protocol, err)
		}
	}
	return nil
}

// largeResult measures one large tool result.
func (b *bench) largeResult(ctx context.Context) error {
	if !b.wants(fake.ACP) {
		return nil
	}
	n := b.resultBytes
	prompt, want := order(orderResult, n), listing(n)
	cost := func(s sample) string {
		return fmt.Sprintf("%s, allocates %s its size", duration(s.took), times(s.bytes/float64(n)))
	}
	return withPair(ctx, b.fake(fake.ACP), openACPPeer, func(us, other client) error {
		m, err := b.compareWarm(3*b.budget, turnCost(ctx, us, prompt, want), turnCost(ctx, other, prompt, want))
		if err != nil {
			return err
		}
		rate := ratio(m[1].took, m[0].took)
		b.add(row{
			what: fmt.Sprintf("A tool result of %d MiB, acp", n>>20), measured: cost(m[0]), against: "acp-go-sdk: " + cost(m[1]),
			ratio: times(rate) + " the rate", target: "≥ 6×, ≤ 5× its size", reached: rate >= 6 && m[0].bytes <= 5*float64(n),
		})
		return nil
	})
}

// latency measures the time from the child's write to the consumer.
func (b *bench) latency(ctx context.Context) error {
	for _, protocol := range b.protocols() {
		err := withPair(ctx, b.fake(protocol), openBare, func(us, other client) error {
			m, err := b.compare(0, b.p99(ctx, us, time.Now), b.p99(ctx, other, func() time.Time { return other.(*bare).arrived }))
			if err != nil {
				return err
			}
			slower := ratio(m[0].took, m[1].took)
			b.add(row{
				what: "Write to consumer, p99, " + protocol, measured: duration(m[0].took), against: "bare reader: " + duration(m[1].took),
				ratio: times(slower), target: "≤ 2×, or +0.2 ms", reached: slower <= 2 || m[0].took-m[1].took <= 200*time.Microsecond,
			})
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", protocol, err)
		}
	}
	return nil
}

// p99 returns a contender that measures the 99th percentile of a turn's delays.
func (b *bench) p99(ctx context.Context, c client, arrival func() time.Time) contender {
	return func() (sample, error) {
		n := b.pacedDeltas
		delays := make([]time.Duration, 0, n)
		err := c.turn(ctx, order(orderPaced, n), func(text string) {
			for now := arrival(); len(text) >= stampWidth; text = text[stampWidth:] {
				if written, err := strconv.ParseInt(text[:stampWidth], 10, 64); err == nil {
					delays = append(delays, now.Sub(time.Unix(0, written)))
				}
			}
		})
		if err != nil {
			return sample{}, err
		} else if len(delays) != n {
			return sample{}, fmt.Errorf("the text is not whole: %d of %d deltas arrived", len(delays), n)
		}
		slices.Sort(delays)
		return sample{took: delays[(n-1)*99/100]}, nil
	}
}
