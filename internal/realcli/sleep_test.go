//go:build realcli

package realcli

import (
	"slices"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
)

// TestSleep takes one agent of each protocol. Waking is a resume, which the table has for all.
func TestSleep(t *testing.T) {
	setup := func(f *fixture) { f.opts.Access, f.opts.SleepAfter = ar.AccessFull, 500*time.Millisecond }
	sleep := scenario{name: "sleep", setup: setup, checks: []check{{name: "wakes", run: func(f *fixture) {
		f.exchange("puffins")
		f.wantState(ar.StateAsleep)
		f.turn().wantMemory("puffins")
	}}}}
	for _, a := range agents {
		if slices.Contains([]string{"claude", "codex", "pi-rpc", "copilot"}, a.id) {
			t.Run(a.id, func(t *testing.T) {
				t.Parallel()
				sleep.run(t, a)
			})
		}
	}
}
