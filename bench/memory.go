package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentrunner/agentrunner/internal/fake"
)

// held returns the bytes of heap and stack that are in use after a collection.
func held() float64 {
	var m runtime.MemStats
	collect()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

// idleRunners measures the host's memory for runners that have each taken a
// turn, with the protocols in equal shares.
func (b *bench) idleRunners(ctx context.Context) error {
	protocols := b.protocols()
	if len(protocols) == 0 {
		return nil
	}
	var open []client
	defer func() {
		var closing errgroup.Group
		closing.SetLimit(2 * runtime.NumCPU())
		for _, c := range open {
			closing.Go(c.Close)
		}
		_ = closing.Wait()
	}()
	const deltas = 100
	var each []float64
	want, before := numbered(deltas), held()
	for _, n := range []int{b.runners, 10 * b.runners} {
		for len(open) < n {
			c, err := openOurs(ctx, b.fake(protocols[len(open)%len(protocols)]))
			if err != nil {
				return err
			}
			open = append(open, c)
			if _, err := expect(ctx, c, order(orderDeltas, deltas), want); err != nil {
				return err
			}
		}
		each = append(each, (held()-before)/float64(n))
	}
	b.add(row{
		what: fmt.Sprintf("%d idle runners", len(open)), measured: size(each[1]) + " each", against: fmt.Sprintf("%d: %s each", b.runners, size(each[0])),
		ratio: times(each[1] / each[0]), target: "≤ 256 KiB, ≤ 1.5×", reached: each[1] <= 256<<10 && each[1] <= linear*each[0],
	})
	return nil
}

// flood measures the peak of the heap while an agent writes as fast as it can.
// On stdout, the consumer takes a millisecond for each event.
func (b *bench) flood(ctx context.Context) error {
	if !b.wants(fake.ACP) {
		return nil
	}
	c, err := openOurs(ctx, b.fake(fake.ACP))
	if err != nil {
		return err
	}
	defer c.Close()
	for _, pipe := range []string{orderStdout, orderStderr} {
		peak := func(n int) contender {
			return peakOf(func() error {
				got := 0
				err := c.turn(ctx, order(pipe, n), func(text string) {
					got += len(text)
					time.Sleep(time.Millisecond)
				})
				if err == nil && pipe == orderStdout && got != n {
					return fmt.Errorf("the text is not whole: %d of its %d bytes arrived", got, n)
				}
				return err
			})
		}
		m, err := b.compare(0, peak(10*b.floodBytes), peak(b.floodBytes))
		if err != nil {
			return err
		}
		b.add(row{
			what: fmt.Sprintf("Peak heap, %d MiB on %s", 10*b.floodBytes>>20, pipe), measured: size(m[0].bytes),
			against: fmt.Sprintf("%d MiB: %s", b.floodBytes>>20, size(m[1].bytes)),
			ratio:   times(m[0].bytes / m[1].bytes), target: "≤ 1.5×", reached: m[0].bytes <= linear*m[1].bytes,
		})
	}
	return nil
}

// peakOf returns a contender that samples the whole heap, garbage included,
// every millisecond while f runs.
func peakOf(f func() error) contender {
	return func() (s sample, err error) {
		collect()
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		ticker, done := time.NewTicker(time.Millisecond), make(chan error)
		defer ticker.Stop()
		go func() { done <- f() }()
		for {
			metrics.Read(heap)
			s.bytes = max(s.bytes, float64(heap[0].Value.Uint64()))
			select {
			case err := <-done:
				return s, err
			case <-ticker.C:
			}
		}
	}
}
