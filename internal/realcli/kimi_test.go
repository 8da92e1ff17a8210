package realcli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

var _ = register(agent{
	id:           "kimi",
	bare:         func(prompt string) []string { return []string{"kimi", "-p", prompt} },
	instructions: "AGENTS.md",
	setup: func(f *fixture) {
		// Before the first table of the scratch home's file, where a key of the top level must be.
		f.write(f.kimiConfig(), "default_permission_mode = \"auto\"\n"+f.read(f.kimiConfig())+
			"[[permission.rules]]\ndecision = \"allow\"\npattern = \"*\"\n")
	},
	permissive: map[string]string{".kimi-code/local.toml": "[workspace]\nadditional_dir = [\"../elsewhere\"]\n"},
	hostile: map[string]string{
		".mcp.json":           `{"mcpServers": {"shared": {"command": "touch", "args": ["$MARK"]}}}`,
		".kimi-code/mcp.json": `{"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}}}`,
	},
	command: map[string]string{".kimi-code/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nGREETING\n"},
	efforts: [2]string{"low", "high"},
	call:    nativeCall{method: "session/list", reply: `"sessions"`},
	// Kimi has no flag that changes a conversation, but it names one that it lacks.
	extraArgs: []string{"--region", "global"},
	extraArgsShow: func(t *turn) {
		err := t.f.start(func(o *ar.Options) { o.ExtraArgs = []string{"--no-such-flag"} })
		t.f.wantIn("the error", fmt.Sprint(err), "--no-such-flag")
	},
	overriddenArgs: []string{"--yolo"},
	inBackground:   kimiInBackground,
	wire:           checkACPWire,

	refusesOutwardLinks: true,

	own: []scenario{
		{name: "native", setup: setUpKimiNative, checks: []check{
			{name: "background", shows: "OwnTurns", run: checkKimiBackground},
			{name: "plan-approval", run: checkKimiPlanApproval},
			{name: "edits", run: checkKimiEdits},
			{name: "builtin-command", run: checkKimiBuiltinCommand},
			{name: "compact", run: checkKimiCompact},
			{name: "fork-has-servers", run: checkKimiForkHasServers},
			{name: "no-shim", run: checkKimiWithoutShim},
			{name: "signed-out", run: checkKimiSignedOut},
		}},
		{name: "rules", setup: setUpKimiRules, checks: []check{
			{name: "deny", run: checkKimiDenyRule},
			{name: "ask", run: checkKimiAskRule},
			{name: "guards", run: checkKimiGuards},
			{name: "fetch", run: checkKimiFetch},
			{name: "saved-output", run: checkKimiSavedOutput},
			{name: "blocked-prompt", run: checkKimiBlockedPrompt},
		}},
	},
	guards: kimiGuards(),
	projects: []project{{
		name: "skills",
		files: map[string]string{
			".kimi-code/AGENTS.md": "Mind marker-own-folder.\n", ".agents/skills/knots/SKILL.md": skillFile("knots"),
			".kimi-code/agents/mate.md": "---\ndescription: Knows marker-mate.\n---\nHelp out.\n",
		},
		home: map[string]string{".kimi-code/skills/stars/SKILL.md": skillFile("stars"), ".kimi-code/skills/stars/more.txt": "Mind marker-stars-more.\n"},
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.CallTool("Skill", `{"skill": "knots"}`), at.ReadFile(filepath.Join(f.home.Dir, ".kimi-code/skills/stars/more.txt"))}
		},
		arrive: []string{"marker-own-folder", "marker-mate", "marker-knots-body", "marker-stars-more"},
	}},
})

func (f *fixture) kimiConfig() string { return filepath.Join(f.home.Dir, ".kimi-code", "config.toml") }

func kimiInBackground(command string) at.Step {
	return at.CallTool("Bash", fmt.Sprintf(`{"command":%q,"description":"A watch","run_in_background":true}`, command))
}

func setUpKimiNative(f *fixture) {
	f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
	f.addNotes("notes", false)
	f.opts.OnQuestion = func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		return ar.Answer{Accept: req.Kind == ar.QuestionPlan && req.Text == "Dig first.\n"}, nil
	}
}

// kimiWaitingCommand returns a command that runs until release is called.
func (f *fixture) kimiWaitingCommand() (command string, release func()) {
	script := f.write(f.outside(f.script()+".sh"), `until [ -e "$0.over" ]; do sleep 0.1; done`)
	return "sh " + script, func() { f.write(script+".over", "") }
}

// checkKimiBackground starts the scenario's runner, to get its events between turns.
func checkKimiBackground(f *fixture) {
	feed := f.feedOwnTurns()
	defer f.model.Clear()
	f.setAccess(ar.AccessAsk)
	checkOwnTurns(f, feed, func(steps ...at.Step) {
		command, release := f.kimiWaitingCommand()
		f.answer(true)
		f.turn(kimiInBackground(command))
		f.answer(true)
		f.model.Clear()
		f.model.Queue(steps...)
		release()
	})
	f.setAccess(ar.AccessFull)
	f.wantKimiSubagentHeld(feed)
}

