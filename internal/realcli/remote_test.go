//go:build realcli

package realcli

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// wholeThroughRemote are the agents that run every scenario through package remote. The
// rest run those of turns and access, since the far side's code is the same for all.
var wholeThroughRemote = []string{"claude", "codex", "pi"}

// notThroughRemote gives, by "agent/scenario/check", why a check cannot apply there.
var notThroughRemote = map[string]string{
	"codex/full-turns/tool-timeout": readsWire,
}

const readsWire = "it reads the agent's own protocol, which stays on the far side"

// TestRemote runs the table with each agent behind a server in another process.
func TestRemote(t *testing.T) {
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			t.Parallel()
			scenarios := a.scenarios()
			if !slices.Contains(wholeThroughRemote, a.id) {
				scenarios = slices.DeleteFunc(table(), func(s scenario) bool { return s.name != "turns" && !strings.HasPrefix(s.name, "access-") })
			}
			for _, s := range scenarios {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.withoutBare().run(t, a.throughRemote(s))
				})
			}
		})
	}
}

func TestAttachmentIsSentAgain(t *testing.T) {
	setup := func(f *fixture) { f.opts.Access, f.opts.SleepAfter = ar.AccessReadOnly, 500*time.Millisecond }
	s := scenario{name: "attachment", setup: setup, checks: []check{{name: "after-sleep", run: func(f *fixture) {
		report := f.write(f.outside("inbox/survey.csv"), "depth,nine fathoms\n")
		first := f.play(prompt{with: []ar.PromptOption{ar.WithFile(report)}}, at.Say("Got it.")).completed("Got it.")
		farCopy := f.pathIn(first.told(), report)
		if !eventually(30*time.Second, func() bool { _, err := os.Stat(farCopy); return errors.Is(err, fs.ErrNotExist) }) {
			f.Fatalf("%s has outlived its connection", farCopy)
		}
		second := f.play(prompt{}, at.ReadFile(farCopy), at.Say("Read.")).completed("Read.")
		f.wantIn("the tool results", second.results(), "nine fathoms")
	}}}}
	for _, a := range agents {
		if slices.Contains(wholeThroughRemote, a.id) {
			t.Run(a.id, func(t *testing.T) {
				t.Parallel()
				s.run(t, a.throughRemote(s))
			})
		}
	}
}

// throughRemote returns a as it runs s on a far side.
func (a agent) throughRemote(s scenario) agent {
	setup := a.setup
	a.setup = func(f *fixture) {
		f.remote = true
		f.use(f.opts.Provider)
		if setup != nil {
			setup(f)
		}
	}
	a.wire = nil // OnRaw shows the connection, not the agent's protocol
	limits := map[string]string{}
	maps.Copy(limits, a.limits)
	for _, c := range s.checks {
		if reason := notThroughRemote[a.id+"/"+s.name+"/"+c.name]; reason != "" {
			limits[s.name+"/"+c.name] = reason
		}
	}
	a.limits = limits
	return a
}
