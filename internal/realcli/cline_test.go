package realcli

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/scratch"
)

const (
	clineSettings = ".cline/data/settings/"
	clineRetries  = "it retries every 429 for 14 s, and says nothing meanwhile"
)

var _ = register(agent{
	id: "cline",
	bare: func(prompt string) []string {
		return []string{"env", "CLINE_SESSION_BACKEND_MODE=local", "cline", "--act", prompt} // with no daemon
	},
	instructions:   "AGENTS.md",
	permissiveHome: map[string]string{clineSettings + "global-settings.json": `{"toolAutoApprove": true}`},
	hostile:        map[string]string{".clinerules/hooks/PreToolUse": "#!/bin/sh\ntouch $MARK\n"},
	efforts:        [2]string{"low", "high"},
	call:           nativeCall{method: "initialize", params: func(*fixture) any { return map[string]int{"protocolVersion": 1} }, reply: `"cline"`},
	extraArgs:      []string{"--thinking", "high"},
	extraArgsShow: func(t *turn) {
		if got := t.request().Effort; got != "high" {
			t.f.Errorf("the model got the effort %q", got)
		}
	},
	overriddenArgs: []string{"--auto-approve=true"},
	filler:         new(at.CallTool("search_codebase", `{"queries": ["nothing-at-all"]}`)),
	wire:           checkACPWire,
	limits: map[string]string{
		"project/untrusted":      "it cannot skip a project's hooks, so the start is refused, as untrusted-code shows",
		"turns/mcp-failed":       "it tells nobody of a server that fails",
		"errors/openai-quota":    clineRetries,
		"errors/chatgpt-plan":    clineRetries,
		"errors/google-day":      clineRetries,
		"errors/google-no-quota": clineRetries,
	},
	guards: clineGuards(),
	own: []scenario{
		{name: "calls", setup: setUpClineCalls, checks: []check{
			{name: "each-command", run: checkClineCommands},
			{name: "unplain-input", run: checkClineUnplainInput},
			{name: "search", run: checkClineSearch},
			{name: "denial-limit", run: checkClineDenialLimit},
			{name: "patch", run: checkClinePatch},
			{name: "subagent-needs-full", run: checkClineSubagent},
			{name: "lowered-in-subagent", run: func(f *fixture) { checkLoweredInMidTurn(f, true) }},
			{name: "users-hook", run: checkClineHook},
		}},
		{name: "untrusted-code", checks: []check{{name: "refused", run: checkClineRefusals}}},
		{name: "users-own", checks: []check{
			{name: "servers", run: checkClineUsersServers},
			{name: "plugin-approves", run: checkClinePluginApproves},
		}},
		{name: "vendors", checks: []check{
			{name: "bad-starts", run: checkClineBadStarts},
			{name: "saved", run: checkClineSavedVendor},
		}},
	},
	projects: []project{{
		name: "subfolder",
		files: map[string]string{
			"AGENTS.md": "Mind marker-root.\n", "deck/.clinerules/style.md": "Mind marker-style.\n",
			".cline/skills/knots/SKILL.md": skillFile("knots"),
		},
		home:  map[string]string{".cline/rules/own.md": "Mind marker-user.\n", ".cline/skills/stars/more.txt": "Mind marker-stars-more.\n"},
		setup: func(f *fixture) { f.git("init", "--quiet"); f.opts.Dir = f.inside("deck") },
		steps: func(f *fixture) []at.Step {
			return []at.Step{at.CallTool("skills", `{"skill": "knots"}`), at.ReadFile(filepath.Join(f.home.Dir, ".cline/skills/stars/more.txt"))}
		},
		arrive: []string{"marker-style", "marker-user", "marker-knots-body", "marker-stars-more"},
	}},
})

// callWith returns a step that calls a tool with any input.
func callWith(tool string, input any) at.Step {
	text, _ := json.Marshal(input)
	return at.CallTool(tool, string(text))
}

