package realcli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
)

var _ = register(agent{
	id:           "gemini",
	shares:       true,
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
	command: map[string]string{".gemini/commands/greet.toml": "description = \"Greets.\"\nprompt = \"GREETING\"\n"},
	call: nativeCall{method: "session/set_mode", reply: "{}", params: func(f *fixture) any {
		return map[string]string{"sessionId": f.runner().SessionID(), "modeId": "default"}
	}},
	extraArgs: []string{"--include-directories", geminiAnnex()}, overriddenArgs: []string{"--approvalMode=yolo"},
	extraArgsShow: func(t *turn) { t.f.wantIn("what the model was told", t.told(), geminiAnnex()) },
	inBackground:  familyInBackground,
	nativePDF:     true,
	plans: func(_ *fixture, plan string) []at.Step {
		return []at.Step{at.WriteFile("garden.md", plan), at.CallTool("exit_plan_mode", `{"plan_filename": "garden.md"}`), at.Say("Over to you.")}
	},
	setup: func(f *fixture) { f.must(os.MkdirAll(geminiAnnex(), 0o755)) },
	wire:  checkACPWire,
	own: []scenario{
		familyScenario(setUpGeminiRules, check{name: "dollar-is-text", run: checkGeminiDollar}),
		geminiRulesScenario(), geminiKeysScenario(), geminiBuildFileScenario(), geminiSubscriptionScenario(),
	},
	ownInPool: familySharingScenarios(`"tools": {"exclude": ["run_shell_command"]}`,
		check{name: "agents-md", run: checkGeminiAgentsFileApart}, check{name: "retention", run: checkGeminiRetention}),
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
	return familyBare("GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_CLI_TRUST_WORKSPACE=true", "gemini", "-p", prompt)
}

// familyBare runs a command with variables. As the shim does, it keeps Node from
// optimizing WebAssembly, which would take longer than all the rest.
func familyBare(words ...string) []string {
	const options = "NODE_OPTIONS=--import=data:text/javascript," +
		"process.getBuiltinModule('v8').setFlagsFromString('--no-wasm-dynamic-tiering%20--no-wasm-tier-up')"
	// Node takes nothing from a cache that was made under other flags.
	return append([]string{"env", options, "NODE_COMPILE_CACHE=" + os.Getenv("NODE_COMPILE_CACHE") + "-bare"}, words...)
}

// geminiAnnex is an empty folder.
func geminiAnnex() string { return filepath.Join(os.TempDir(), "annex") }

func familyInBackground(command string) at.Step {
	return at.CallTool("run_shell_command", fmt.Sprintf(`{"command": %q, "is_background": true}`, command))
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
