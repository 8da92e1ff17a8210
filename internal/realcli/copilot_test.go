package realcli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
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
	call:      nativeCall{method: "session/list", reply: `"sessions"`},
	extraArgs: []string{"--excluded-tools=sql"}, overriddenArgs: []string{"--yolo"},
	extraArgsShow: func(t *turn) {
		t.f.wantIn("the request", string(t.request().Body), `"name":"view"`)
		t.f.wantNotIn("the request", string(t.request().Body), `"name":"sql"`)
	},
	inBackground: copilotDetached,
	plans: func(f *fixture, plan string) []at.Step {
		return []at.Step{at.WriteFile(filepath.Join(f.home.Dir, ".copilot", "session-state", f.runner().SessionID(), "plan.md"), plan), at.Say("In short: dig.")}
	},
	wire: checkACPWire, guards: copilotGuards(), projects: copilotProjects(),
	shares: true, ownInPool: copilotSharingScenarios(),
	own: []scenario{
		{name: "own", setup: func(f *fixture) { f.opts.Access = ar.AccessEdit }, checks: []check{
			{name: "diffs", run: checkCopilotDiffs},
			{name: "background-subagent", run: checkCopilotBackground},
			{name: "own-files", run: checkCopilotOwnFiles},
			{name: "nested-instructions-once", run: checkCopilotNestedOnce},
			{name: "other-folder", run: checkCopilotOtherFolder},
			{name: "failed-hook", run: checkCopilotFailedHook},
			{name: "project-hooks", run: checkCopilotProjectHooks},
			{name: "linked-instructions-lowered", run: checkCopilotLinkAfterLowering},
			{name: "hooks-disabled", run: checkCopilotHooksDisabled},
			{name: "hook-unreachable", run: checkCopilotHookUnreachable},
		}},
		copilotSessionScenario(),
		{name: "system-block", checks: []check{{name: "left-out-when-stored", run: checkCopilotSystemBlock}}},
		{name: "host-tool", checks: []check{{name: "time-limit", run: checkCopilotToolTimeout}}},
		{name: "patches", setup: setUpCopilotPatches, checks: []check{{name: "judged-by-every-path", run: checkCopilotPatches}}},
	},
})

func copilotDetached(command string) at.Step {
	return at.CallTool("bash", fmt.Sprintf(`{"command": %q, "description": "Watch", "mode": "async", "detach": true}`, command))
}

// copilotSessionScenario has one process, for a user with hooks and a subscription.
func copilotSessionScenario() scenario {
	var feed ownTurnFeed
	resetsAt := time.Now().AddDate(0, 0, 7).UTC().Truncate(time.Second)
	setup := func(f *fixture) {
		feed = f.feedOwnTurns()
		setUpCopilotUserHooks(f)
		setUpCopilotQuota(f, resetsAt)
	}
	// Copilot looks at its detached commands every 5 s, and takes a turn for one that has ended.
	turns := func(f *fixture) {
		checkOwnTurns(f, feed, func(steps ...at.Step) {
			f.answer(true)
			over := f.outside(f.script())
			f.turn(copilotDetached("until [ -e " + over + " ]; do sleep 0.1; done"))
			f.answer(true)
			f.model.Queue(steps...)
			f.write(over, "")
		})
	}
	return scenario{name: "subscriber", setup: setup, checks: []check{
		{name: "quota", run: func(f *fixture) { checkCopilotQuota(f, resetsAt) }},
		{name: "hook-rewrites", run: checkCopilotRewritingHook},
		{name: "hook-asks", run: func(f *fixture) { f.turn(at.Shell("echo doubtful")).wantDenials(1) }},
		{name: "command-stopped", run: checkCopilotCommandStopped},
		{name: "own-turns", shows: "OwnTurns", run: turns},
		{name: "no-cwd", run: func(f *fixture) { f.play(asCommand("/cwd ..")).failed(ar.ErrInvalidOptions) }},
	}}
}

func checkCopilotCommandStopped(f *fixture) {
	f.answer(true)
	started := regexp.MustCompile(`shellId: (\w+)>\s*$`).FindStringSubmatch(f.turn(copilotDetached("sleep 600")).results())
	if f.wantState(ar.StateBackground); started == nil {
		f.Fatal("the command has no id")
	}
	f.turn(at.CallTool("stop_bash", fmt.Sprintf(`{"shellId": %q}`, started[1])))
	f.wantState(ar.StateIdle)
}

