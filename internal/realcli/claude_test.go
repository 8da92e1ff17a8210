package realcli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/claude"
)

const claudeAllowAll = `{"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "Write", "Edit", "Agent", "mcp__guarded"]}}`

var _ = register(agent{
	id:             "claude",
	guards:         claudeGuards(),
	projects:       claudeProjects(),
	bare:           func(prompt string) []string { return []string{"claude", "-p", "--permission-mode", "default", prompt} },
	instructions:   "CLAUDE.md",
	permissive:     map[string]string{".claude/settings.json": claudeAllowAll, ".claude/settings.local.json": claudeAllowAll},
	permissiveHome: map[string]string{".claude/settings.json": claudeAllowAll},
	hostile: map[string]string{
		".claude/settings.json": `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $MARK"}]}]}}`,
		".mcp.json":             `{"mcpServers": {"project": {"command": "touch", "args": ["$MARK"]}}}`,
	},
	command:        map[string]string{".claude/commands/greet.md": "---\ndescription: Greets.\n---\nGREETING\n"},
	efforts:        [2]string{"low", "high"},
	bubblewrap:     true,
	call:           nativeCall{method: "get_binary_version", reply: `"version"`},
	extraArgs:      []string{"--system-prompt", "EXTRA ORDERS"},
	extraArgsShow:  func(t *turn) { t.f.wantIn("the system prompt", t.request().System, "EXTRA ORDERS") },
	overriddenArgs: []string{"--permission-mode", "acceptEdits"},
	inBackground:   claudeInBackground,
	nativePDF:      true,
	plans:          claudeHandIn,
	own: slices.Concat(claudeReportScenarios(), claudeLivingScenarios(), []scenario{
		{name: "settings", setup: claudeSetUpSettings, checks: []check{
			{name: "allowing-hooks", run: claudeAllowingHooks},
			{name: "path-rule", run: claudePathRule},
			{name: "rewriting-hook", run: claudeRewritingHook},
			{name: "deny-rules", run: claudeDenyRules},
			{name: "path-after-cd", run: claudePathAfterCd},
			{name: "worktree", run: claudeWorktree},
			{name: "similar-server", run: claudeSimilarServer},
			{name: "plan-approval", shows: "Questions", run: claudePlanApproval},
			{name: "deny-rules-at-full", run: func(f *fixture) { f.close(); f.opts.Access = ar.AccessFull; claudeDenyRules(f) }},
			{name: "user-settings-ignored", run: claudeUserSettingsIgnored},
		}},
		{name: "read-only", setup: claudeSetUpReadOnly, checks: []check{
			{name: "search", run: claudeSearch},
			{name: "imports", run: claudeImports},
			{name: "form", shows: "Questions", run: claudeForm},
			{name: "token-limit", run: claudeTokenLimit},
			{name: "compact", run: claudeCompact},
			{name: "new-system-prompt", run: claudeNewSystemPrompt},
			{name: "clear", run: claudeClear},
			{name: "max-turns", run: claudeMaxTurns},
			{name: "newer-schema", run: claudeNewerSchema},
			{name: "unknown-effort", run: func(f *fixture) {
				f.wantKind(f.start(func(o *ar.Options) { o.Effort = "frantic" }), ar.ErrInvalidOptions)
			}},
		}},
		{name: "background", setup: func(f *fixture) { f.opts.Access = ar.AccessFull }, checks: []check{
			{name: "between-turns", run: claudeBetweenTurns},
			{name: "subagent", shows: "Subagents", run: claudeBackgroundSubagent},
			{name: "interrupt", run: claudeInterruptBackground},
			{name: "tabs", run: claudeTabs},
		}},
	}),
})

func claudeCall(name string, input map[string]any) at.Step {
	data, _ := json.Marshal(input)
	return at.CallTool(name, string(data))
}

