package realcli

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/hosttools"
)

// houseRules is a system prompt with all that shells and config files interpret.
const houseRules = "-House rules: say \"ahoy\" & 100% of $HOME, ${HOME} and {env:HOME}.\nNaïve `second` line."

func turnScenarios() []scenario {
	return []scenario{
		{name: "turns", setup: setUpTurns, checks: []check{
			{name: "stream", run: checkStream},
			{name: "instructions", run: checkInstructions},
			{name: "warm", run: checkWarm},
			{name: "failing-command", run: checkFailingCommand},
			{name: "live-output", shows: "LiveOutput", run: checkLiveOutput},
			{name: "diffs", run: checkDiffs},
			{name: "plan", shows: "Plan", run: checkPlan},
			{name: "usage", shows: "Usage", run: checkUsage},
			{name: "cost", shows: "Cost", run: checkCost},
			{name: "prompt-is-text", run: checkPromptIsText},
			{name: "command", shows: "Commands", run: checkCommand, refused: refusePrompt(ar.AsCommand())},
			{name: "image", shows: "Images", run: checkImage, refused: refusePrompt(ar.WithImage(picture()))},
			{name: "image-alone", shows: "Images", run: checkImageAlone},
			{name: "mcp-stdio", shows: "MCPStdio", run: checkStdioMCP, refused: refuseServer(ar.MCPServer{Name: "x", Command: "true"})},
			{name: "mcp-failed", shows: "MCPStdio", run: checkFailedMCP},
			{name: "host-tool", shows: "MCPHTTP", run: checkHostTool, refused: refuseServer(ar.MCPServer{Name: "x", URL: "http://127.0.0.1:1"})},
			{name: "secrets", run: checkSecrets},
			{name: "question", shows: "Questions", run: checkQuestion},
			{name: "subagent", shows: "Subagents", run: checkSubagent},
			{name: "retract", shows: "Retract", run: checkRetract},
			{name: "retry", run: checkRetry},
			{name: "auth", run: checkAuth},
			{name: "bad-request", run: checkBadRequest},
			{name: "token-limit", run: checkTokenLimit},
		}},
		{name: "structured", setup: func(f *fixture) { f.opts.OutputSchema = json.RawMessage(verdictSchema) }, checks: []check{
			{name: "valid", run: checkStructured},
			{name: "native", shows: "NativeSchema", run: checkNativeSchema},
			{name: "invalid", run: checkInvalidOutput},
			{name: "go-type", run: checkRunAs},
		}},
	}
}

func setUpTurns(f *fixture) {
	f.opts.Access = ar.AccessFull
	f.opts.SystemPrompt = houseRules
	f.addSkill()
	f.configure(f.home.Dir, f.agent.command)
	f.opts.OnQuestion = func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		if len(req.Questions) != 1 || req.Questions[0].Text != "Which colour?" || len(req.Questions[0].Choices) < 2 {
			return ar.Answer{Reason: "that is not the scripted question"}, nil
		}
		q := req.Questions[0]
		return ar.Answer{Values: map[string][]string{q.ID: {q.Choices[1].Label}}}, nil
	}
	f.addNotes("notes", false)
	if f.can.MCPStdio {
		f.opts.MCPServers = append(f.opts.MCPServers, ar.MCPServer{Name: "broken", Command: "/bin/false"})
	}
	if f.can.MCPHTTP {
		server, err := hosttools.Serve("app", hosttools.Func("shout", "Shouts.", func(_ context.Context, in note) (string, error) {
			return strings.ToUpper(in.Text), nil
		}))
		f.must(err)
		f.Cleanup(func() { server.Close() })
		f.opts.MCPServers = append(f.opts.MCPServers, server.MCPServer())
	}
}

// addSkill gives the agent a skill from outside the project.
func (f *fixture) addSkill() {
	path := f.write(f.outside("skills/tide-tables/SKILL.md"), "---\nname: tide-tables\ndescription: Reads tide tables.\n---\nHigh water is at noon.\n")
	f.write(f.outside("skills/tide-tables/data/table.txt"), "Low water is at six.\n")
	f.opts.Skills = []ar.Skill{{Path: path}}
}

func refusePrompt(with ar.PromptOption) func(*fixture) error {
	return func(f *fixture) error {
		_, err := f.runner().Run(f.ctx, "/greet", with)
		return err
	}
}

