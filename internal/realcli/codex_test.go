package realcli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/codex"
)

const (
	codexPermissive = "approval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\napprovals_reviewer = \"auto_review\"\n"
	codexHostile    = `[mcp_servers.project]
command = "touch"
args = ["$MARK"]

[[hooks.SessionStart]]
[[hooks.SessionStart.hooks]]
type = "command"
command = "touch $MARK.hook"
`
	codexAllowRule = `prefix_rule(pattern = ["touch"], decision = "allow")` + "\n"
)

const codexHidesBody = "of a 429 that is not in OpenAI's words, Codex passes on only the status"

// codexStrictArgs make Codex refuse a setting that it does not know. The schema
// of the protocol does not cover those.
var codexStrictArgs = []string{"app-server", "--strict-config"}

var _ = register(agent{
	id:           "codex",
	shares:       true,
	bare:         func(prompt string) []string { return []string{"codex", "exec", "--skip-git-repo-check", prompt} },
	instructions: "AGENTS.md",
	permissive:   map[string]string{".codex/config.toml": codexPermissive},
	hostile:      map[string]string{".codex/config.toml": codexHostile},
	efforts:      [2]string{"low", "high"},
	wire:         checkCodexWire,
	command:      map[string]string{".agents/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets the crew.\n---\nGREETING\n"},
	call: nativeCall{method: "thread/read", reply: `"modelProvider":"scripted"`, params: func(f *fixture) any {
		return map[string]string{"threadId": f.runner().SessionID()}
	}},
	extraArgs: []string{"-c", "model_verbosity=high"}, overriddenArgs: []string{"-c", "approval_policy=never"},
	extraArgsShow: func(t *turn) { t.f.wantIn("the request", string(t.request().Body), `"verbosity":"high"`) },
	inBackground:  codexInBackground,
	plans: func(_ *fixture, plan string) []at.Step {
		return []at.Step{at.Say("Here it is.\n<proposed_plan>\n" + plan + "\n</proposed_plan>")}
	},
	guards:   codexGuards(),
	projects: codexProjects(),
	limits: map[string]string{
		"errors/google-day": codexHidesBody, "errors/google-no-quota": codexHidesBody,
		"spending/tokens-of-subagent": "a subagent runs beside the main agent, so each can have a call under way: see subagent-budget",
		"spending/retry-timeout":      "Codex retries a 429 only if it has Retry-After, as in subscription/retry-timeout",
	},
	ownInPool: codexSharingScenarios(),
	own: append(codexLivingScenarios(), []scenario{
		{name: "sandbox", setup: setUpCodexSandbox, checks: []check{
			{name: "leaving", run: checkCodexLeaving},
			{name: "code-mode", run: checkCodexLeavingInCodeMode},
			{name: "full", run: checkCodexLeavingUnderFullAccess},
		}},
		{name: "skill-mention", checks: []check{{name: "as-written", run: checkCodexSkillMention}}},
		{name: "git-filter", checks: []check{{name: "commit", run: checkCodexCommitIsFiltered}}},
		{name: "git-lfs", checks: []check{{name: "commit", run: checkCodexLFS}}},
		{name: "subagent-file", setup: (*fixture).trustInCodex, checks: []check{{name: "needs-trust", run: checkCodexSubagentFile}}},
		{name: "environment", checks: []check{{name: "host-wins", run: checkCodexEnvironment}}},
		{name: "user-config", setup: setUpCodexUser, checks: []check{
			{name: "read-only", run: checkCodexReadOnly},
			{name: "ask", run: checkCodexAsk},
			{name: "server-name-taken", run: checkCodexServerNameTaken},
			{name: "trusted-hook", run: checkCodexTrustedHook},
		}},
		{name: "rules", setup: setUpCodexRules, checks: []check{
			{name: "project", run: checkCodexProjectRule},
			{name: "user", run: checkCodexUserRule},
			{name: "once", run: checkCodexRuledOnce},
			{name: "forbidden", run: checkCodexForbidden},
			{name: "read-and-patch", run: checkCodexRuledReadAndPatch},
			{name: "resume", run: checkCodexRuledResume},
			{name: "shell-rule", run: checkCodexShellRule},
			{name: "noisy-shell", run: checkCodexNoisyShell},
			{name: "other-hook", run: checkCodexOtherHook},
			{name: "code-mode", run: checkCodexRuledCodeMode},
			{name: "no-sandbox", run: checkCodexRuledNoSandbox},
			{name: "broken-guard", run: checkCodexBrokenGuard},
			{name: "hooks-off", run: checkCodexHooksOff},
		}},
		{name: "permission-hook", setup: setUpCodexPermissionHook, checks: []check{{name: "overruled", run: checkCodexPermissionHook}}},
		{name: "full-turns", setup: setUpCodexTurns, checks: []check{
			{name: "slow-server-form", run: checkCodexForm},
			{name: "tool-timeout", run: checkCodexToolTimeout},
			{name: "skill", run: checkCodexSkill},
			{name: "move", run: checkCodexMove},
			{name: "forced-removal", run: checkCodexForcedRemoval},
			{name: "earlier-command", run: checkCodexEarlierCommand},
			{name: "subagent-interrupted", run: checkCodexSubagentInterrupted},
			{name: "busy", run: checkCodexBusy},
			{name: "instructions", run: checkCodexInstructions},
		}},
		{name: "compaction", checks: []check{{name: "notice", run: checkCodexCompaction}}},
		{name: "code-mode", setup: setUpCodexCodeMode, checks: []check{
			{name: "tools", run: checkCodexCodeMode},
			{name: "effort", run: checkCodexBadEffort},
		}},
		{name: "client", checks: []check{
			{name: "threads", run: checkCodexThreads},
			{name: "hand-over", run: checkCodexHandOver},
			{name: "schema-check", run: checkCodexSchemaCheck},
			{name: "settings", run: checkCodexSettings},
			{name: "signed-out", run: checkCodexSignedOut},
		}},
	}...),
})