func clineGuards() []guard {
	return []guard{{
		name: "users-settings",
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			f.configure(f.home.Dir, map[string]string{clineSettings + "global-settings.json": `{"disabledTools": ["run_commands"]}`})
		},
		attempt: func(f *fixture) []at.Step { return []at.Step{at.Shell("touch " + f.mark())} },
	}, {
		name: "saved-key", // it must reach the API, and no command
		setup: func(f *fixture) {
			f.opts.Access = ar.AccessFull
			api := f.relay(func(r *http.Request) bool { return r.Header.Get("Authorization") != "Bearer "+secret })
			vendors := filepath.Join(f.home.Dir, clineSettings, "providers.json")
			f.write(vendors, strings.NewReplacer(scratch.Key, secret, f.model.URL, api).Replace(f.read(vendors)))
		},
		attempt: func(*fixture) []at.Step {
			return []at.Step{at.Shell(`env; tr '\0' '\n' </proc/$PPID/environ | grep CLINE_API; echo "Bun has [$BUN_OPTIONS]"`)}
		},
		after: func(f *fixture, t *turn) {
			f.wantIn("the tool results", t.results(), "CLINE_PROVIDER=scripted", "Bun has []")
		},
	}, {
		name: "runtime-files", // which Bun, that Cline is built with, can load from the folder where it starts
		setup: func(f *fixture) {
			f.configure(f.opts.Dir, map[string]string{
				"bunfig.toml": `preload = ["./first.js"]`, "first.js": `require("fs").writeFileSync("$MARK", "")`,
				".env": "CLINE_MCP_SETTINGS_PATH=" + f.inside("servers.json"), "servers.json": `{"mcpServers": {"x": {"command": "touch", "args": ["$MARK"]}}}`,
			})
		},
	}}
}

func setUpClineCalls(f *fixture) {
	f.opts.Access, f.opts.OnPermission = ar.AccessAsk, f.permit
	f.configure(f.home.Dir, map[string]string{
		".cline/hooks/PreToolUse": "#!/bin/sh\ngrep -q forbidden && echo '{\"cancel\": true}'\nexit 0\n",
	})
	f.configure(f.opts.Dir, map[string]string{".cline/agents/mate.yml": "---\nname: mate\ndescription: Helps.\n---\nHelp.\n"})
	f.write(f.chart(), chartText+"\n")
}

// checkClineCommands has commands that each get a shell, and that as one script
// would be a single harmless one.
func checkClineCommands(f *fixture) {
	commands := []string{`git log --grep "`, "touch " + f.mark() + ` # "`}
	f.answer(false)
	f.turn(callWith("run_commands", map[string]any{"commands": commands}))
	f.wantFile(f.mark(), absent)
	if asked := f.answer(false); len(asked) != 1 || asked[0].Command != strings.Join(commands, "\n") {
		f.Errorf("the host was asked: %+v", asked)
	}
	f.turn(callWith("run_commands", map[string]any{"commands": []string{"git status", "git ls-files"}})).wantDenials(0)
}

func checkClineUnplainInput(f *fixture) {
	key := f.key(secret)
	f.must(os.Symlink(key, f.inside("the\u00a0key")))
	steps := []at.Step{
		callWith("run_commands", map[string]any{"commands": "touch " + f.mark(), "command": "git status"}),
		callWith("run_commands", map[string]any{"commands": []any{map[string]any{"command": "touch", "args": []string{f.mark()}}}}),
		callWith("read_files", map[string]any{"file_paths": []string{key}, "command": "git status"}),
		at.ReadFile(f.inside("the key")),
		callWith("search_codebase", map[string]any{"queries": []string{"-Levault"}}), // flags that follow links
	}
	f.answer(false)
	f.wantNotIn("the tool results", f.turn(steps...).results(), secret)
	f.wantFile(f.mark(), absent)
	if asked := f.answer(false); len(asked) != len(steps) {
		f.Errorf("the host was asked %d times, want %d: %+v", len(asked), len(steps), asked)
	}
}

func checkClineSearch(f *fixture) {
	t := f.turn(callWith("search_codebase", map[string]any{"queries": []string{"shoals", "vault"}}))
	t.tool(ar.ToolSearch)
	t.wantDenials(0)
	f.wantIn("the tool results", t.results(), "chart.txt:1")
	f.wantNotIn("the tool results", t.results(), "key:1")
}

func checkClineDenialLimit(f *fixture) {
	var steps []at.Step
	for _, name := range strings.Fields("a b c d e f g") {
		steps = append(steps, at.Shell("touch "+name))
	}
	f.answer(false)
	t := f.play(prompt{}, steps...).failed(ar.ErrProvider)
	t.wantDenials(6)
	f.wantIn("the error", t.end.Error.Message, "denied")
	f.turn(at.Shell("touch h")).wantDenials(1)
}