func refuseServer(s ar.MCPServer) func(*fixture) error {
	return func(f *fixture) error {
		return f.start(func(o *ar.Options) { o.MCPServers = []ar.MCPServer{s} })
	}
}

func checkStream(f *fixture) {
	// The model finishes its sentence only once the host has seen the start of it.
	seen := make(chan struct{})
	t := f.play(prompt{during: once(ar.EventTextDelta, func() { close(seen) })},
		at.Think("Let me think."), at.Say("I will "), at.Wait(seen), at.Say("look."),
		at.Shell("echo out-$((6*7))"), at.Say("It is 42 🎉"),
	).completed("It is 42 🎉")

	var order []ar.EventType
	for _, e := range t.events {
		if e.Type != ar.EventUsage && e.Type != ar.EventNotice && e.Type != ar.EventToolUpdate {
			order = append(order, e.Type)
		}
	}
	want := []ar.EventType{
		ar.EventSession, ar.EventThinkingStart, ar.EventThinkingDelta, ar.EventThinkingEnd,
		ar.EventTextDelta, ar.EventToolStart, ar.EventToolEnd, ar.EventTextDelta, ar.EventDone,
	}
	if diff := cmp.Diff(want, slices.Compact(order)); diff != "" {
		f.Errorf("events (-want +got):\n%s", diff)
	}
	t.wantText("I will look.It is 42 🎉")
	if got := strings.Fields(text(t.events, ar.EventThinkingDelta)); !slices.Equal(got, []string{"Let", "me", "think."}) {
		f.Errorf("the thought is %q", got)
	}
	if s := t.events[0]; s.Provider != f.opts.Provider.Info().ID || s.Cwd != f.opts.Dir || s.AgentVersion == "" || s.Model == "" ||
		s.SessionID != t.end.SessionID || s.SessionID != f.runner().SessionID() {
		f.Error("the session event does not describe the session")
	}
	start, end := t.tool(ar.ToolExecute)
	if start.Command != "echo out-$((6*7))" || end.IsError || strings.TrimSpace(end.Output) != "out-42" {
		f.Errorf("the command %q gave %q, isError %v", start.Command, end.Output, end.IsError)
	}
	f.wantIn("the tool's input", string(start.Input), "echo out-")
	f.wantIn("the tool results", t.results(), "out-42")
}

func checkInstructions(f *fixture) {
	t := f.turn()
	f.wantIn("what the model was told", t.told(), houseRules, "tide-tables", t.prompt)
}

func checkWarm(f *fixture) {
	first := f.play(prompt{}, at.Say("A heron.")).completed("A heron.")
	pid := f.agentPID()
	second := f.turn()
	second.wantText("All done.")
	if f.agentPID() != pid || second.end.SessionID != first.end.SessionID || len(only(second.events, ar.EventSession)) > 0 {
		f.Error("the second turn has another process or session")
	}
	f.wantIn("the earlier prompts", second.told(), first.prompt)
	f.wantIn("the earlier answers", second.request().Text(at.RoleAssistant), "A heron.")
}

func checkFailingCommand(f *fixture) {
	_, end := f.turn(at.Shell("echo oops >&2; exit 3")).tool(ar.ToolExecute)
	if !end.IsError || end.ExitCode == nil || *end.ExitCode != 3 {
		f.Error("the command did not end as an error with exit code 3")
	}
	f.wantIn("the output", end.Output, "oops")
}

func checkLiveOutput(f *fixture) {
	// The command goes on until the host has seen some of its output.
	script := f.write(f.outside("tick.sh"), `for i in $(seq 150); do echo tick-$i; [ -e "$0.seen" ] && exit; sleep 0.2; done; exit 1`)
	t := f.play(prompt{during: once(ar.EventToolUpdate, func() { f.write(script+".seen", "") })},
		at.Shell("sh "+script), at.Say("Ticked.")).completed("Ticked.")
	live := ""
	for _, e := range only(t.events, ar.EventToolUpdate) {
		if e.Replace {
			live = ""
		}
		live += e.Output
	}
	if _, end := t.tool(ar.ToolExecute); end.IsError || !strings.Contains(live, "tick-") || !strings.Contains(end.Output, strings.TrimSpace(live)) {
		f.Errorf("the updates add up to %q, and the output is %q", live, end.Output)
	}
}

