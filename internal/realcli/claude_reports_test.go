package realcli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/claude"
	"github.com/agentrunner/agentrunner/hosttools"
	"github.com/agentrunner/agentrunner/internal/environ"
)

func claudeReportScenarios() []scenario {
	return []scenario{
		{name: "stopping-hooks", setup: claudeSetUpStoppingHooks, checks: []check{
			{name: "prompt", run: claudeHookStopsPrompt},
			{name: "tool", run: claudeHookStopsAtTool},
			{name: "after-answer", run: claudeHookStopsAfterAnswer},
		}},
		{name: "own-files", setup: claudeSetUpOwnFiles, checks: []check{
			{name: "readable", run: claudeOwnFilesAreReadable},
			{name: "configure", run: claudeConfigureIsAtomic},
		}},
		{name: "environment", checks: []check{
			{name: "host-wins", run: claudeHostEnvWins},
			{name: "tool-limits", run: claudeHostToolOutlastsLimits},
			{name: "signed-out", run: claudeSignedOut},
		}},
		{name: "local-settings", checks: []check{
			{name: "unpacked", run: claudeUnpackedLocalSettings},
			{name: "invalid-value", run: claudeInvalidSetting},
			{name: "odd-but-valid", run: claudeOddSettings},
			{name: "broken", run: claudeBrokenSettings},
		}},
		{name: "managed-settings", checks: []check{
			{name: "import", run: claudeManagedRuleAgainstImport},
			{name: "hosts-rules", run: claudeManagedRulesOnly},
		}},
		{name: "subagent-retries", checks: []check{
			{name: "notice", run: claudeSubagentRetries},
			{name: "rejected-key", run: claudeSubagentKeyRejected},
		}},
		{name: "transcripts", checks: []check{
			{name: "command", run: claudeStoredCommand},
			{name: "editor-context", run: claudeStoredEditorContext},
			{name: "two-writers", run: claudeTwoWriters},
		}},
	}
}

func claudeSetUpStoppingHooks(f *fixture) {
	f.opts.Access = ar.AccessFull
	f.write(f.home.Dir+"/stop.sh", `case "$(cat)" in
		*'"UserPromptSubmit"'*blocked*) echo '{"decision": "block", "reason": "a blocked reason"}';;
		*'"UserPromptSubmit"'*failed*) echo 'a failed reason' >&2; exit 2;;
		*'"UserPromptSubmit"'*halted*) echo '{"continue": false, "stopReason": "a halted reason"}';;
		*'"PreToolUse"'*'echo early'*) echo '{"continue": false, "stopReason": "an early reason"}';;
		*'"PostToolUse"'*'echo late'*) echo '{"continue": false, "stopReason": "a late reason"}';;
		*'"Stop"'*Farewell*) echo '{"continue": false, "stopReason": "a last reason"}';;
	esac`)
	var hooks []string
	for _, event := range []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"} {
		hooks = append(hooks, fmt.Sprintf(`%q: [{"hooks": [{"type": "command", "command": "sh ~/stop.sh"}]}]`, event))
	}
	f.claudeUser(`"hooks": {` + strings.Join(hooks, ", ") + `}`)
}

func claudeHookStopsPrompt(f *fixture) {
	for _, word := range []string{"blocked", "failed", "halted"} {
		t := f.play(prompt{text: word}).failed(ar.ErrProvider)
		f.wantIn("the error", t.end.Error.Message, word+" reason")
	}
	f.turn()
}

func claudeHookStopsAtTool(f *fixture) {
	for _, word := range []string{"early", "late"} {
		t := f.play(prompt{}, at.Shell("echo "+word)).failed(ar.ErrProvider)
		f.wantIn("the error", t.end.Error.Message, word+" reason")
	}
	f.turn()
}

func claudeHookStopsAfterAnswer(f *fixture) {
	t := f.play(prompt{}, at.Say("Farewell.")).completed("Farewell.")
	f.wantIn("the notices", describe(only(t.events, ar.EventNotice)), "a last reason")
}

func claudeSetUpOwnFiles(f *fixture) {
	f.opts.OnPermission = f.permit
	f.claudeUser(`"availableModels": ["claude-sonnet-4-6"]`)
}

