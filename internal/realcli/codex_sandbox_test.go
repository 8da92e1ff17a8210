package realcli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// codexWorkspaceOnly is a sandbox that does not open the temporary folders, in
// which the whole fixture is.
const codexWorkspaceOnly = "sandbox_mode = \"workspace-write\"\nsandbox_workspace_write = {exclude_tmpdir_env_var = true, exclude_slash_tmp = true}\n"

func setUpCodexSandbox(f *fixture) {
	f.editCodexConfig(codexWorkspaceOnly, "")
	f.must(os.Mkdir(f.outside("shared"), 0o755))
	f.opts.Args, f.opts.Access, f.opts.OnPermission = codexStrictArgs, ar.AccessEdit, f.permit
	f.opts.WriteDirs = []string{f.outside("shared")}
}

// wantLeaving checks which of the last requests said that they leave the sandbox,
// and has the host allow what follows.
func (f *fixture) wantLeaving(want ...bool) {
	f.Helper()
	var got []bool
	for _, req := range f.answer(true) {
		got = append(got, req.LeavesSandbox)
	}
	if !slices.Equal(got, want) {
		f.Errorf("the requests leave the sandbox: %v, want %v", got, want)
	}
}

func escalated(command, more string) string {
	return fmt.Sprintf(`{"cmd":%q,"sandbox_permissions":"require_escalated"%s}`, command, more)
}

func checkCodexLeaving(f *fixture) {
	defer f.close()
	f.answer(true)
	f.turn(at.Shell("echo x >> once; echo x >> ../shared/once; echo x >> ../out"), at.WriteFile(f.inside("in"), "x\n"), at.WriteFile(f.outside("shared/in"), "x\n"))
	f.wantLeaving(false)
	for path, want := range map[string]string{"project/once": "x\n", "shared/once": "x\n", "project/in": "x\n", "shared/in": "x\n", "out": absent} {
		f.wantFile(f.outside(path), want)
	}
	f.turn(at.CallTool("exec_command", escalated("echo x >> ../out", `,"justification":"May I?"`)),
		at.CallTool("exec_command", escalated("echo y >> ../out", "")), at.WriteFile(f.outside("patched"), "x\n"))
	f.wantLeaving(true, true, true)
	f.wantFile(f.outside("out"), "x\ny\n")
	f.wantFile(f.outside("patched"), "x\n")
	f.play(prompt{}, f.delegate(at.Shell("echo z >> ../out"))...).completed("All done.")
	f.wantLeaving(false)
	f.wantFile(f.outside("out"), "x\ny\n")
}

func checkCodexLeavingInCodeMode(f *fixture) {
	defer f.close()
	f.opts.Model = f.home.Models[1]
	f.answer(true)
	f.turn(at.CallTool("exec", "await tools.exec_command("+escalated("echo x >> ../scripted", "")+")"), at.Shell("echo y >> ../scripted"))
	f.wantLeaving(true, false)
	f.wantFile(f.outside("scripted"), "x\n")
	f.turn(at.CallTool("exec", `await tools.exec_command({cmd: "echo z >> ../scripted", ["sandbox_" + "permissions"]: "require_esc" + "alated"})`))
	f.wantLeaving(true)
	f.wantFile(f.outside("scripted"), "x\nz\n")
}

func checkCodexLeavingUnderFullAccess(f *fixture) {
	f.opts.Model, f.opts.Access = "", ar.AccessFull
	f.turn(at.Shell("echo x >> ../full"), at.Shell("rm -f once"), at.CallTool("exec_command", escalated("echo y >> ../full", "")))
	f.wantLeaving(true)
	f.wantFile(f.inside("once"), absent)
	f.wantFile(f.outside("full"), "y\n")
}

func checkCodexEnvironment(f *fixture) {
	f.opts.Access, f.opts.Env = ar.AccessFull, append(slices.Clone(f.opts.Env), "BERTH=the-hosts")
	f.opts.Args = []string{"app-server", "-c", `shell_environment_policy.set.BERTH="the-users"`}
	f.wantIn("the tool results", f.turn(at.Shell("echo berth=$BERTH")).results(), "berth=the-hosts")
	f.wantCodexRefusal("BERTH", f.write(filepath.Join(f.home.Dir, ".codex/.env"), "export BERTH='the-users'\r\n"))
}
