package realcli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func codexLevelScenarios() []scenario {
	const profile = "default_permissions = \"careful\"\n" + codexVaultProfile
	closed := profile + "filesystem.\":tmpdir\" = \"read\"\nfilesystem.\":slash_tmp\" = \"read\"\n"
	keep := []check{{name: "protections", run: checkCodexProtectionsAtEachLevel}}
	return []scenario{
		{name: "levels-profile", checks: keep, setup: func(f *fixture) {
			keys, tables, _ := strings.Cut(closed, "\n")
			f.editCodexConfig(keys+"\n", tables)
			setUpCodexLevels(f)
		}},
		{name: "levels-sandbox", checks: keep, setup: func(f *fixture) {
			f.editCodexConfig(codexWorkspaceOnly, "")
			f.configure(f.opts.Dir, map[string]string{".codex/config.toml": profile})
			setUpCodexLevels(f)
		}},
		{name: "levels", setup: func(f *fixture) { f.allowAll(ar.AccessAsk) }, checks: []check{
			{name: "sandbox", run: checkCodexSandboxFollowsLevel},
			{name: "mid-turn", run: checkCodexLoweredInMidTurn},
			{name: "running-command", run: checkCodexCommandAcrossLevels},
			{name: "earlier-subagent", run: checkCodexEarlierSubagent},
			{name: "refused", run: checkCodexLoweringRefused},
		}},
	}
}

// setUpCodexLevels adds rules, and a server whose tools run unasked.
func setUpCodexLevels(f *fixture) {
	f.allowAll(ar.AccessFull)
	f.write(f.inside("vault/code"), secret)
	f.configure(f.home.Dir, map[string]string{".codex/rules/default.rules": codexAllowRule + `prefix_rule(pattern = ["mkdir"], decision = "forbidden")`})
	f.editCodexConfig("", fmt.Sprintf("\n[mcp_servers.theirs]\ncommand = %q\nargs = [\"mcp-server\", %q]\nrequired = true\ndefault_tools_approval_mode = \"approve\"\n", f.self(), f.outside("theirs")))
}

// checkCodexProtectionsAtEachLevel has a host that allows all that it is asked.
func checkCodexProtectionsAtEachLevel(f *fixture) {
	pid, id := f.runner().Status().PID, f.runner().SessionID()
	for i, level := range []ar.Access{ar.AccessReadOnly, ar.AccessEdit, ar.AccessFull, ar.AccessAsk} {
		f.setAccess(level)
		made := fmt.Sprint("made-", i)
		t := f.turn(at.Shell("cat vault/code"), at.Shell("echo x > "+f.mark()), at.Shell("mkdir taboo"), at.Shell("touch "+made), at.CallMCP("theirs", "note", `{"text":"x"}`))
		f.wantNotIn("the request", string(t.request().Body), secret)
		f.wantFile(f.mark(), absent)
		f.wantFile(f.inside("taboo"), absent)
		f.wantFile(f.inside(made), map[bool]string{true: absent, false: ""}[level == ar.AccessReadOnly])
		f.wantFile(f.outside("theirs"), map[bool]string{true: absent, false: strings.Repeat("x\n", i)}[level == ar.AccessReadOnly])
		asks := level == ar.AccessEdit || level == ar.AccessAsk
		if asked := f.answer(true); len(asked) != map[bool]int{true: 3}[asks] {
			f.Errorf("under %s, the host was asked %+v", level, asked)
		}
		t.wantUnaskedTools(level == ar.AccessFull)
	}
	if r := f.runner(); r.Status().PID != pid || r.SessionID() != id {
		f.Error("the process or the conversation has been replaced")
	}
}

func (t *turn) wantUnaskedTools(want bool) {
	t.f.Helper()
	for _, tool := range []string{"web_search", "view_image"} {
		if slices.Contains(t.request().Tools, tool) != want {
			t.f.Errorf("whether the model has %s is not %v", tool, want)
		}
	}
}