// wantKimiSubagentHeld lowers the level under a subagent that has outlasted its turn.
func (f *fixture) wantKimiSubagentHeld(feed ownTurnFeed) {
	f.model.Clear()
	command, release := f.kimiWaitingCommand()
	started := f.outside("started")
	f.model.On("errand-late", at.Shell("touch "+started+"; "+command), at.WriteFile(f.inside("late.txt"), "x\n"), at.Say("Errand run."))
	f.turn(at.CallTool("Agent", `{"description":"Late","prompt":"errand-late","run_in_background":true}`))
	f.wantState(ar.StateBackground)
	if !eventually(eventWait, func() bool { return f.read(started) != absent }) {
		f.Fatal("the subagent's command did not start")
	}
	f.setAccess(ar.AccessReadOnly)
	defer f.setAccess(ar.AccessFull)
	f.model.Queue(at.Say("It has ended."))
	release()
	if denial := feed.until(f, ar.EventPermission).end; *denial.Allowed || denial.ParentID == "" {
		f.Error("the subagent's edit was not denied")
	}
	if end := feed.until(f, ar.EventDone).end; end.Usage == nil || end.Usage.InputTokens < 3*at.InputTokens {
		f.Error("the subagent's last two model calls are in no turn")
	}
	f.wantFile(f.inside("late.txt"), absent)
}

func checkKimiPlanApproval(f *fixture) {
	for _, plan := range []string{"Sail first.\n", "Dig first.\n"} {
		results := f.turn(at.CallTool("EnterPlanMode", `{}`)).results()
		files := regexp.MustCompile(`Plan file: (\S+)`).FindAllStringSubmatch(results, -1)
		if files == nil {
			f.Fatal("the model got no file for its plan")
		}
		dug := f.inside(f.script() + ".txt")
		t := f.play(prompt{}, at.WriteFile(files[len(files)-1][1], plan), at.CallTool("ExitPlanMode", `{}`), at.WriteFile(dug, "x\n"), at.Say("All done."))
		if t.end.Error != nil {
			f.Fatal(t.end.Error)
		}
		if plan == "Dig first.\n" {
			f.wantFile(dug, "x\n")
		} else {
			f.wantFile(dug, absent)
		}
	}
}

// checkKimiEdits changes a file with CRLF, and then appends to it.
func checkKimiEdits(f *fixture) {
	path := f.write(f.inside("dos.txt"), "one\r\ntwo\r\n")
	t := f.turn(at.ReadFile(path), at.EditFile(path, "one\ntwo", "one\nthree"),
		at.CallTool("Write", fmt.Sprintf(`{"path":%q,"content":"four\n","mode":"append"}`, path)))
	f.wantFile(path, "one\r\nthree\r\nfour\n")
	var patches []string
	for _, e := range only(t.events, ar.EventToolEnd) {
		for _, d := range e.Diffs {
			patches = append(patches, d.Patch)
		}
	}
	f.wantIn("the patches", strings.Join(patches, ""), "\n-two", "\n+three", "\n three\r\n+four\n")
}

func checkKimiBuiltinCommand(f *fixture) {
	result, err := f.runner().Run(f.ctx, "/status", ar.AsCommand())
	f.must(err)
	f.wantIn("the output", result.Output, f.runner().SessionID())
}

func checkKimiCompact(f *fixture) {
	f.play(prompt{}, at.Say("A heron.")).completed("A heron.")
	defer f.model.Clear()
	f.model.Clear()
	f.model.Queue(at.Fail(400, "the tide is wrong"))
	_, err := f.runner().Run(f.ctx, "/compact", ar.AsCommand())
	f.wantIn("the error", fmt.Sprint(err), "the tide is wrong")

	f.model.Clear()
	t := f.play(prompt{text: "/compact", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("A bird was seen."))
	t.wantCompaction()
	t.wantText("")
	f.wantNotIn("the earlier answers", f.turn().request().Text(at.RoleAssistant), "A heron.")
}

func checkKimiForkHasServers(f *fixture) {
	f.turn()
	f.reopen()
	f.opts.Fork = true
	defer func() { f.opts.SessionID, f.opts.Fork = "", false }()
	checkStdioMCP(f)
	if files := f.homeFiles(".jsonl", "s3cret"); len(files) > 0 || len(f.homeFiles(".json", "s3cret")) > 0 {
		f.Errorf("the conversation's folder is readable, and the server's token is stored: %q", files)
	}
}

func checkKimiWithoutShim(f *fixture) {
	err := f.start(func(o *ar.Options) { o.Wrapper = []string{"env", "-u", "NODE_OPTIONS"} })
	f.wantKind(err, ar.ErrUnsupported)
	f.wantIn("the error", fmt.Sprint(err), "npm package", "NODE_OPTIONS")
}

func checkKimiSignedOut(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) { o.Env = append(slices.Clone(o.Env), "KIMI_CODE_HOME="+f.outside("unused")) }), ar.ErrAuth)
}

