//go:build realcli

package realcli

import (
	"os/exec"
	"slices"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// An acpAdapter is one of the ACP project's, run through the provider acp. It has
// the scratch home and the settings of the CLI that it drives.
type acpAdapter struct {
	command, cli string
	// pin is the variable that makes it start the pinned CLI, and not one of its own.
	pin    string
	setup  func(*fixture)
	limits map[string]string
	own    []scenario
}

var acpAdapterScenarios = []string{"turns", "access-default", "access-ask", "access-edit", "access-full", "project", "errors"}

func runACPAdapters(t *testing.T) {
	for _, adapter := range []acpAdapter{claudeACP(), codexACP()} {
		t.Run(adapter.command, func(t *testing.T) {
			t.Parallel()
			shared := slices.DeleteFunc(table(), func(s scenario) bool { return !slices.Contains(acpAdapterScenarios, s.name) })
			for _, s := range append(shared, adapter.own...) {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.run(t, adapter.agent())
				})
			}
		})
	}
}

func (adapter acpAdapter) agent() agent {
	a := agents[slices.IndexFunc(agents, func(a agent) bool { return a.id == adapter.cli })]
	a.wire, a.limits = checkACPWire, adapter.limits
	a.setup = func(f *fixture) {
		pinned, err := exec.LookPath(adapter.cli)
		f.must(err)
		f.opts.Provider, f.opts.Command = providers.ACP(), adapter.command
		f.opts.Env = append(f.opts.Env, adapter.pin+"="+pinned)
		f.can = f.opts.Provider.Capabilities()
		if adapter.setup != nil {
			adapter.setup(f)
		}
	}
	return a
}

func claudeACP() acpAdapter {
	return acpAdapter{command: "claude-agent-acp", cli: "claude", pin: "CLAUDE_CODE_EXECUTABLE"}
}

func codexACP() acpAdapter {
	return acpAdapter{command: "codex-acp", cli: "codex", pin: "CODEX_PATH", setup: func(f *fixture) {
		if f.opts.Access == ar.AccessReadOnly || true {
			f.agent.permissive = nil
		}
	}}
}