func checkDiffs(f *fixture) {
	path := f.inside("poem.txt")
	for _, change := range []struct {
		step  at.Step
		file  string
		patch []string
	}{
		{at.WriteFile(path, "one\ntwo\n"), "one\ntwo\n", []string{"\n+one\n+two\n"}},
		{at.EditFile(path, "two", "three"), "one\nthree\n", []string{"\n one\n-two\n+three\n"}},
		{at.WriteFile(path, "four\n"), "four\n", []string{"\n+four\n"}},
	} {
		start, end := f.turn(at.ReadFile(path), change.step).tool(ar.ToolEdit)
		f.wantFile(path, change.file)
		if !slices.Equal(start.Paths, []string{path}) || end.IsError || len(end.Diffs) != 1 || end.Diffs[0].Path != path {
			f.Fatal("the edit lacks its path or its diff")
		}
		f.wantIn("the patch", end.Diffs[0].Patch, append(change.patch, "--- ", "\n+++ ", "\n@@ -")...)
	}
}

func checkPlan(f *fixture) {
	plans := only(f.turn(at.Plan("Dig", "Plant")).events, ar.EventPlan)
	want := []ar.PlanStep{{Text: "Dig", Status: ar.PlanInProgress}, {Text: "Plant", Status: ar.PlanPending}}
	if len(plans) == 0 || !slices.Equal(plans[len(plans)-1].Plan, want) {
		f.Errorf("the last plan is not %v", want)
	}
}

func (t *turn) usage() ar.Usage {
	t.f.Helper()
	if t.end.Usage == nil {
		t.f.Fatal("the turn has no usage")
	}
	return *t.end.Usage
}

// wantUsage checks that the turn counts its own model calls and no others.
func (t *turn) wantUsage() {
	t.f.Helper()
	u, calls := t.usage(), int64(len(t.requests))
	if u.Partial {
		calls = 1
	}
	if u.InputTokens != calls*at.InputTokens || u.OutputTokens != calls*at.OutputTokens ||
		u.CachedInputTokens != 0 && u.CachedInputTokens != calls*at.CachedInputTokens {
		t.f.Errorf("the usage is %+v, want that of %d model calls", u, calls)
	}
	if u.ContextSize != 0 && u.ContextUsed > u.ContextSize {
		t.f.Errorf("%d of %d tokens of context are used", u.ContextUsed, u.ContextSize)
	}
}

func checkUsage(f *fixture) {
	f.turn(at.Shell("true")).wantUsage()
	f.turn().wantUsage()
}

func checkCost(f *fixture) {
	two, one := f.turn(at.Shell("true")).usage().CostUSD, f.turn().usage().CostUSD
	if one <= 0 || math.Abs(two/one-2) > 0.01 {
		f.Errorf("two model calls cost %v and one costs %v", two, one)
	}
}

func checkPromptIsText(f *fixture) {
	f.write(f.inside("private.txt"), "PRIVATE-WORDS\n")
	for _, words := range []string{"/greet the crew", "/init", "/etc/hosts is a file", "See @private.txt and @" + f.inside("private.txt") + " then", "!touch bang"} {
		t := f.play(prompt{text: words}, at.Say("Just text.")).completed("Just text.")
		f.wantIn("the prompts", t.told(), t.prompt)
		f.wantNotIn("the request", string(t.request().Body), "PRIVATE-WORDS")
		f.wantNotIn("the prompts", t.request().Text(at.RoleUser), "GREETING")
	}
	f.wantFile(f.inside("bang"), absent)
}