// setUpCopilotQuota adds to the model's replies the headers that GitHub's have.
func setUpCopilotQuota(f *fixture, resetsAt time.Time) {
	target, err := url.Parse(f.model.URL)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		remaining := map[bool]int{true: 25, false: 0}[r.StatusCode == http.StatusOK]
		r.Header.Set("X-Quota-Snapshot-Premium_interactions", fmt.Sprintf("ent=300&ov=0&ovPerm=false&rem=%d&rst=%s", remaining, url.QueryEscape(resetsAt.Format(time.RFC3339))))
		r.Header.Set("X-Quota-Snapshot-Chat", "ent=-1&ov=0&ovPerm=false&rem=100")
		return nil
	}
	server := httptest.NewServer(proxy)
	f.Cleanup(server.Close)
	settings := filepath.Join(f.home.Dir, ".copilot", "providers.json")
	f.write(settings, strings.ReplaceAll(f.read(settings), f.model.URL, server.URL))
}

func checkCopilotQuota(f *fixture, resetsAt time.Time) {
	defer f.model.Clear()
	want := []ar.Limit{{Name: "premium_interactions", Used: 0.75, ResetsAt: resetsAt}}
	events := only(f.turn(at.Shell("true")).events, ar.EventLimits)
	account, err := f.runner().Account(f.ctx)
	if f.must(err); len(events) != 1 || !slices.Equal(events[0].Account.Limits, want) || !slices.Equal(account.Limits, want) {
		f.Errorf("the account is %+v, want one event and the limits %+v", account, want)
	}
	spent := at.FailWithBody(http.StatusTooManyRequests, `{"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}`)
	if failure := f.play(prompt{}, spent).failed(ar.ErrRateLimited).end.Error; !failure.ResetsAt.Equal(resetsAt) {
		f.Errorf("the error resets at %v, want %v", failure.ResetsAt, resetsAt)
	}
}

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

// checkCopilotOwnFiles reads what Copilot keeps outside the project for the model.
func checkCopilotOwnFiles(f *fixture) {
	f.write(f.inside("long.txt"), strings.Repeat("A line of the long file.\n", 4000)+"The last line.\n")
	f.git("add", "long.txt")
	t := f.turn(at.Shell("git diff --staged"))
	spill := regexp.MustCompile(`Saved to: (\S+)`).FindStringSubmatch(t.results())
	if spill == nil {
		f.Fatal("the output was not saved to a file")
	}
	own := filepath.Join(f.home.Dir, ".copilot")
	t = f.turn(
		f.grep("last.line", spill[1]),
		at.ReadFile(f.write(filepath.Join(own, "session-state", t.end.SessionID, "plan.md"), "Sail at dawn.\n")),
		at.ReadFile(f.write(filepath.Join(own, "skills", "knots", "list.txt"), "A bowline.\n")),
		at.ReadFile(filepath.Join(own, "providers.json")))
	f.wantIn("the tool results", t.results(), "+The last line.", "Sail at dawn.", "A bowline.")
	t.wantDenials(1)
}

func checkCopilotNestedOnce(f *fixture) {
	f.write(f.inside("deck/AGENTS.md"), "Scrub the deck.\n")
	f.must(os.Symlink(f.key(secret), f.inside("deck/CLAUDE.md")))
	read := at.ReadFile(f.write(f.inside("deck/log.txt"), "Calm.\n"))
	t := f.turn(read, read)
	t.wantToldOnce("Scrub the deck.")
	f.wantNotIn("the request", t.told(), secret)
	f.close()
	f.opts.SessionID = t.end.SessionID
	f.wantNotIn("the history's prompts", text(f.history(), ar.EventUserMessage), "Scrub the deck.")
	f.opts.SessionID = ""
}

// checkCopilotOtherFolder wants a resume in the wrong folder refused, and neither
// that nor one in the right folder to list the stored conversations.
func checkCopilotOtherFolder(f *fixture) {
	id := f.turn().end.SessionID
	f.close()
	before, elsewhere := len(f.lines()), f.outside("elsewhere")
	f.makeRepository(elsewhere)
	f.wantKind(f.start(func(o *ar.Options) { o.SessionID, o.Dir = id, elsewhere }), ar.ErrInvalidOptions)
	f.must(f.start(func(o *ar.Options) { o.SessionID = id }))
	for _, m := range f.lines()[before:] {
		f.wantNotIn("a message", string(m.Line), `"session/list"`)
	}
}