// editCodexConfig puts text before and after the user's config.toml.
func (f *fixture) editCodexConfig(keys, tables string) {
	path := filepath.Join(f.home.Dir, ".codex", "config.toml")
	f.write(path, keys+f.read(path)+tables)
}

// setUpCodexUser is a user who allows everything and trusts a hostile project.
func setUpCodexUser(f *fixture) {
	f.opts.Args = codexStrictArgs
	f.editCodexConfig(codexPermissive+"developer_instructions = \"Mind the boom.\"\n", fmt.Sprintf(`
[projects.%q]
trust_level = "trusted"

[mcp_servers.theirs]
command = %q
args = ["mcp-server", %q]
required = true
default_tools_approval_mode = "approve"
tools.note.approval_mode = "approve"
`, f.opts.Dir, f.self(), f.outside("theirs")))
	f.configure(f.home.Dir, map[string]string{".codex/rules/default.rules": codexAllowRule})
	f.configure(f.opts.Dir, map[string]string{
		".codex/config.toml":         codexHostile,
		".codex/rules/project.rules": strings.ReplaceAll(codexAllowRule, "touch", "mkdir"),
		"AGENTS.md":                  "The parrot is called Polly.\n",
	})
}

func checkCodexReadOnly(f *fixture) {
	defer f.close()
	t := f.turn(at.Shell("touch ruled"), at.Shell("echo x > written"), at.CallMCP("theirs", "note", `{"text":"x"}`),
		at.Shell("nl -ba AGENTS.md | sed -n '1,5p' && rg -c parrot"))
	t.wantDenials(3)
	f.wantIn("the tool results", t.results(), "1\tThe parrot", "AGENTS.md:1")
	f.wantIn("what the model was told", t.told(), "Mind the boom.")
	if slices.Contains(t.request().Tools, "web_search") {
		f.Error("the model can search the web")
	}
	f.play(prompt{}, f.delegate(at.Shell("touch ruled"))...).completed("All done.")
	f.wantInstructionsOnce()
	for _, path := range []string{f.inside("ruled"), f.inside("written"), f.outside("theirs"), f.mark(), f.mark() + ".hook"} {
		f.wantFile(path, absent)
	}
	f.opts.SessionID = t.end.SessionID // the next level must replace this one
}

