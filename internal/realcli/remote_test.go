//go:build realcli

package realcli

import (
	"maps"
	"slices"
	"strings"
	"testing"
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