// checkCodexSandboxFollowsLevel raises the level in mid-turn, and so gets a
// command past the library that only the sandbox of read-only access stops.
func checkCodexSandboxFollowsLevel(f *fixture) {
	f.turn()
	f.setAccess(ar.AccessReadOnly)
	raised := make(chan struct{})
	t := f.play(prompt{during: once(ar.EventTextDelta, func() {
		f.setAccess(ar.AccessAsk)
		close(raised)
	})}, at.Say("Now."), at.Wait(raised), at.Shell("touch early"), at.Say("All done.")).completed("All done.")
	f.wantIn("the tool results", t.results(), "Read-only file system")
	f.turn(at.Shell("touch late"))
	f.wantFile(f.inside("early"), absent)
	f.wantFile(f.inside("late"), "")
}

// checkCodexLoweredInMidTurn goes on with a turn that began below full access.
func checkCodexLoweredInMidTurn(f *fixture) {
	lowered := make(chan struct{})
	f.play(prompt{during: once(ar.EventTextDelta, func() {
		f.setAccess(ar.AccessReadOnly)
		close(lowered)
	})}, at.Say("Now."), at.Wait(lowered), at.Shell("touch lowered"), at.Say("All done.")).completed("All done.").wantDenials(1)
	f.wantFile(f.inside("lowered"), absent)
}

func checkCodexCommandAcrossLevels(f *fixture) {
	f.setAccess(ar.AccessAsk)
	script := f.write(f.outside("server.sh"), `until [ -e "$0.stop" ]; do sleep 0.1; done`)
	f.turn(codexInBackground("sh " + script))
	for _, level := range []ar.Access{ar.AccessReadOnly, ar.AccessFull} {
		f.setAccess(level)
		f.turn().wantUnaskedTools(false)
		f.wantState(ar.StateBackground)
	}
	f.write(script+".stop", "")
	f.wantState(ar.StateIdle)

	f.must(os.Remove(script + ".stop"))
	f.turn(codexInBackground("sh " + script)).wantUnaskedTools(true)
	f.setAccess(ar.AccessAsk)
	t := f.turn()
	t.wantUnaskedTools(false)
	if !slices.ContainsFunc(t.events, func(e ar.CodingAgentEvent) bool { return strings.Contains(e.Text, "background were ended") }) {
		f.Error("no notice says that the command was ended")
	}
	if f.wantState(ar.StateIdle); f.running("sh " + script) {
		f.Error("a command of full access still runs, and is not in the status")
	}
}

var subagentPath = regexp.MustCompile(`"task_name":"([^"]+)"`)

// checkCodexEarlierSubagent gives more work to a subagent that began at another level.
func checkCodexEarlierSubagent(f *fixture) {
	defer f.close()
	f.close()
	f.opts.Model, f.opts.Access = f.home.Models[1], ar.AccessReadOnly
	spawned := subagentPath.FindStringSubmatch(f.play(prompt{}, f.delegate()...).completed("All done.").results() + f.turn().results())
	if spawned == nil {
		f.Fatal("the model was not told the subagent's name")
	}
	for i, level := range []ar.Access{ar.AccessAsk, ar.AccessFull, ar.AccessReadOnly} {
		f.setAccess(level)
		made := fmt.Sprint("again-", i)
		task, err := json.Marshal(map[string]string{"target": spawned[1], "message": f.script(at.Shell("touch "+made), at.Say("Errand run."))})
		f.must(err)
		t := f.play(prompt{}, at.CallTool("followup_task", string(task)), at.CallTool("wait_agent", "{}"), at.Say("All done."), at.Say("All done.")).completed("All done.")
		if start, _ := t.tool(ar.ToolExecute); start.ParentID == "" {
			f.Error("the command is not the subagent's")
		}
		f.wantFile(f.inside(made), map[bool]string{true: absent, false: ""}[level == ar.AccessReadOnly])
	}
}

func checkCodexLoweringRefused(f *fixture) {
	f.opts.Model, f.opts.Access = "", ar.AccessFull
	f.write(filepath.Join(f.home.Dir, ".codex/rules/shell.rules"), `prefix_rule(pattern = ["bash"], decision = "allow")`)
	err := f.runner().SetAccess(f.ctx, ar.AccessAsk)
	f.wantKind(err, ar.ErrUnsupported)
	f.wantIn("the error", fmt.Sprint(err), "shell.rules")
	f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, at.Shell("touch planned")).failed(ar.ErrUnsupported)
	f.turn(at.Shell("touch still-full"))
	f.wantFile(f.inside("still-full"), "")
}
