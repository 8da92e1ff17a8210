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

// heapSlack is how many MiB the runtime and the caches of types may keep.
const heapSlack = 2

// heap returns the live heap in MiB.
func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the buffers in a sync.Pool survive one
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// checkLeaks runs work, and fails if more is in use afterwards than before.
func checkLeaks(t *testing.T, work func()) {
	if err := playChaos(t.Context(), fake.ACP, t.TempDir(), 0, 1); err != nil { // the runtime opens its poller once
		t.Fatal(err)
	}
	time.Sleep(2 * time.Second)
	before, heapBefore := inUse(), heap()
	work()
	after := inUse()
	for deadline := time.Now().Add(stopBound); after != before && time.Now().Before(deadline); after = inUse() {
		time.Sleep(moment)
	}
	heapAfter := heap()
	t.Logf("\nbefore: %+v, heap %.1f MiB\nafter:  %+v, heap %.1f MiB", before, heapBefore, after, heapAfter)
	if after != before || heapAfter > heapBefore+heapSlack {
		t.Error("something has leaked")
	}
}

// TestSoak is run by scripts/soak.
func TestSoak(t *testing.T) {
	const runners, turns = 100, 100
	dir, protocols := t.TempDir(), fake.Protocols()
	checkLeaks(t, func() {
		var group errgroup.Group
		for seed := range runners {
			group.Go(func() error { return playChaos(t.Context(), protocols[seed%len(protocols)], dir, seed, turns) })
		}
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
	})
}
