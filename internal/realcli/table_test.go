//go:build realcli

package realcli

import (
	"os"
	"testing"
)

func TestTable(t *testing.T) {
	if os.Getenv("AGENTRUNNER_REAL_CLI") == "" {
		t.Fatal("run this test with scripts/real-cli, which keeps it from the machine's own agents")
	}
	runACPAdapters(t)
	runUnknownAgents(t)
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			t.Parallel()
			for _, s := range a.scenarios() {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.run(t, a)
				})
			}
		})
	}
}
