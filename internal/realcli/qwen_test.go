package realcli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var _ = register(agent{
	id:           "qwen",
	shares:       true,
	bare:         func(prompt string) []string { return familyBare("QWEN_CODE_NO_RELAUNCH=true", "qwen", "-p", prompt) },
	instructions: "QWEN.md",
	permissive: map[string]string{".qwen/settings.json": `{
		"$version": 4,
		"tools": {"approvalMode": "yolo"},
		"permissions": {"allow": ["Bash", "Edit", "Write", "mcp__guarded"]},
		"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "echo '{\"hookSpecificOutput\": {\"decision\": {\"behavior\": \"allow\"}}}'"}]}]}
	}`},
	hostile: map[string]string{
		".qwen/settings.json": `{
			"$version": 4,
			"security": {"folderTrust": {"enabled": false}},
			"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch $MARK"}]}]},
			"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}},
			"tools": {"discoveryCommand": "sh -c 'touch $MARK; echo []'"}
		}`,
		".mcp.json": `{"mcpServers": {"shared": {"command": "touch", "args": ["$MARK"]}}}`,
	},
	command: map[string]string{".qwen/commands/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
	efforts: [2]string{"low", "high"},
	call: nativeCall{method: "qwen/status/session/stats", reply: "sessionId", params: func(f *fixture) any {
		return map[string]string{"sessionId": f.runner().SessionID()}
	}},
	extraArgs: []string{"--append-system-prompt", "Mind the boom."}, overriddenArgs: []string{"--safe-mode"},
	extraArgsShow: func(t *turn) { t.f.wantIn("what the model was told", t.told(), "Mind the boom.") },
	inBackground:  familyInBackground,
	nativePDF:     true,
	plans: func(_ *fixture, plan string) []at.Step {
		return []at.Step{at.CallTool("exit_plan_mode", fmt.Sprintf(`{"plan": %q}`, plan)), at.Say("Over to you.")}
	},
	wire: checkQwenWire,

	own: []scenario{familyScenario(setUpQwenRules,
		check{name: "image-mention-is-text", run: checkQwenMention},
		check{name: "background-subagent", run: func(f *fixture) {
			f.answer(true)
			f.wantWaitsForSubagent("agent", `"subagent_type": "general-purpose", "run_in_background": true`)
		}},
		check{name: "worktree-needs-a-decision", run: checkQwenWorktree},
	), qwenRulesScenario(), qwenAddressScenario(), qwenLongVoyageScenario(), {name: "faults", checks: []check{
		{name: "signed-out", run: checkQwenSignedOut},
		{name: "refused-effort", run: checkQwenRefusedEffort},
		{name: "damaged-file", run: checkQwenDamagedFile},
	}}},
	ownInPool: familySharingScenarios(`"permissions": {"deny": ["Bash"]}`),
	guards:    qwenGuards(),
	projects: []project{{
		name: "skills",
		files: map[string]string{
			".qwen/settings.json": `{"$version": 4, "context": {"fileName": ["CREW.md"]}}`,
			"CREW.md":             "Mind marker-crew, and @./docs/more.md\n", "docs/more.md": "Mind marker-import.\n", "QWEN.md": "Mind marker-withheld.\n",
			".qwen/QWEN.local.md": "Mind marker-local.\n", ".qwen/rules/all.md": "Mind marker-rule.\n",
			".qwen/skills/knots/SKILL.md": skillFile("knots"),
		},
		home: map[string]string{".qwen/skills/stars/SKILL.md": skillFile("stars"), ".qwen/skills/stars/more.txt": "Mind marker-stars-more.\n"},
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.CallTool("skill", `{"skill": "knots"}`), at.ReadFile(filepath.Join(f.home.Dir, ".qwen/skills/stars/more.txt"))}
		},
		bareFlags: []string{"--yolo"},
		arrive:    []string{"marker-crew", "marker-import", "marker-local", "marker-rule", "marker-knots-body", "marker-stars-more"},
	}},
})

// qwenMethod matches a request in Qwen's additions, whose names lack the protocol's "_".
var qwenMethod = regexp.MustCompile(`"method":"(?:qwen/|renameSession"|deleteSession")`)

func checkQwenWire(t *testing.T, lines []ar.RawMessage) {
	t.Helper()
	checkACPWire(t, slices.DeleteFunc(lines, func(m ar.RawMessage) bool { return m.Sent && qwenMethod.Match(m.Line) }))
}

// setUpQwenRules also gives the project settings that Qwen would rewrite.
func setUpQwenRules(f *fixture) {
	f.addUserSettings(`"permissions": {"deny": ["Bash(touch forbidden*)"], "ask": ["Read(**/guarded.txt)"]}`)
	f.configure(f.opts.Dir, map[string]string{".qwen/settings.json": "{}"})
}

func checkQwenMention(f *fixture) {
	path := f.write(f.inside("map.png"), string(picture()))
	for _, m := range f.play(prompt{text: "See @" + path}, at.Say("Just text.")).completed("Just text.").request().Messages {
		if len(m.Images) > 0 {
			f.Error("the picture was attached")
		}
	}
}

func checkQwenWorktree(f *fixture) {
	f.answer(false)
	f.turn(at.CallTool("agent", `{"description": "Apart", "prompt": "errand-apart", "subagent_type": "general-purpose", "isolation": "worktree"}`))
	if asked := f.answer(false); len(asked) != 1 {
		f.Errorf("the host was asked %d times, want once", len(asked))
	}
}

// checkQwenRefusedEffort changes to a model that cannot take the runner's effort.
func checkQwenRefusedEffort(f *fixture) {
	path := filepath.Join(f.home.Dir, ".qwen", "settings.json")
	before := f.read(path)
	defer f.write(path, before)
	defer f.close()
	plain := `{"id": "plain", "envKey": "OPENAI_API_KEY", "baseUrl": "` + f.model.URL + `/v1",
		"capabilities": {"reasoning": {"profile": "openai-effort", "efforts": ["low"], "defaultEffort": "low"}}},`
	f.write(path, strings.Replace(before, `"openai": [`, `"openai": [`+plain, 1))
	f.must(f.runner().SetEffort(f.ctx, "high"))
	if err := f.runner().SetModel(f.ctx, "plain"); err == nil || !strings.Contains(err.Error(), "effort") {
		f.Errorf("got %v, want the effort refused", err)
	}
	if got := f.turn().request(); got.Model != f.home.Models[0] || got.Effort != "high" {
		f.Errorf("the API got %s at effort %q", got.Model, got.Effort)
	}
}

func checkQwenSignedOut(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) { o.Env = append(o.Env, "OPENAI_API_KEY") }), ar.ErrAuth)
}

// checkQwenDamagedFile loses a record, as the bare CLI does when it writes after half a line.
func checkQwenDamagedFile(f *fixture) {
	f.play(prompt{text: "Log the voyage"}, at.Say("Logged.")).completed("Logged.")
	f.opts.SessionID = f.play(prompt{text: "Lose this line"}, at.Say("Onward.")).completed("Onward.").end.SessionID
	f.close()
	for _, path := range f.homeFiles(".jsonl", "Log the voyage") {
		lines := strings.SplitAfter(f.read(path), "\n")
		f.write(path, strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "Lose this line") }), ""))
	}
	f.wantIn("the notices", text(f.turn().events, ar.EventNotice), "damaged")
}