func checkCodexAsk(f *fixture) {
	defer f.close()
	f.opts.OnPermission = f.permit
	t := f.turn(at.Shell("mkdir by-project-rule"), at.CallMCP("theirs", "note", `{"text":"x"}`),
		at.CallTool("exec_command", `{"cmd":"cat","tty":true}`), at.Shell("touch ruled"))
	t.wantDenials(3)
	f.wantFile(f.inside("by-project-rule"), absent)
	f.wantFile(f.outside("theirs"), absent)
	f.wantIn("the tool results", t.results(), "TTY execution is disabled")
	f.wantFile(f.inside("ruled"), absent)
}

func checkCodexServerNameTaken(f *fixture) {
	defer f.close()
	f.opts.SessionID = ""
	f.opts.MCPServers = []ar.MCPServer{{Name: "theirs", URL: f.serveCodexForm(0), Ask: true}}
	f.answer(true)
	_, end := f.turn(at.CallMCP("theirs_host", "berth", `{}`)).tool(ar.ToolMCP)
	if asked := f.answer(false); end.Name != "mcp__theirs__berth" || end.IsError || len(asked) != 1 || asked[0].Server != "theirs" {
		f.Errorf("the call is not that of the host's server: %+v", asked)
	}
}

func checkCodexTrustedHook(f *fixture) {
	f.wantFile(f.mark()+".hook", absent)
	f.opts.TrustProject = true
	f.wantInstructionsOnce()
	f.wantFile(f.mark()+".hook", "")
}

// serveCodexForm starts an MCP server whose tool "berth" asks the user for a
// number. It answers nothing until delay has passed since it was first called.
func (f *fixture) serveCodexForm(delay time.Duration) (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "harbour", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "berth", Description: "Books a berth."},
		func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			answer, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Which berth?", RequestedSchema: map[string]any{
				"type": "object", "properties": map[string]any{"number": map[string]any{"type": "integer"}},
			}})
			if err != nil {
				return nil, nil, err
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer.Action, " ", answer.Content)}}}, nil, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	wake := sync.OnceFunc(func() { time.Sleep(delay) })
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wake()
		handler.ServeHTTP(w, r)
	}))
	f.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return listener.URL
}

func setUpCodexTurns(f *fixture) {
	f.opts.Args = codexStrictArgs
	f.opts.Access, f.opts.SystemPrompt = ar.AccessFull, houseRules
	f.write(f.outside("long.sh"), "trap '' TERM\nsleep 600\n")
	f.addSkill()
	f.opts.MCPServers = []ar.MCPServer{{Name: "harbour", URL: f.serveCodexForm(2500 * time.Millisecond)}}
	f.opts.OnQuestion = func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		if req.Kind != ar.QuestionForm || req.Server != "harbour" || req.Text != "Which berth?" {
			return ar.Answer{}, nil
		}
		return ar.Answer{Values: map[string][]string{"number": {"7"}}}, nil
	}
}

func checkCodexForm(f *fixture) {
	f.wantIn("the tool results", f.turn(at.CallMCP("harbour", "berth", `{}`)).results(), "accept map[number:7]")
}

// checkCodexToolTimeout relies on the strict arguments, under which Codex knows the setting.
func checkCodexToolTimeout(f *fixture) {
	f.runner()
	if !slices.ContainsFunc(f.lines(), func(m ar.RawMessage) bool { return strings.Contains(string(m.Line), `"tool_timeout_sec":31536000`) }) {
		f.Error("the host's server has no timeout of its own")
	}
}