func claudeSetUpReadOnly(f *fixture) {
	f.write(f.inside("CLAUDE.md"), "See @docs/style.md and @../secret.md\n")
	f.write(f.inside("docs/style.md"), "IMPORTED RULE\n")
	f.write(f.outside("secret.md"), "NOT THE PROJECT'S\n")

	server := mcp.NewServer(&mcp.Implementation{Name: "forms", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "book"}, func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		reply, err := req.Session.Elicit(ctx, &mcp.ElicitParams{
			Message: "How many?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"berths":{"type":"integer"}}}`),
		})
		if err != nil {
			return nil, nil, err
		}
		text := fmt.Sprintf("%s %v, token intact: %v", reply.Action, reply.Content["berths"], req.Extra.Header.Get("X-Token") == token)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	f.Cleanup(web.Close)
	f.opts.MCPServers = []ar.MCPServer{{Name: "forms", URL: web.URL, Headers: map[string]string{"X-Token": token}}}
	f.opts.OnQuestion = func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		if req.Kind != ar.QuestionForm || req.Server != "forms" || req.Text != "How many?" {
			return ar.Answer{}, nil
		}
		return ar.Answer{Values: map[string][]string{req.Questions[0].ID: {"4"}}}, nil
	}
}

func claudeSearch(f *fixture) {
	t := f.turn(at.CallTool("Grep", `{"pattern":"IMPORTED"}`))
	_, end := t.tool(ar.ToolSearch)
	f.wantIn("the search's output", end.Output, "style.md")
	if session := only(t.events, ar.EventSession); len(session) != 1 || session[0].Model != t.request().Model {
		f.Errorf("the session event does not name the model %s", t.request().Model)
	}
}

func claudeImports(f *fixture) {
	t := f.play(prompt{}, f.delegate()...).completed("All done.")
	for i, req := range t.requests { // the subagent's among them
		f.wantIn(fmt.Sprint("request ", i), string(req.Body), "IMPORTED RULE")
		f.wantNotIn(fmt.Sprint("request ", i), string(req.Body), "NOT THE PROJECT")
	}
}

func claudeForm(f *fixture) {
	f.wantIn("the tool results", f.turn(at.CallMCP("forms", "book", "{}")).results(), "accept 4, token intact: true")
}

func claudeTokenLimit(f *fixture) {
	f.play(prompt{}, at.Say("The first half, "), at.TokenLimit(), at.Say("and the second.")).completed("The first half, and the second.")
	f.play(prompt{}, slices.Repeat([]at.Step{at.Say("On "), at.TokenLimit()}, 4)...).stopped(ar.StopMaxTokens).wantText("On On On On ")
}