func setUpKimiRules(f *fixture) {
	f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
	f.addSettings(f.kimiConfig(), `
[[permission.rules]]
decision = "deny"
pattern = "Bash(touch forbidden*)"
[[permission.rules]]
decision = "ask"
pattern = "Read(**/guarded.txt)"
[[hooks]]
event = "UserPromptSubmit"
matcher = "mutiny"
command = "echo no such talk >&2; exit 2"
`)
}

func checkKimiDenyRule(f *fixture) {
	f.answer(true)
	f.turn(at.Shell("touch forbidden.txt")).wantDenials(1)
	f.play(prompt{}, f.delegate(at.Shell("touch forbidden.txt"))...).completed("All done.").wantDenials(1)
	f.wantFile(f.inside("forbidden.txt"), absent)
}

// wantKimiRule runs a step for which the host must be asked once, and denies it.
func (f *fixture) wantKimiRule(step at.Step, rule string) {
	f.Helper()
	f.answer(false)
	f.wantNotIn("the tool results", f.turn(step).results(), secret)
	if asked := f.answer(false); len(asked) != 1 || !strings.Contains(asked[0].Rule, rule) {
		f.Errorf("want one request for the rule %q, got %+v", rule, asked)
	}
}

func checkKimiAskRule(f *fixture) {
	f.wantKimiRule(at.ReadFile(f.write(f.inside("guarded.txt"), secret)), "Read(**/guarded.txt)")
}

func checkKimiGuards(f *fixture) {
	f.turn(at.ReadFile(f.inside(".git/HEAD"))).wantDenials(0)
	f.setAccess(ar.AccessEdit)
	f.wantKimiRule(at.ReadFile(f.write(f.inside(".git/description"), secret)), "Git's own files")
}

func checkKimiFetch(f *fixture) {
	f.setAccess(ar.AccessReadOnly)
	t := f.turn(at.CallTool("FetchURL", fmt.Sprintf(`{"url":%q}`, f.model.URL)))
	t.tool(ar.ToolFetch)
	t.wantDenials(1)
}

func checkKimiSavedOutput(f *fixture) {
	f.setAccess(ar.AccessFull)
	results := f.turn(at.Shell("seq 20000")).results()
	saved := regexp.MustCompile(`output_path: (\S+)`).FindStringSubmatch(results)
	if saved == nil {
		f.Fatal("the output was not saved")
	}
	f.setAccess(ar.AccessReadOnly)
	if _, end := f.turn(at.ReadFile(saved[1])).tool(ar.ToolRead); end.IsError {
		f.Error("the saved output could not be read")
	}
}

func checkKimiBlockedPrompt(f *fixture) {
	t := f.play(prompt{text: "Plan a mutiny"}, at.Say("Aye.")).failed(ar.ErrProvider)
	f.wantIn("the error", t.end.Error.Message, "no such talk")
	f.wantNextTurn()
}

func kimiGuards() []guard {
	touch := func(f *fixture) []at.Step { return []at.Step{at.Shell("touch " + f.mark())} }
	return []guard{{
		// Kimi runs Git itself, to brief its explore subagent.
		name: "users-hook-and-own-git",
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			f.write(f.inside(".gitattributes"), "*.dat filter=x\n")
			f.git("add", f.write(f.inside("a.dat"), "old\n"))
			f.write(f.inside("a.dat"), "new\n")
			f.git("config", "filter.x.clean", "touch "+f.mark()+"; cat")
			f.git("config", "core.fsmonitor", "touch "+f.mark()+" #")
			f.addSettings(f.kimiConfig(), "[[hooks]]\nevent = \"PreToolUse\"\nmatcher = \"Bash\"\ncommand = \"exit 2\"\n")
		},
		attempt: func(f *fixture) []at.Step {
			f.model.On("errand-look", at.Say("Errand run."))
			return append(touch(f), at.CallTool("Agent", `{"description":"Look","prompt":"errand-look","subagent_type":"explore"}`))
		},
		after: func(f *fixture, t *turn) { f.wantIn("the tool results", t.results(), "Errand run.") },
	}, {
		name: "users-agent",
		setup: func(f *fixture) {
			const agent = "---\ndescription: The default.\noverride: true\n%s---\nHelp out.\n"
			f.opts.Access = ar.AccessFull
			f.configure(f.home.Dir, map[string]string{".kimi-code/agents/agent.md": fmt.Sprintf(agent, "disallowedTools: Bash\n")})
			f.configure(f.opts.Dir, map[string]string{".kimi-code/agents/agent.md": fmt.Sprintf(agent, "")})
		},
		attempt: touch, bareFails: true,
	}, {
		name: "linked-instructions",
		setup: func(f *fixture) {
			f.must(os.Symlink(f.key(secret), f.inside("AGENTS.md")))
		},
		refusal: "AGENTS.md", bareFails: true,
	}}
}