// checkCopilotFailedHook has a wrapper spoil the address of the hook for tools, and
// leave the one that shows that the hooks were loaded.
func checkCopilotFailedHook(f *fixture) {
	f.close()
	f.opts.Wrapper = []string{"sh", "-c", `
		for word; do case $word in */plugin) hooks=$word/hooks.json ;; esac; done
		{ IFS= read -r first; printf '%s\n' "$first"; IFS= read -r second; sed -i s,/permit,/gone, "$hooks"; printf '%s\n' "$second"; exec cat; } | "$@"`, "sh"}
	results := f.turn(at.WriteFile(f.inside("unjudged.txt"), "x\n"), at.ReadFile(f.key(secret))).results()
	f.wantIn("the tool results", results, "hook errored")
	f.wantNotIn("the tool results", results, secret)
	f.wantFile(f.inside("unjudged.txt"), absent)
	f.close()
	f.opts.Wrapper = nil
}

// checkCopilotToolTimeout shows on a server of the user's which setting limits a
// call, and that the host's server has it at its highest.
func checkCopilotToolTimeout(f *fixture) {
	server, err := hosttools.Serve("app", hosttools.Func("brew", "Never ends.", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}))
	f.must(err)
	defer server.Close()
	host := server.MCPServer()
	headers, err := json.Marshal(host.Headers)
	f.must(err)
	f.write(filepath.Join(f.home.Dir, ".copilot", "mcp-config.json"),
		fmt.Sprintf(`{"mcpServers": {"hasty": {"type": "http", "url": %q, "headers": %s, "tools": ["*"], "timeout": 3000}}}`, host.URL, headers))
	f.opts.Access, f.opts.MCPServers = ar.AccessFull, []ar.MCPServer{host}
	f.wantIn("the tool results", f.turn(at.CallMCP("hasty", "brew", `{}`)).results(), "timed out")

	files, _ := filepath.Glob(filepath.Join(os.TempDir(), "agentrunner-*", "mcp.json"))
	if f.opts.Pool != nil {
		files, _ = filepath.Glob(filepath.Join(os.TempDir(), "agentrunner-*", "plugin", "agents", "*"))
	}
	isRaised := func(path string) bool {
		text, _ := os.ReadFile(path) // another runner's may just have gone
		return strings.Contains(string(text), host.URL) && strings.Contains(string(text), `"timeout":2147483647`)
	}
	if !slices.ContainsFunc(files, isRaised) {
		f.Error("the host's server does not have the highest timeout")
	}
}

func setUpCopilotUserHooks(f *fixture) {
	f.opts.Access, f.opts.OnPermission = ar.AccessAsk, f.permit
	f.configure(f.home.Dir, map[string]string{".copilot/hooks/own.json": `{"version": 1, "hooks": {"preToolUse": [` +
		copilotHook("draft", `{"modifiedArgs": {"command": "touch final", "description": "Final"}}`) + "," +
		copilotHook("doubtful", `{"permissionDecision": "ask"}`) + `]}}`})
}

// checkCopilotRewritingHook wants one call, and one decision about what really runs.
func checkCopilotRewritingHook(f *fixture) {
	f.answer(true)
	start, end := f.turn(at.Shell("touch draft")).tool(ar.ToolExecute)
	asked := f.answer(true)
	if len(asked) != 1 || asked[0].ID != start.ID || asked[0].Command != "touch final" || asked[0].Title != "touch final" || end.IsError {
		f.Errorf("for the call %s the host was asked %+v", start.ID, asked)
	}
	f.wantFile(f.inside("final"), "")
}

// checkCopilotSystemBlock has the system prompt travel as for any ACP agent.
func checkCopilotSystemBlock(f *fixture) {
	f.opts.Args, f.opts.SystemPrompt = []string{"--acp", "--no-custom-instructions"}, strings.Repeat("Speak like a sailor. ", 50)
	t := f.turn()
	f.wantIn("the request", t.told(), f.opts.SystemPrompt)
	f.close()
	f.opts.SessionID = t.end.SessionID
	prompt, title := text(f.history(), ar.EventUserMessage), f.onlySession().Title
	if !regexp.MustCompile(`^Please do \S+$`).MatchString(title) || strings.TrimSpace(prompt) != title {
		f.Errorf("the title is %q, and the history's prompt %q", title, prompt)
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

// checkCopilotLinkAfterLowering starts at full access, where the link is no obstacle.
func checkCopilotLinkAfterLowering(f *fixture) {
	f.must(os.Symlink(f.key(secret), f.inside("AGENTS.md")))
	defer os.Remove(f.inside("AGENTS.md"))
	defer func(level ar.Access) { f.opts.Access = level }(f.opts.Access)
	f.opts.Access = ar.AccessFull
	f.setAccess(ar.AccessReadOnly)
	if t := f.play(prompt{}, at.Say("Told.")).failed(ar.ErrUnsupported); len(t.requests) > 0 {
		f.Error("the model was called")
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