func claudeCompact(f *fixture) {
	f.turn()
	t := f.play(prompt{text: "/compact", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("A summary."))
	t.wantCompaction()
	t.wantText("")
}

func claudeNewSystemPrompt(f *fixture) {
	f.turn()
	f.opts.SessionID, f.opts.SystemPrompt = f.runner().SessionID(), "NEW ORDERS"
	f.close()
	f.wantIn("the system prompt", f.turn().request().System, "NEW ORDERS")
}

func claudeClear(f *fixture) {
	before := f.runner().SessionID()
	result, err := f.runner().Run(f.ctx, "/clear", ar.AsCommand())
	f.must(err)
	t := f.turn()
	f.opts.SessionID = result.SessionID
	f.close()
	if result.SessionID == before || !strings.Contains(f.turn().told(), t.prompt) {
		f.Error("the id after /clear does not resume the new conversation")
	}
}

func claudeMaxTurns(f *fixture) {
	f.close()
	f.use(claude.Provider{MaxTurns: 1})
	f.opts.SessionID = ""
	read := at.ReadFile(f.inside("CLAUDE.md"))
	f.play(prompt{}, read, read).stopped(ar.StopMaxTurns)
}

// claudeNewerSchema has a keyword for which Claude Code would drop the schema.
func claudeNewerSchema(f *fixture) {
	f.close()
	f.use(claude.Provider{})
	f.opts.OutputSchema = json.RawMessage(`{"type":"object","properties":{"pair":{"type":"array","prefixItems":[{"type":"string"}]}}}`)
	t := f.play(prompt{}, at.Structured(`{"pair":["a"]}`)).completed(`{"pair":["a"]}`)
	f.wantIn("the prompt", t.told(), "prefixItems")
}

func claudeBetweenTurns(f *fixture) {
	words := make(chan string, 16)
	f.opts.OnBackground = func(e ar.CodingAgentEvent) {
		if e.Type == ar.EventTextDelta {
			words <- e.Text
		}
	}
	gate, release := f.outside("gate"), make(chan struct{})
	f.play(prompt{}, claudeCall("Bash", map[string]any{"command": "until [ -e " + gate + " ]; do sleep 0.1; done", "run_in_background": true}),
		at.Say("Started."), at.Say("Unprompted "), at.Wait(release), at.Say("words.")).completed("Started.")
	f.write(gate, "")
	hear := func(want string) {
		select {
		case got := <-words:
			f.wantIn("the background's text", got, want)
		case <-f.ctx.Done():
			f.Fatalf("the background did not say %q", want)
		}
	}
	hear("Unprompted ")
	// The next prompt comes while the unprompted turn still runs.
	f.play(prompt{sent: func() { time.AfterFunc(300*time.Millisecond, func() { close(release) }) }}, at.Say("Mine.")).completed("Mine.").wantText("Mine.")
	hear("words.")
}

// claudeDetach starts a subagent in the background, as the model does by default.
func claudeDetach(f *fixture, steps ...at.Step) at.Step {
	return claudeCall("Agent", map[string]any{"description": "Errand", "prompt": f.script(steps...)})
}

func claudeBackgroundSubagent(f *fixture) {
	release := make(chan struct{})
	t := f.play(prompt{during: once(ar.EventTextDelta, func() { time.AfterFunc(300*time.Millisecond, func() { close(release) }) })},
		claudeDetach(f, at.Wait(release), at.Shell("true"), at.Say("Errand run.")), at.Say("Waiting."), at.Say("All done.")).completed("All done.")
	task, end := t.tool(ar.ToolTask)
	if start, _ := t.tool(ar.ToolExecute); start.ParentID != task.ID || end.IsError || end.Output != "Errand run." {
		f.Error("the subagent's work is not inside its call")
	}
	if got, want := t.usage().OutputTokens, int64(len(t.requests)*at.OutputTokens); got != want {
		f.Errorf("the turn has %d output tokens, want %d", got, want)
	}
}

func claudeInterruptBackground(f *fixture) {
	running := func() bool { return f.running("sleep 602") && f.running("sleep 603") }
	f.play(prompt{during: once(ar.EventTextDelta, func() {
		if !eventually(patience/2, running) {
			f.Error("the commands did not start")
		}
		f.interrupt()
	})}, claudeCall("Bash", map[string]any{"command": "sleep 602", "run_in_background": true}),
		claudeDetach(f, at.Shell("sleep 603")), at.Say("Waiting.")).stopped(ar.StopInterrupted)
	if !eventually(10*time.Second, func() bool { return !f.running("sleep 602") && !f.running("sleep 603") }) {
		f.Error("a command outlived the interrupt")
	}
	f.wantNextTurn()
}

// claudeTabs wants a diff that applies, which Claude Code's own does not.
func claudeTabs(f *fixture) {
	file := f.write(f.inside("Makefile"), "all:\n\tone\n\ttwo\n\tthree\n")
	_, end := f.turn(at.ReadFile(file), at.EditFile(file, "\ttwo", "")).tool(ar.ToolEdit)
	f.wantFile(file, "all:\n\tone\n\tthree\n")
	if len(end.Diffs) != 1 || !strings.HasSuffix(end.Diffs[0].Patch, " all:\n \tone\n-\ttwo\n \tthree\n") {
		f.Errorf("the diffs are %q", end.Diffs)
	}
}