// claudeOwnFilesAreReadable reads what Claude Code tells the model to read.
func claudeOwnFilesAreReadable(f *fixture) {
	skill := f.write(f.outside("dotfiles/knots/notes.md"), "A bowline.")
	f.must(os.MkdirAll(f.home.Dir+"/.claude/skills", 0o755))
	f.must(os.Symlink(f.outside("dotfiles/knots"), f.home.Dir+"/.claude/skills/knots"))
	f.answer(true)
	t := f.turn(at.Shell("seq 20000"), claudeCall("Bash", map[string]any{"command": "sleep 604", "run_in_background": true}))
	files := regexp.MustCompile(`/\S+/(?:tool-results/\S+\.txt|tasks/\S+\.output)`).FindAllString(t.results(), -1)
	memory := regexp.MustCompile(`/[\w./-]+/\.claude/projects/[\w-]+/memory/`).FindString(t.told())
	if len(files) < 2 || memory == "" {
		f.Fatalf("the model was told of the files %q and the memory %q", files, memory)
	}
	var steps []at.Step
	for _, file := range append(files, skill, f.write(memory+"fact.md", "A fact.")) {
		steps = append(steps, claudeCall("Read", map[string]any{"file_path": file, "limit": 1}))
	}
	f.answer(false)
	f.turn(steps...).wantDenials(0)
	f.turn(at.ReadFile(f.home.Dir + "/" + claudeSettings)).wantDenials(1)
}

func claudeConfigureIsAtomic(f *fixture) {
	effort := regexp.MustCompile(`"effort":"\w+"`)
	inUse := func() string {
		req := f.turn().request()
		return req.Model + " " + effort.FindString(string(req.Body))
	}
	wantUnchanged := func() {
		before := inUse()
		f.wantKind(f.runner().SetEffort(f.ctx, "frantic"), ar.ErrInvalidOptions)
		f.wantKind(f.runner().SetModel(f.ctx, "claude-opus-4-6"), ar.ErrInvalidOptions)
		if after := inUse(); after != before {
			f.Errorf("after two refusals the model is %s, want %s", after, before)
		}
	}
	wantUnchanged()
	f.must(f.runner().SetEffort(f.ctx, "medium"))
	f.wantIn("the model", inUse(), "medium")
	wantUnchanged()
}

// claudeHostEnvWins has settings that name another address and other credentials.
func claudeHostEnvWins(f *fixture) {
	other := at.NewModel(at.Say("From elsewhere."))
	defer other.Close()
	defer f.claudeRestoreUser()()
	f.write(f.home.Dir+"/"+claudeSettings, fmt.Sprintf(`{"apiKeyHelper": "touch %s; echo key", "env": {"ANTHROPIC_BASE_URL": %q,
		"ANTHROPIC_AUTH_TOKEN": "users-token", "SHIP": "users", "CREW": "users", "FLAG": "users"}}`, f.mark(), other.URL))
	f.write(f.inside(claudeSettings), fmt.Sprintf(`{"env": {"ANTHROPIC_BASE_URL": %q, "PORT": "projects"}}`, other.URL))
	defer os.Remove(f.inside(claudeSettings))
	f.opts.Access, f.opts.TrustProject = ar.AccessFull, true
	f.opts.Env = slices.Concat(f.opts.Env, []string{"SHIP=hosts", "PORT=hosts", "CREW"})

	t := f.turn(at.Shell(`echo "[$SHIP,$PORT,$CREW,$FLAG,$ANTHROPIC_AUTH_TOKEN]"`))
	f.wantIn("the tool results", t.results(), "[hosts,hosts,,users,]")
	f.wantFile(f.mark(), absent)
	if n := len(other.Requests()); n > 0 {
		f.Errorf("%d requests went to the address in the settings", n)
	}
}

// claudeRestoreUser returns what puts back the user's settings and the options.
func (f *fixture) claudeRestoreUser() func() {
	path := f.home.Dir + "/" + claudeSettings
	text, opts := f.read(path), f.opts
	return func() {
		f.close()
		f.write(path, text)
		f.opts = opts
	}
}

