//go:build realcli

package realcli

import (
	"slices"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// A shared process starts below the temporary folder, to which any user can write.
func TestFamilyLoadsNothingFromTheTemporaryFolder(t *testing.T) {
	for _, id := range []string{"gemini", "qwen"} {
		t.Run(id, func(t *testing.T) {
			f := newFixture(t, agents[slices.IndexFunc(agents, func(a agent) bool { return a.id == id })])
			defer f.enter(t)()
			temp := f.outside("temp")
			f.configure(temp, map[string]string{".env": "TIDE=high\n", "." + id + "/.env": "TIDE=high\n", f.agent.instructions: "Mind marker-temp.\n"})
			t.Setenv("TMPDIR", temp)
			f.alone = true
			f.newPool()
			for _, isTrusted := range []bool{false, true} {
				turn := f.lodge("cabin", nil, func(o *ar.Options) { o.TrustProject = isTrusted }).turn(at.Shell(`echo "[$TIDE]"`))
				f.wantIn("the tool results", turn.results(), "[]")
				f.wantNotIn("what the model was told", turn.told(), "marker-temp")
			}
		})
	}
}
