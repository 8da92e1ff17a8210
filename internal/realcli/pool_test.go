//go:build realcli

package realcli

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// TestPool runs the table in a pool, beside a busy neighbour. An agent that shares no
// process differs there only in how it is started and ended, so it gets the scenarios
// about that, unless AGENTRUNNER_TEST_WHOLE is set.
func TestPool(t *testing.T) {
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			t.Parallel()
			for _, s := range slices.Concat(a.scenarios(), sharingScenarios(a), a.ownInPool) {
				if !a.shares && s.name != "control" && os.Getenv("AGENTRUNNER_TEST_WHOLE") == "" {
					continue
				}
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.inPool().wantingOneProcess(a).run(t, a)
				})
			}
		})
	}
}

// wantingOneProcess keeps a plain scenario from passing on a process of its own.
func (s scenario) wantingOneProcess(a agent) scenario {
	setup := s.setup
	s.setup = func(f *fixture) {
		f.mustShare = a.shares && (s.name == "turns" || s.name == "control" || strings.HasPrefix(s.name, "sharing"))
		setup(f)
	}
	return s
}
