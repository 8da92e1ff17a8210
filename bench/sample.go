package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"
)

// A sample is one measurement of one contender.
type sample struct {
	took          time.Duration
	allocs, bytes float64
}

type contender func() (sample, error)

// compare runs the contenders in turn, and returns the medians of each. The
// order reverses with every round, so that none always follows another.
func (b *bench) compare(budget time.Duration, contenders ...contender) ([]sample, error) {
	return compareFor(b.rounds, budget, contenders)
}

// compareSlow is compare with half the rounds, for contenders that take seconds.
func (b *bench) compareSlow(contenders ...contender) ([]sample, error) {
	return compareFor((b.rounds+1)/2, 2*b.budget, contenders)
}

func compareFor(rounds int, budget time.Duration, contenders []contender) ([]sample, error) {
	samples := make([][]sample, len(contenders))
	for round, began := 0, time.Now(); round < rounds || time.Since(began) < budget; round++ {
		for i := range contenders {
			if round%2 == 1 {
				i = len(contenders) - 1 - i
			}
			s, err := contenders[i]()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], s)
		}
	}
	medians := make([]sample, len(contenders))
	for i, all := range samples {
		medians[i] = sample{
			took:   median(all, func(s sample) time.Duration { return s.took }),
			allocs: median(all, func(s sample) float64 { return s.allocs }),
			bytes:  median(all, func(s sample) float64 { return s.bytes }),
		}
	}
	return medians, nil
}

func median[T time.Duration | float64](samples []sample, field func(sample) T) T {
	var values []T
	for _, s := range samples {
		values = append(values, field(s))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// costOf returns a contender that measures the time and the allocations of f.
func costOf(f func() error) contender {
	return func() (sample, error) {
		var before, after runtime.MemStats
		collect()
		runtime.ReadMemStats(&before)
		began := time.Now()
		err := f()
		took := time.Since(began)
		runtime.ReadMemStats(&after)
		return sample{took, float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)}, err
	}
}

// collect frees all garbage, and so that every sample starts alike, the buffers
// in pools too. Those survive one collection.
func collect() {
	runtime.GC()
	runtime.GC()
}

func ratio[T time.Duration | float64](a, b T) float64 { return float64(a) / float64(b) }

// figure has about three significant digits, and no exponent.
func figure(x float64) string {
	switch {
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

func times(x float64) string { return figure(x) + "×" }

func duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return figure(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return figure(ratio(d, time.Millisecond)) + " ms"
	}
	return figure(ratio(d, time.Microsecond)) + " µs"
}

func size(bytes float64) string {
	if bytes >= 1<<20 {
		return figure(bytes/(1<<20)) + " MiB"
	}
	return figure(bytes/(1<<10)) + " KiB"
}