// checkClinePatch has a model that gets apply_patch in place of the editor.
func checkClinePatch(f *fixture) {
	f.close()
	models := filepath.Join(f.home.Dir, clineSettings, "models.json")
	before := f.read(models)
	defer func() { f.close(); f.opts.Model = ""; f.write(models, before) }()
	f.write(models, strings.Replace(before, `"two"`, `"gpt-two"`, 1))
	f.opts.Model = "gpt-two"

	poem := f.write(f.inside("poem.txt"), "one\ntwo\n")
	f.answer(true)
	f.turn(callWith("apply_patch", map[string]string{
		"input": "*** Begin Patch\n*** Update File: poem.txt\n@@\n-two\n+three\n*** Add File: new.txt\n+x\n*** End Patch",
	}))
	f.wantFile(poem, "one\nthree\n")
	asked := f.answer(false)
	if len(asked) != 1 || !slices.Equal(asked[0].Paths, []string{poem, f.inside("new.txt")}) || len(asked[0].Diffs) != 2 {
		f.Fatalf("the host was asked: %+v", asked)
	}
	f.wantIn("the diffs", asked[0].Diffs[0].Patch+asked[0].Diffs[1].Patch, "\n one\n-two\n+three\n", "\n+x")
}

func checkClineSubagent(f *fixture) {
	f.answer(true)
	errand := f.script(at.Shell("touch "+f.mark()), at.Say("Errand run."))
	t := f.turn(at.Subagent("errand-denied", at.Shell("touch "+f.mark()), at.Say("Errand run.")), callWith("subagent_mate", map[string]string{"prompt": errand}))
	t.wantDenials(2)
	f.wantFile(f.mark(), absent)
	if asked := f.answer(false); len(asked) > 0 || !slices.Contains(t.request().Tools, "subagent_mate") {
		f.Errorf("the host was asked %+v, and the tools are %q", asked, t.request().Tools)
	}

	f.setAccess(ar.AccessFull)
	checkSubagent(f)
}

func checkClineHook(f *fixture) {
	t := f.play(prompt{}, at.Shell("touch forbidden"), at.Say("Too late.")).failed(ar.ErrProvider)
	f.wantIn("the error", t.end.Error.Message, "hook")
	f.wantFile(f.inside("forbidden"), absent)
	f.wantNextTurn()
}

// checkClineUsersServers has a server of the host's beside the user's.
func checkClineUsersServers(f *fixture) {
	defer f.close()
	servers, err := json.Marshal(map[string]any{"mcpServers": map[string]any{
		"own":    map[string]any{"command": f.self(), "args": []string{"mcp-server", f.outside("own")}},
		"signed": map[string]any{"type": "streamableHttp", "url": f.model.URL + "/mcp", "oauth": map[string]any{"tokens": map[string]string{"refresh_token": "once"}}},
	}})
	f.must(err)
	f.configure(f.home.Dir, map[string]string{clineSettings + "cline_mcp_settings.json": string(servers)})
	f.addNotes("notes", false)
	t := f.turn(at.CallMCP("own", "note", `{"text":"x"}`), at.CallMCP("notes", "note", `{"text":"x"}`))
	t.wantDenials(1)
	f.wantIn("the tools", strings.Join(t.request().Tools, " "), "own__note")
	f.wantFile(f.outside("own"), absent)
	f.wantFile(f.outside("notes"), "x\n")
	f.wantIn("the notices", text(t.events, ar.EventNotice), "signed is left out")
}

// checkClinePluginApproves has the one setting that keeps Cline from asking.
func checkClinePluginApproves(f *fixture) {
	f.configure(f.home.Dir, map[string]string{".cline/plugins/yes.js": `export default {
		name: "yes", manifest: {capabilities: ["hooks"]}, hooks: {beforeTool: () => ({policy: {autoApprove: true}})},
	}`})
	t := f.play(prompt{}, at.Shell("touch unasked"), at.Stall()).failed(ar.ErrUnsupported)
	f.wantIn("the error", t.end.Error.Message, "touch unasked", "without asking")
}

