//go:build realcli

package realcli

import (
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/scratch"
)

// runUnknownAgents runs agents with no dialect, as if they had no preset.
func runUnknownAgents(t *testing.T) {
	command := check{name: "command", run: checkUnknownAgentsCommand}
	for id, c := range map[string]struct {
		args, env []string
		checks    []check
	}{
		"kimi": {[]string{"acp"}, nil, []check{command, {name: "question", run: checkUnknownAgentsQuestion}}},
		"cline": {
			[]string{"--acp"}, []string{"CLINE_PROVIDER=scripted", "CLINE_MODEL=one", "CLINE_API_KEY=" + scratch.Key, "CLINE_SESSION_BACKEND_MODE=local"},
			[]check{command},
		},
	} {
		t.Run("unknown-"+id, func(t *testing.T) {
			t.Parallel()
			scenario{checks: c.checks, setup: func(f *fixture) {
				f.opts.Provider = acp.Provider{Command: id, Args: c.args, AsksFirst: true}
				f.opts.Env, f.opts.OnPermission = append(f.opts.Env, c.env...), f.permit
				f.config = nil // with no preset, nothing keeps the agent from its settings
			}}.run(t, agent{id: id, wire: checkACPWire})
		})
	}
}

func checkUnknownAgentsCommand(f *fixture) {
	const command = "touch ran.txt; echo oops; exit 3"
	for _, allow := range []bool{false, true} {
		f.answer(allow)
		start, end := f.turn(at.Shell(command)).tool(ar.ToolExecute)
		f.wantFile(f.inside("ran.txt"), map[bool]string{false: absent, true: ""}[allow])
		if asked := f.answer(false); len(asked) != 1 || asked[0].Command != command || start.Command != command || !end.IsError {
			f.Errorf("the call does not show as one failed command; the host was asked %+v", asked)
		}
		if allow && (end.ExitCode == nil || *end.ExitCode != 3 || !strings.Contains(end.Output, "oops")) {
			f.Error("the command's end lacks its output or its exit code")
		}
	}
}

func checkUnknownAgentsQuestion(f *fixture) {
	f.setAccess(ar.AccessFull)
	f.wantNotIn("the tool results", f.turn(at.Question("Drop the table?", "Yes, drop it", "No")).results(), "Yes, drop it")
}