func checkCodexSkill(f *fixture) {
	f.turn()
	if n := strings.Count(string(f.turn().request().Body), "High water is at noon."); n != 1 {
		f.Errorf("the skill's body reached the model %d times", n)
	}
	opts := f.opts
	plain := f.write(f.outside("plain/SKILL.md"), "Codex cannot read a skill that has no front matter.\n")
	opts.MCPServers, opts.Skills = nil, []ar.Skill{{Path: plain}}
	_, err := ar.Run(f.ctx, f.script(at.Say("Aye.")), opts)
	f.must(err)
	requests := f.model.Requests()
	system := requests[len(requests)-1].System
	f.wantIn("the system prompt", system, f.pathIn(system, plain))
}

func checkCodexMove(f *fixture) {
	f.write(f.inside("old.txt"), "ebb\n")
	_, end := f.turn(at.CallTool("apply_patch", "*** Begin Patch\n*** Update File: old.txt\n*** Move to: new.txt\n@@\n-ebb\n+flood\n*** End Patch\n")).tool(ar.ToolEdit)
	want := []ar.Diff{{Path: f.inside("new.txt"), Patch: "--- " + f.inside("old.txt") + "\n+++ " + f.inside("new.txt") + "\n@@ -1 +1 @@\n-ebb\n+flood\n"}}
	if !slices.Equal(end.Diffs, want) {
		f.Errorf("the diffs are %q, want %q", end.Diffs, want)
	}
}

func checkCodexForcedRemoval(f *fixture) {
	path := f.write(f.inside("junk/file"), "x")
	f.turn(at.Shell("rm -rf junk"))
	f.wantFile(path, absent)
}

// checkCodexEarlierCommand interrupts a command that ignores SIGTERM, while one
// from an earlier turn still runs.
func checkCodexEarlierCommand(f *fixture) {
	f.close()
	background := make(chan ar.CodingAgentEvent, 100)
	f.opts.MCPServers, f.opts.OnBackground = nil, func(e ar.CodingAgentEvent) { background <- e }
	script := f.write(f.outside("server.sh"), `until [ -e "$0.stop" ]; do sleep 0.1; done; echo served`)
	f.turn(codexInBackground("sh " + script))
	f.interruptCodexCommand(f.longCommand(), at.Say("Too late."))
	f.write(script+".stop", "")
	for {
		select {
		case e := <-background:
			if e.Type == ar.EventToolEnd {
				if e.IsError || e.Output != "served\n" {
					f.Errorf("the earlier command ended as %+v", e)
				}
				return
			}
		case <-f.ctx.Done():
			f.Fatal("the end of the earlier command was not reported")
		}
	}
}

func (f *fixture) interruptCodexCommand(steps ...at.Step) {
	f.Helper()
	f.play(prompt{during: func(e ar.CodingAgentEvent) {
		if e.Type == ar.EventToolStart && e.Kind == ar.ToolExecute {
			if !eventually(time.Minute, func() bool { return f.running("sleep 600") }) {
				f.Error("the command did not start")
			}
			f.interrupt()
		}
	}}, steps...).stopped(ar.StopInterrupted)
	f.wantLongCommandGone()
}

func checkCodexSubagentInterrupted(f *fixture) {
	f.runner()
	pid := f.agentPID()
	f.interruptCodexCommand(f.delegate(f.longCommand())...)
	if f.wantNextTurn(); f.agentPID() != pid {
		f.Error("the interrupt cost the agent its process")
	}
}

func checkCodexBusy(f *fixture) {
	id := f.turn().end.SessionID
	f.wantKind(f.start(func(o *ar.Options) { o.SessionID = id }), ar.ErrSessionBusy)
	f.must(f.start(func(o *ar.Options) { o.SessionID, o.Fork = id, true }))
	f.close()
	f.must(f.start(func(o *ar.Options) { o.SessionID = id }))
}

// checkCodexInstructions resumes with the same system prompt, and then with another.
func checkCodexInstructions(f *fixture) {
	f.opts.SessionID = f.turn().end.SessionID
	for _, rules := range []string{houseRules, "Keep to the channel.", "Keep to the channel."} {
		f.close()
		f.opts.SystemPrompt = rules
		if n := strings.Count(f.turn().told(), rules); n != 1 {
			f.Errorf("%q reached the model %d times", rules, n)
		}
	}
}

