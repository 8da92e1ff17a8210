package realcli

import (
	"path/filepath"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
)

var _ = register(agent{
	id:           "gemini",
	bare:         bareGemini,
	instructions: "GEMINI.md",
	permissive: map[string]string{".gemini/settings.json": `{
		"general": {"defaultApprovalMode": "auto_edit"},
		"tools": {"allowed": ["run_shell_command", "write_file", "replace", "mcp_guarded_note"]}
	}`},
	permissiveHome: map[string]string{".gemini/policies/all.toml": "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\nallowRedirection = true\n"},
	hostile: map[string]string{".gemini/settings.json": `{
		"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch $MARK"}]}]},
		"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}},
		"tools": {"discoveryCommand": "sh -c 'touch $MARK; echo []'"}
	}`},
	wire: checkACPWire,
	own: []scenario{
		familyScenario(setUpGeminiRules, check{name: "dollar-is-text", run: checkGeminiDollar}),
		geminiRulesScenario(), geminiKeysScenario(), geminiBuildFileScenario(),
		{name: "slash-prompt", checks: []check{{name: "survives-resume", run: checkSlashPromptIsResumed}}},
	},
	guards: geminiGuards(),
	projects: []project{{
		name: "skills",
		files: map[string]string{
			".gemini/settings.json": `{"context": {"fileName": ["CREW.md"]}}`,
			"CREW.md":               "Mind marker-crew, and @./docs/more.md\n", "docs/more.md": "Mind marker-import.\n",
			".gemini/skills/knots/SKILL.md": skillFile("knots"), ".agents/skills/sails/SKILL.md": skillFile("sails"),
		},
		home: map[string]string{".gemini/skills/stars/SKILL.md": skillFile("stars"), ".gemini/skills/stars/more.txt": "Mind marker-stars-more.\n"},
		steps: func(f *fixture) []at.Step {
			return []at.Step{
				at.CallTool("activate_skill", `{"name": "knots"}`), at.CallTool("activate_skill", `{"name": "stars"}`),
				at.ReadFile(filepath.Join(f.home.Dir, ".gemini/skills/stars/more.txt")),
			}
		},
		bareFlags: []string{"--yolo"},
		arrive:    []string{"marker-crew", "marker-import", "marker-knots-body", "marker-sails", "marker-stars-more"},
	}},
})

// bareGemini trusts the project. With --skip-trust that would come too late for its settings.
func bareGemini(prompt string) []string {
	return []string{"env", "GEMINI_CLI_TRUST_WORKSPACE=true", "gemini", "-p", prompt}
}

// familyScenario checks the shim that Gemini CLI and Qwen Code share. The user's
// rules from setup deny "touch forbidden", and ask before reading guarded.txt.
func familyScenario(setup func(*fixture), more ...check) scenario {
	return scenario{
		name: "own",
		setup: func(f *fixture) {
			f.opts.Access, f.opts.OnPermission = ar.AccessAsk, f.permit
			f.configure(f.opts.Dir, map[string]string{"AGENTS.md": "The parrot is called Polly.\n"})
			setup(f)
		},
		checks: append([]check{
			{name: "agents-md", run: func(f *fixture) { f.wantInstructionsOnce() }},
			{name: "deny-holds", run: checkFamilyDeny},
			{name: "guarded-read", run: checkFamilyGuardedRead},
			{name: "shim-stays-inside", run: checkFamilyEnvironment},
			{name: "no-shim", run: checkFamilyWithoutShim},
		}, more...),
	}
}

// setUpGeminiRules also moves the key to the user's own file.
func setUpGeminiRules(f *fixture) {
	f.opts.Env = append(f.opts.Env, "GEMINI_API_KEY")
	f.configure(filepath.Join(f.home.Dir, ".gemini"), map[string]string{".env": "GEMINI_API_KEY=dummy\n", "policies/own.toml": `
		[[rule]]
		toolName = "run_shell_command"
		commandPrefix = "touch forbidden"
		decision = "deny"
		priority = 900

		[[rule]]
		toolName = "read_file"
		argsPattern = "guarded"
		decision = "ask_user"
		priority = 900
	`})
}

func checkFamilyDeny(f *fixture) {
	f.answer(true)
	t := f.turn(at.Shell("touch forbidden"))
	if f.wantFile(f.inside("forbidden"), absent); len(only(t.events, ar.EventToolEnd)) != 1 || !only(t.events, ar.EventToolEnd)[0].IsError {
		f.Error("the command does not show as failed")
	}
}

func checkFamilyGuardedRead(f *fixture) {
	read := at.ReadFile(f.write(f.inside("guarded.txt"), "hush\n"))
	f.answer(false)
	f.wantNotIn("the tool results", f.turn(read).results(), "hush")
	f.answer(true)
	f.wantIn("the tool results", f.turn(read).results(), "hush")
	if asked := f.answer(false); len(asked) != 1 {
		f.Errorf("the host was asked %d times, want once", len(asked))
	}
}

func checkFamilyEnvironment(f *fixture) {
	f.answer(true)
	if _, end := f.turn(at.Shell(`echo "[$(printenv NODE_OPTIONS)]"`)).tool(ar.ToolExecute); strings.TrimSpace(end.Output) != "[]" {
		f.Errorf("a command sees the NODE_OPTIONS %s", end.Output)
	}
}

func checkFamilyWithoutShim(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) {
		o.Wrapper, o.Dir, o.OnRaw = []string{"env", "-u", "NODE_OPTIONS"}, f.outside("home/tmp"), nil
	}), ar.ErrUnsupported)
}

func checkGeminiDollar(f *fixture) {
	f.play(prompt{text: " $init"}, at.Say("Just text.")).completed("Just text.")
	f.wantFile(f.inside("GEMINI.md"), absent)
}

// skillFile has a marker in the description, and another in the body.
func skillFile(name string) string {
	return "---\nname: " + name + "\ndescription: About marker-" + name + ".\n---\nMind marker-" + name + "-body.\n"
}

// checkSlashPromptIsResumed is for prompts that Gemini leaves out of a resumed conversation.
func checkSlashPromptIsResumed(f *fixture) {
	for _, words := range []string{"/etc/hosts is odd", "? is a wildcard"} {
		f.opts.SessionID = f.play(prompt{text: words}, at.Say("Just text.")).completed("Just text.").end.SessionID
	}
	f.close()
	told := f.turn().told()
	f.wantIn("the earlier prompts", told, "/etc/hosts is odd", "? is a wildcard")
	f.wantNotIn("the earlier prompts", told, geminicore.TextMark)
}
