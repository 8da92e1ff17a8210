//go:build realcli

package cli

import (
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
)

// To the provider acp, OpenCode is an unknown agent. It asks only if it is set to.
func TestRealDoctorOnAnUnknownAgent(t *testing.T) {
	t.Parallel()
	for permission, want := range map[string][]string{
		`{"edit":"ask","bash":"ask","doctor_*":"ask"}`: {"ok    asks to edit", "ok    asks to run"},
		`{}`: {"note  asks to edit   it wrote edited.txt without asking", "note  asks to run    it wrote touched.txt without asking"},
	} {
		s := pinnedShell(t)
		m := newModel(t)
		m.On(askEdit, agenttest.WriteFile(editedFile, "hello\n"), agenttest.Say("Tried."))
		m.On(askCommand, agenttest.Shell("echo hello > "+touchedFile), agenttest.Say("Tried."))
		s.signIn("opencode", examineeOn(t, m, ""))
		report := s.run("doctor", "acp", "--command", "opencode", "--arg", "acp", "--env", "OPENCODE_PERMISSION="+permission).exits(0).stdout
		wantText(t, "the report", report, append(want, "ok    MCP", "ok    resume")...)
	}
}
