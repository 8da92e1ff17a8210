//go:build soak && linux

package faults

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentrunner/agentrunner/internal/fake"
)

type resources struct{ Goroutines, Descriptors, Processes, Files int }

// inUse counts all processes, so the test needs a pid namespace of its own.
func inUse() resources {
	count := func(pattern string) int {
		matches, _ := filepath.Glob(pattern)
		return len(matches)
	}
	return resources{runtime.NumGoroutine(), count("/proc/self/fd/*"), count("/proc/[0-9]*"), count(filepath.Join(os.TempDir(), "agentrunner-*"))}
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// TestSoak is run by scripts/soak.
func TestSoak(t *testing.T) {
	const runners, turns = 100, 100
	dir, protocols := t.TempDir(), fake.Protocols()
	if err := playChaos(t.Context(), protocols[0], dir, runners, 1); err != nil { // the runtime opens its poller once
		t.Fatal(err)
	}
	time.Sleep(2 * time.Second)
	before, heapBefore := inUse(), heap()

	var group errgroup.Group
	for seed := range runners {
		group.Go(func() error { return playChaos(t.Context(), protocols[seed%len(protocols)], dir, seed, turns) })
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}

	after := inUse()
	for deadline := time.Now().Add(stopBound); after != before && time.Now().Before(deadline); after = inUse() {
		time.Sleep(moment)
	}
	t.Logf("%d turns over %d runners\nbefore: %+v, heap %.1f MiB\nafter:  %+v, heap %.1f MiB", runners*turns, runners, before, heapBefore, after, heap())
	if after != before {
		t.Error("something has leaked")
	}
}