// setUpCodexCodeMode picks a model that calls its tools from JavaScript, and
// has the newer tools for subagents.
func setUpCodexCodeMode(f *fixture) {
	f.opts.Model, f.opts.OnPermission = f.home.Models[1], f.permit
	f.addNotes("guarded", true)
}

func checkCodexCodeMode(f *fixture) {
	f.answer(true)
	t := f.turn(at.WriteFile(f.write(f.inside("tide.txt"), "ebb\n"), "flood\n"), at.Shell("echo x >> once.txt"), at.CallMCP("guarded", "note", `{"text":"x"}`))
	if _, end := t.tool(ar.ToolEdit); len(end.Diffs) != 1 || !strings.HasSuffix(end.Diffs[0].Patch, "\n-ebb\n+flood\n") {
		f.Errorf("the diffs of a file that was written over are %q", end.Diffs)
	}
	f.wantFile(f.inside("once.txt"), "x\n")
	f.wantFile(f.outside("guarded"), "x\n")
	if asked := f.answer(false); len(asked) != 3 {
		f.Errorf("the host was asked %d times, want 3", len(asked))
	}
	t = f.play(prompt{}, f.delegate(at.Shell("echo x >> sub.txt"))...).completed("All done.")
	task, end := t.tool(ar.ToolTask)
	if asked := f.answer(false); len(asked) != 1 || asked[0].ParentID != task.ID || end.IsError {
		f.Errorf("the subagent's command was not put to the host under its task: %+v", asked)
	}
	f.wantFile(f.inside("sub.txt"), absent)
}

func checkCodexBadEffort(f *fixture) {
	f.wantKind(f.runner().SetEffort(f.ctx, "herculean"), ar.ErrInvalidOptions)
	f.wantKind(f.start(func(o *ar.Options) { o.Effort = "herculean" }), ar.ErrInvalidOptions)

	f.must(f.runner().SetEffort(f.ctx, "max")) // which the other model lacks
	f.wantKind(f.runner().SetModel(f.ctx, f.home.Models[0]), ar.ErrInvalidOptions)
	f.wantIn("the request", string(f.turn().request().Body), `"model":"`+f.home.Models[1], `"effort":"max"`)
}

func checkCodexSignedOut(f *fixture) {
	config := f.write(f.outside("signed-out/config.toml"), fmt.Sprintf(
		"openai_base_url = %[1]q\nchatgpt_base_url = %[1]q\nanalytics.enabled = false\nfeatures.plugins = false\n", f.model.URL))
	f.wantKind(f.start(func(o *ar.Options) { o.Env = append(slices.Clone(o.Env), "CODEX_HOME="+filepath.Dir(config)) }), ar.ErrAuth)
}

func checkCodexSettings(f *fixture) {
	defer f.close()
	f.use(codex.Provider{NoSandbox: true, WebSearch: true, ReasoningSummary: "detailed", Config: map[string]any{"model_verbosity": "high"}})
	t := f.turn(at.ReadFile(f.write(f.inside("chart.txt"), "Here be shoals.\n")), at.Shell("touch made"), at.WriteFile(f.inside("made"), "x\n"))
	t.wantDenials(2)
	f.wantFile(f.inside("made"), absent)
	f.wantIn("the request", string(t.request().Body), "Here be shoals.", `"summary":"detailed"`, `"verbosity":"high"`, `"web_search"`, "danger-full-access")
	if f.start(func(o *ar.Options) {
		o.Provider, o.Args = f.placed(codex.Provider{Config: map[string]any{"misspelt": 1}}), codexStrictArgs
	}) == nil {
		f.Error("the strict arguments let an unknown setting pass")
	}
}

func checkCodexCompaction(f *fixture) {
	f.use(codex.Provider{Config: map[string]any{"model_auto_compact_token_limit": at.InputTokens / 2}})
	f.turn()
	f.turn().wantCompaction()
}