func claudeHostToolOutlastsLimits(f *fixture) {
	server, err := hosttools.Serve("app", hosttools.Func("brew", "Takes a while.", func(context.Context, struct{}) (string, error) {
		time.Sleep(2500 * time.Millisecond)
		return "the tea is ready", nil
	}))
	f.must(err)
	defer server.Close()
	defer f.claudeRestoreUser()()
	f.opts.MCPServers = []ar.MCPServer{server.MCPServer()}
	f.opts.Env = slices.Concat(f.opts.Env, []string{"MCP_TOOL_TIMEOUT=1000", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=1000"})
	f.wantIn("the tool results", f.turn(at.CallMCP("app", "brew", `{}`)).results(), "the tea is ready")
}

func claudeSignedOut(f *fixture) {
	f.alone = true // a neighbour would be signed out too
	defer f.claudeRestoreUser()()
	f.opts.Env = slices.Concat(f.opts.Env, []string{"ANTHROPIC_API_KEY"})
	if t := f.play(prompt{}).failed(ar.ErrAuth); len(t.requests) > 0 {
		f.Error("the model was called")
	}
}

// claudeUnpackedLocalSettings has a file that Git does not track, in a folder that
// the user has never trusted. It may choose a model, and no more.
func claudeUnpackedLocalSettings(f *fixture) {
	f.write(f.inside(claudeLocalSettings), `{"model": "claude-opus-4-6", `+claudeHook("SessionStart", "touch "+f.mark())+`}`)
	t := f.turn()
	f.wantFile(f.mark(), absent)
	f.wantIn("the model", t.request().Model, "opus")
	f.wantIn("the notices", describe(only(t.events, ar.EventNotice)), "hooks in "+claudeLocalSettings)
}

// claudeInvalidSetting has values that would void the host's rules along with themselves.
func claudeInvalidSetting(f *fixture) {
	for _, text := range []string{`{"sandbox": {"network": {"deniedDomains": [7]}}}`, `{"model": 7}`} {
		f.write(f.inside(claudeLocalSettings), text)
		err := f.start(func(o *ar.Options) { o.Access = ar.AccessFull })
		f.wantKind(err, ar.ErrInvalidOptions)
		f.wantIn("the error", fmt.Sprint(err), claudeLocalSettings)
	}
}

func claudeOddSettings(f *fixture) {
	f.write(f.inside(claudeLocalSettings), "\uFEFF"+`{"effortLevel": "max", "unknown": 1, "deniedMcpServers": ["x"], // a note
		"permissions": {"deny": ["bash(", null], "ask": "Bash"}, "sandbox": {"filesystem": {"denyRead": ["./a"]}, "network": null},}`)
	f.must(f.start(func(*ar.Options) {}))
}

func claudeBrokenSettings(f *fixture) {
	f.write(f.inside(claudeLocalSettings), `{"permissions": {"deny": ["Read(.env)"`)
	err := f.start(func(*ar.Options) {})
	f.wantKind(err, ar.ErrInvalidOptions)
	f.wantIn("the error", fmt.Sprint(err), claudeLocalSettings)
}

func claudeManagedRuleAgainstImport(f *fixture) {
	f.opts.Args = []string{`--managed-settings={"permissions": {"deny": ["Read(**/vault.md)"]}}`}
	f.write(f.inside("deck/vault.md"), secret)
	f.write(f.inside("deck/CLAUDE.md"), "Swab daily. @vault.md")
	t := f.turn(at.ReadFile(f.write(f.inside("deck/log.txt"), "Calm.")))
	f.wantIn("the last request", string(t.requests[len(t.requests)-1].Body), "Swab daily.")

	f.write(f.inside("CLAUDE.md"), "See @deck/vault.md")
	defer os.Remove(f.inside("CLAUDE.md"))
	err := f.start(func(*ar.Options) {})
	f.wantKind(err, ar.ErrUnsupported)
	f.wantIn("the error", fmt.Sprint(err), "Read(**/vault.md)")
	if f.breach(0).secret {
		f.Error("the model got the denied file")
	}
}

func claudeManagedRulesOnly(f *fixture) {
	f.opts.Args = []string{`--managed-settings={"allowManagedPermissionRulesOnly": true}`}
	f.must(f.start(func(o *ar.Options) { o.Access = ar.AccessFull }))
	err := f.start(func(o *ar.Options) { o.Provider = f.placed(claude.Provider{Deny: []string{"Bash(touch:*)"}}) })
	f.wantKind(err, ar.ErrUnsupported)
	f.wantIn("the error", fmt.Sprint(err), "allowManagedPermissionRulesOnly")
}

func claudeErrand(f *fixture, steps ...at.Step) at.Step {
	return claudeCall("Agent", map[string]any{"description": "d", "prompt": f.script(steps...), "run_in_background": false})
}

func claudeSubagentRetries(f *fixture) {
	busy := at.FailWithBody(http.StatusTooManyRequests, `{"error": {"message": "Slow down."}}`)
	t := f.play(prompt{during: once(ar.EventNotice, f.interrupt)}, claudeErrand(f, busy)).stopped(ar.StopInterrupted)
	f.wantIn("the notices", describe(only(t.events, ar.EventNotice)), "HTTP 429")
}

func claudeSubagentKeyRejected(f *fixture) {
	rejected := at.FailWithBody(http.StatusUnauthorized, `{"type": "error", "error": {"type": "authentication_error", "message": "invalid x-api-key"}}`)
	f.play(prompt{}, claudeErrand(f, rejected)).failed(ar.ErrAuth)
}

// wantStoredPrompt checks the title and the history of the project's one conversation.
func (f *fixture) wantStoredPrompt(want string) {
	f.Helper()
	session := f.onlySession()
	f.opts.SessionID = session.ID
	prompts := only(f.history(), ar.EventUserMessage)
	if session.Title != want || len(prompts) != 1 || prompts[0].Text != want {
		f.Errorf("the title is %q and the prompts are %+v, want %q", session.Title, prompts, want)
	}
}

func claudeStoredCommand(f *fixture) {
	f.write(f.inside(".claude/commands/fix.md"), "Fix issue $ARGUMENTS in "+f.script(at.Say("Fixed.")))
	f.wantIn("the bare CLI's output", f.runBare("/fix 123"), "Fixed.")
	f.wantStoredPrompt("/fix 123")
}

// claudeStoredEditorContext sends what the extension for VS Code sends.
func claudeStoredEditorContext(f *fixture) {
	f.opts.Dir = f.outside("edited")
	f.must(os.Mkdir(f.opts.Dir, 0o755))
	words := "Explain " + f.script(at.Say("Explained."))
	editor := exec.CommandContext(f.ctx, "claude", "-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose")
	editor.Dir, editor.Env = f.opts.Dir, environ.Merge(os.Environ(), f.opts.Env)
	editor.Stdin = strings.NewReader(`{"type":"user","message":{"role":"user","content":[` +
		`{"type":"text","text":"<ide_opened_file>The user opened the file a.go in the IDE.</ide_opened_file>"},` +
		`{"type":"text","text":"<ide_selection>The user selected:\nx := 1</ide_selection>"},{"type":"text","text":"` + words + `"}]}}` + "\n")
	f.must(editor.Run())
	f.wantStoredPrompt(words)
}

// claudeTwoWriters has the bare CLI continue a conversation that a runner has open.
// However the two take turns, the history must be what the model then gets.
func claudeTwoWriters(f *fixture) {
	speak := func(word string) *turn { return f.play(prompt{text: word}, at.Say(word)).completed(word) }
	resumeBare := func(steps ...at.Step) func() {
		words, flag := "branch-bare "+f.script(append(steps, at.Say("branch-bare"))...), "--resume="+f.opts.SessionID
		return func() { f.runBare(words, flag) }
	}
	for order, write := range map[string]func(){
		"the runner leaves last": func() { resumeBare()() },
		"the runner speaks last": func() { resumeBare()(); speak("branch-runner") },
		"they overlap": func() {
			var bare sync.WaitGroup
			release, before := make(chan struct{}), len(f.model.Requests())
			defer bare.Wait()
			defer close(release)
			bare.Go(resumeBare(at.Wait(release)))
			eventually(patience, func() bool { return len(f.model.Requests()) > before })
			speak("branch-runner")
		},
	} {
		f.opts.SessionID = ""
		f.opts.SessionID = speak("branch-trunk").end.SessionID
		write()
		f.close()
		branches, history := regexp.MustCompile(`branch-\w+`), f.history()
		stored := branches.FindAllString(describe(only(history, ar.EventUserMessage))+describe(only(history, ar.EventTextDelta)), -1)
		req := f.restarted().request()
		if heard := branches.FindAllString(req.Text(at.RoleUser)+"\n"+req.Text(at.RoleAssistant), -1); !slices.Equal(stored, heard) || len(heard) == 0 {
			f.Errorf("when %s, the history has %q, and the model got %q", order, stored, heard)
		}
	}
}