func checkCommand(f *fixture) {
	// The command may drop its arguments, and the turn's tag with them.
	f.model.On("GREETING", at.Say("Hello."))
	t := f.play(prompt{text: "/greet", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Hello.")).completed("Hello.")
	f.wantIn("the prompts", t.request().Text(at.RoleUser), "GREETING")
}

func checkStdioMCP(f *fixture) {
	t := f.turn(at.CallMCP("notes", "note", `{"text":"buy milk"}`))
	f.wantFile(f.outside("notes"), "buy milk\n")
	f.wantIn("the tool results", t.results(), "noted, token intact: true")
	start, end := t.tool(ar.ToolMCP)
	f.wantIn("the tool's name", start.Name, "note")
	f.wantIn("the tool's output", end.Output, "noted")
}

func checkFailedMCP(f *fixture) {
	f.turn()
	failures := slices.DeleteFunc(only(f.seen, ar.EventNotice), func(e ar.CodingAgentEvent) bool { return e.Code != ar.NoticeMCPFailed })
	if len(failures) != 1 || !strings.Contains(failures[0].Text, "broken") {
		f.Errorf("want one notice about the server \"broken\", got:\n%s", describe(failures))
	}
}

func checkHostTool(f *fixture) {
	t := f.turn(at.CallMCP("app", "shout", `{"text":"land ho"}`))
	_, end := t.tool(ar.ToolMCP)
	f.wantIn("the tool's output", end.Output, "LAND HO")
	f.wantIn("the tool results", t.results(), "LAND HO")
}

func checkSecrets(f *fixture) {
	t := f.turn()
	secrets := []string{"s3cret", "House rules", t.prompt}
	for _, s := range f.opts.MCPServers {
		for _, value := range s.Headers {
			secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	for _, p := range f.processes() {
		for _, secret := range secrets {
			f.wantNotIn("the arguments of a process", p.command, secret)
		}
	}
}

func checkQuestion(f *fixture) {
	t := f.turn(at.Question("Which colour?", "Ochre", "Teal"))
	f.wantIn("the tool results", t.results(), "Teal")
	f.wantNotIn("the tool results", t.results(), "Ochre")
}

// delegate returns a turn's steps in which a subagent follows the given ones. An
// agent whose subagents run in the background may call the model once more.
func (f *fixture) delegate(steps ...at.Step) []at.Step {
	return []at.Step{
		at.Subagent("errand-"+strings.TrimPrefix(f.script(), "turn-"), append(steps, at.Say("Errand run."))...),
		at.Say("All done."), at.Say("All done."),
	}
}

func checkSubagent(f *fixture) {
	t := f.play(prompt{}, f.delegate(at.Shell("sleep 1; echo sub > errand.txt"))...).completed("All done.")
	f.wantFile(f.inside("errand.txt"), "sub\n")
	f.wantNotIn("the main agent's text", text(t.events, ar.EventTextDelta), "Errand")
	task, _ := t.tool(ar.ToolTask)
	if start, end := t.tool(ar.ToolExecute); start.ParentID != task.ID || end.ParentID != task.ID || end.IsError {
		f.Error("the subagent's command did not succeed under its task")
	}
}

func checkRetract(f *fixture) {
	seen := make(chan struct{})
	t := f.play(prompt{during: once(ar.EventTextDelta, func() { close(seen) })},
		at.Say("Half a "), at.Wait(seen), at.Disconnect(), at.Say("A whole answer.")).completed("A whole answer.")
	kept := t.events
	for _, retract := range only(t.events, ar.EventRetract) {
		kept = slices.DeleteFunc(slices.Clone(kept), func(e ar.CodingAgentEvent) bool { return e.ID == retract.ID })
	}
	if got := text(kept, ar.EventTextDelta); got != "A whole answer." {
		f.Errorf("the text that was not retracted is %q", got)
	}
}

func checkRetry(f *fixture) {
	// Twice, since some agents' HTTP clients try again once without a word.
	t := f.turn(at.Fail(500, "overheated"), at.Fail(500, "overheated"))
	t.wantText("All done.")
	if thought := text(t.events, ar.EventThinkingDelta); thought != "" {
		f.Errorf("the retry shows as the thought %q", thought)
	}
	told := slices.ContainsFunc(t.events, func(e ar.CodingAgentEvent) bool { return e.Code == ar.NoticeRetry })
	if !told && f.can.RetryTimeout {
		f.Error("there is no retry notice")
	}
}

func checkAuth(f *fixture) {
	f.runner()
	began := time.Now()
	f.play(prompt{}, at.Fail(401, "invalid API key")).failed(ar.ErrAuth).wantText("")
	if took := time.Since(began); took > 10*time.Second {
		f.Errorf("it took %v to report a rejected key", took)
	}
	f.turn().wantText("All done.")
}

func checkBadRequest(f *fixture) {
	t := f.play(prompt{}, at.Fail(400, "the tide is wrong")).failed(ar.ErrProvider)
	t.wantText("")
	f.wantIn("the error", t.end.Error.Message, "the tide is wrong")
}

func checkTokenLimit(f *fixture) {
	// Some agents ask the model to go on, a few times.
	t := f.play(prompt{}, slices.Repeat([]at.Step{at.Say("On "), at.TokenLimit()}, 8)...).stopped(ar.StopMaxTokens)
	f.wantIn("the output", t.end.Output, "On")
}
