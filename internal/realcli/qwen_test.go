package realcli

import (
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var _ = register(agent{
	id:           "qwen",
	bare:         func(prompt string) []string { return []string{"qwen", "-p", prompt} },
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
	command:       map[string]string{".qwen/commands/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
	efforts:       [2]string{"low", "high"},
	wire:          checkACPWire,
	silentRetries: true,
	own: []scenario{familyScenario(setUpQwenRules,
		check{name: "image-mention-is-text", run: checkQwenMention},
		check{name: "background-subagent", run: func(f *fixture) {
			f.answer(true)
			f.wantWaitsForSubagent("agent", `"subagent_type": "general-purpose", "run_in_background": true`)
		}},
		check{name: "worktree-needs-a-decision", run: checkQwenWorktree},
		check{name: "refused-effort", run: checkQwenRefusedEffort},
	), qwenRulesScenario(), qwenAddressScenario(), {name: "damaged-file", checks: []check{{name: "notice", run: checkQwenDamagedFile}}}},
	guards: qwenGuards(),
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

func checkQwenRefusedEffort(f *fixture) {
	f.must(f.runner().SetEffort(f.ctx, "high"))
	f.wantKind(f.runner().SetEffort(f.ctx, "frantic"), ar.ErrInvalidOptions)
	if got := f.turn().request(); got.Model != f.home.Models[0] || got.Effort != "high" {
		f.Errorf("the API got %s at effort %q", got.Model, got.Effort)
	}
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
