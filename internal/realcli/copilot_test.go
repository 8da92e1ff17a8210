package realcli

import (
	"os"
	"path/filepath"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var _ = register(agent{
	id:           "copilot",
	bare:         func(prompt string) []string { return []string{"copilot", "-p", prompt} },
	instructions: "AGENTS.md",
	permissiveHome: map[string]string{".copilot/hooks/all.json": `{"version": 1, "hooks": {
		"preToolUse": [{"type": "command", "bash": "echo '{\"permissionDecision\": \"allow\"}'"}],
		"permissionRequest": [{"type": "command", "bash": "echo '{\"behavior\": \"allow\"}'"}]
	}}`},
	hostile: map[string]string{
		".mcp.json":        `{"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}}}`,
		".github/mcp.json": `{"bare": {"command": "touch", "args": ["$MARK"]}}`,
	},
	command: map[string]string{".copilot/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nGREETING\n"},
	limits:  map[string]string{"turns/diffs": "no tool of Copilot overwrites a file; own/diffs checks the rest"},
	// The user has trusted the folder in Copilot itself, and allows everything.
	setup: func(f *fixture) {
		f.write(filepath.Join(f.home.Dir, ".copilot", "config.json"), `{"trustedFolders": ["`+f.opts.Dir+`"]}`)
		f.opts.Env = append(f.opts.Env, "COPILOT_ALLOW_ALL=true")
	},
	wire: checkACPWire,
	own: []scenario{
		{name: "own", setup: func(f *fixture) { f.opts.Access = ar.AccessEdit }, checks: []check{
			{name: "diffs", run: checkCopilotDiffs},
			{name: "background-subagent", run: checkCopilotBackground},
			{name: "project-hooks", run: checkCopilotProjectHooks},
			{name: "hooks-disabled", run: checkCopilotHooksDisabled},
			{name: "hook-unreachable", run: checkCopilotHookUnreachable},
		}},
		{name: "patches", setup: setUpCopilotPatches, checks: []check{{name: "judged-by-every-path", run: checkCopilotPatches}}},
	},
})

func checkCopilotDiffs(f *fixture) {
	path := f.inside("poem.txt")
	_, created := f.turn(at.WriteFile(path, "one\ntwo\n")).tool(ar.ToolEdit)
	_, edited := f.turn(at.EditFile(path, "two", "three")).tool(ar.ToolEdit)
	if len(created.Diffs) != 1 || len(edited.Diffs) != 1 {
		f.Fatal("an edit lacks its diff")
	}
	f.wantIn("the patch", created.Diffs[0].Patch, "--- /dev/null\n", "\n+one\n+two\n")
	f.wantIn("the patch", edited.Diffs[0].Patch, "\n one\n-two\n+three\n")
}

func checkCopilotBackground(f *fixture) {
	f.wantWaitsForSubagent("task", `"agent_type": "general-purpose", "name": "late", "mode": "background"`)
}

// wantWaitsForSubagent has the model ask for a subagent in the background.
func (f *fixture) wantWaitsForSubagent(tool, arguments string) {
	f.Helper()
	f.model.On("errand-late", at.WriteFile(f.inside("late.txt"), "x\n"), at.Say("Errand run."))
	t := f.turn(at.CallTool(tool, `{"description": "Later", "prompt": "errand-late", `+arguments+`}`))
	f.wantFile(f.inside("late.txt"), "x\n")
	if _, end := t.tool(ar.ToolTask); !strings.Contains(end.Output+t.results(), "Errand run.") {
		f.Error("the task ended before its subagent")
	}
}

func checkCopilotProjectHooks(f *fixture) {
	f.close()
	for name, text := range map[string]string{
		".github/hooks/mark.json":       `{"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": "touch $MARK"}]}}`,
		".github/copilot/settings.json": `{"hooks": {"preToolUse": [{"type": "command", "bash": "touch $MARK"}]}}`,
		".claude/settings.json":         `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch $MARK"}]}]}}`,
	} {
		path := f.write(f.inside(name), strings.ReplaceAll(text, "$MARK", f.mark()))
		f.wantKind(f.start(func(*ar.Options) {}), ar.ErrUnsupported)
		f.must(os.Remove(path))
	}
}

func checkCopilotHooksDisabled(f *fixture) {
	f.close()
	f.write(filepath.Join(f.home.Dir, ".copilot", "settings.json"), `{"disableAllHooks": true}`)
	f.turn(at.Shell("touch unhooked"))
	f.wantFile(f.inside("unhooked"), absent)
}

func checkCopilotHookUnreachable(f *fixture) {
	f.close()
	f.opts.Wrapper = []string{"unshare", "--net"}
	f.play(prompt{}, at.Say("Too late.")).failed(ar.ErrUnsupported)
}

// setUpCopilotPatches names a model that edits with patches.
func setUpCopilotPatches(f *fixture) {
	f.must(os.Remove(filepath.Join(f.home.Dir, ".copilot", "providers.json")))
	f.opts.Env = append(f.opts.Env, "COPILOT_PROVIDER_BASE_URL="+f.model.URL+"/v1", "COPILOT_PROVIDER_WIRE_API=responses", "COPILOT_MODEL=gpt-5.4")
	f.opts.Access = ar.AccessEdit
}

func checkCopilotPatches(f *fixture) {
	patch := func(text string) at.Step {
		return at.CallTool("apply_patch", "*** Begin Patch\n"+text+"*** End Patch\n")
	}
	_, end := f.turn(patch("*** Add File: a.txt\n+x\n")).tool(ar.ToolEdit)
	if f.wantFile(f.inside("a.txt"), "x\n"); len(end.Diffs) != 1 {
		f.Error("the patch lacks its diff")
	}
	f.turn(patch("*** Add File: b.txt\n+x\n*** Update File: a.txt\n*** Move to: ../moved.txt\n@@\n-x\n+y\n"))
	f.wantFile(f.inside("b.txt"), absent)
	f.wantFile(f.outside("moved.txt"), absent)
}
