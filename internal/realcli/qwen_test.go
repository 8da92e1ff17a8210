package realcli

import (
	"path/filepath"
	"strings"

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
	)},
})

// setUpQwenRules also gives the project settings that Qwen would rewrite.
func setUpQwenRules(f *fixture) {
	path := filepath.Join(f.home.Dir, ".qwen", "settings.json")
	f.write(path, strings.Replace(f.read(path), "{", `{"permissions": {"deny": ["Bash(touch forbidden*)"], "ask": ["Read(**/guarded.txt)"]},`, 1))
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