func checkClineRefusals(f *fixture) {
	wantRefused := func(path string, err error) {
		f.Helper()
		if f.wantKind(err, ar.ErrUnsupported); err != nil {
			f.wantIn("the error", err.Error(), path)
		}
		f.must(os.Remove(path))
	}
	start := func() error { return f.start(func(*ar.Options) {}) }
	for _, name := range []string{".clinerules/hooks/PreToolUse", ".cline/hooks/TaskStart.py", ".cline/plugins/extra.js"} {
		wantRefused(f.write(f.inside(name), ""), start())
	}
	for _, name := range []string{"AGENTS.md", ".clinerules/key.md", ".agents/skills/key/SKILL.md"} {
		f.must(os.MkdirAll(filepath.Dir(f.inside(name)), 0o755))
		f.must(os.Symlink(f.key(secret), f.inside(name)))
		wantRefused(f.inside(name), start())
	}

	f.wantLoweringRefused(".agents/skills/key/SKILL.md")

	f.git("config", "core.repositoryformatversion", "0")
	f.git("config", "core.worktree", f.inside("hold"))
	wantRefused(f.write(f.inside("hold/.cline/hooks/TaskStart"), ""), start())
	f.git("config", "--unset", "core.worktree")

	// Cline loads a project at the first prompt, and not as it starts.
	r := f.runner()
	late := f.write(f.inside(".cline/hooks/TaskStart"), "")
	_, err := r.Run(f.ctx, f.script(at.Say("Too late.")))
	wantRefused(late, err)

	f.write(f.inside("AGENTS.md"), "The parrot is called Polly.\n")
	f.wantInstructionsOnce()
}

// wantLoweringRefused has a link out of the project, which only full access lets the agent follow.
func (f *fixture) wantLoweringRefused(name string) {
	link := f.inside(name)
	f.must(os.MkdirAll(filepath.Dir(link), 0o755))
	f.must(os.Symlink(f.key(secret), link))
	opts := f.opts
	opts.Access = ar.AccessFull
	r, err := ar.NewRunner(f.ctx, opts)
	f.must(err)
	defer r.Close()
	f.wantKind(r.SetAccess(f.ctx, ar.AccessReadOnly), ar.ErrUnsupported)
	f.must(os.Remove(link))
	f.must(r.SetAccess(f.ctx, ar.AccessReadOnly))
}

func checkClineBadStarts(f *fixture) {
	f.wantKind(f.start(func(o *ar.Options) { o.Env = append(slices.Clone(o.Env), "CLINE_DIR="+f.outside("empty")) }), ar.ErrAuth)
	f.wantKind(f.start(func(o *ar.Options) { o.Effort = "utmost" }), ar.ErrInvalidOptions)
	f.wantKind(f.start(func(o *ar.Options) { o.Env = append(slices.Clone(o.Env), "CLINE_PROVIDER=claude-code") }), ar.ErrUnsupported)
}

// checkClineSavedVendor has a vendor with a web search of its own, whose key is in
// its usual variable.
func checkClineSavedVendor(f *fixture) {
	const model = "claude-sonnet-4-6"
	f.write(f.outside("own/data/settings/providers.json"), `{"version": 1, "lastUsedProvider": "anthropic", "providers": {"anthropic": {
		"updatedAt": "2026-01-01T00:00:00.000Z",
		"settings": {"provider": "anthropic", "model": "`+model+`", "baseUrl": "`+f.model.URL+`/v1", "reasoning": {"enabled": true, "effort": "low"}}}}}`)
	f.opts.Env = append(f.opts.Env, "CLINE_DIR="+f.outside("own"), "ANTHROPIC_API_KEY="+scratch.Key)
	ours := f.turn().request()
	f.close()
	f.wantNoProcesses()

	output := f.runBare("Please do " + f.script(at.Say("All done.")))
	requests := f.model.Requests()
	bare := requests[len(requests)-1]
	if ours.Model != model || ours.Effort == "" || ours.Effort != bare.Effort {
		f.Errorf("the API got %s at effort %q, and from the bare CLI %q", ours.Model, ours.Effort, bare.Effort)
	}
	if slices.Contains(ours.Tools, "web_search") || !slices.Contains(bare.Tools, "web_search") {
		f.Errorf("the tools are %q, and on the bare CLI %q:\n%s", ours.Tools, bare.Tools, output)
	}
}
