package realcli

import (
	"fmt"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func codexLivingScenarios() []scenario {
	background := make(chan ar.CodingAgentEvent, 1000)
	return append(codexLevelScenarios(), codexSubscriptionScenario(),
		scenario{name: "modes", setup: setUpCodexModes, checks: []check{
			{name: "plan-first", run: checkCodexPlanFirst},
			{name: "rewound-to-nothing", run: checkCodexRewoundToNothing},
			{name: "plan-resumed", run: checkCodexPlanResumed},
			{name: "host-skill", run: checkCodexHostSkillCommand},
			{name: "compact", run: checkCodexCompactCommand},
			{name: "arguments", run: checkCodexArguments},
		}},
		scenario{name: "subagent-budget", checks: []check{{name: "tokens", shows: "TokenBudget", run: checkCodexBudgetInSubagent}}},
		scenario{
			name: "goal",
			setup: func(f *fixture) {
				f.opts.Access, f.opts.ExtraArgs = ar.AccessFull, []string{"--enable", "goals"}
				f.opts.OnBackground = func(e ar.CodingAgentEvent) { background <- e }
			},
			checks: []check{{name: "own-turns", shows: "OwnTurns", run: func(f *fixture) { checkCodexGoal(f, background) }}},
		})
}

func codexInBackground(command string) at.Step {
	return at.CallTool("exec_command", fmt.Sprintf(`{"cmd":%q,"yield_time_ms":300}`, command))
}

func setUpCodexModes(f *fixture) {
	f.opts.Args, f.opts.Access, f.opts.SystemPrompt = codexStrictArgs, ar.AccessFull, houseRules
	f.editCodexConfig("model_reasoning_effort = \"high\"\n", "")
	f.addSkill()
}

// wantCodexMode checks the last of the modes that the model was told of, and what
// it must get in any of them.
func (t *turn) wantCodexMode(plans bool) {
	t.f.Helper()
	told := t.told()
	if last := told[max(strings.LastIndex(told, "<collaboration_mode>"), 0):]; strings.HasPrefix(last, "<collaboration_mode># Plan") != plans {
		t.f.Errorf("whether the model plans is not %v: %.80s", plans, last)
	}
	if n := strings.Count(told, houseRules); n != 1 || t.request().Effort != "high" {
		t.f.Errorf("the system prompt reached the model %d times, and the effort is %q", n, t.request().Effort)
	}
	t.f.wantIn("what the model was told", told, "High water is at noon.")
}

// checkCodexPlanFirst has Codex reopen a conversation that it has not stored yet.
func checkCodexPlanFirst(f *fixture) {
	id := f.runner().SessionID()
	f.wantKind(f.runner().Rewind(f.ctx, 1), ar.ErrInvalidOptions)
	t := f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, at.Say("So:\n<proposed_plan>\n1. Dig.\n</proposed_plan>\nShall I?")).completed("1. Dig.\nShall I?")
	if t.wantCodexMode(true); t.end.SessionID != id {
		f.Errorf("the conversation %s has become %s", id, t.end.SessionID)
	}
	f.turn().wantCodexMode(false)
}

func checkCodexRewoundToNothing(f *fixture) {
	f.must(f.runner().Rewind(f.ctx, 2))
	t := f.turn()
	t.wantCodexMode(false)
	t.wantUsage()
}

// checkCodexPlanResumed ends the process in plan mode, which Codex stores.
func checkCodexPlanResumed(f *fixture) {
	f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, at.Say("1. Dig.")).completed("1. Dig.").wantCodexMode(true)
	f.reopen()
	f.turn().wantCodexMode(false)
}

func checkCodexHostSkillCommand(f *fixture) {
	commands, err := f.runner().Commands(f.ctx)
	f.must(err)
	i := slices.IndexFunc(commands, func(c ar.Command) bool { return strings.HasPrefix(c.Name, "tide") })
	if i < 0 || commands[i].Description == "" {
		f.Fatalf("the host's skill is not listed with a description: %+v", commands)
	}
	copies := func(t *turn) int { return strings.Count(t.told(), "High water is at noon.") }
	before := copies(f.turn())
	if after := copies(f.play(prompt{text: "/" + commands[i].Name, with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Aye.")).completed("Aye.")); after != before+1 {
		f.Errorf("the command has added %d copies of the skill", after-before)
	}
}

func checkCodexCompactCommand(f *fixture) {
	f.exchange("walruses")
	f.play(prompt{text: "/compact", with: []ar.PromptOption{ar.AsCommand()}}).failed(ar.ErrInvalidOptions) // for the turn's tag
	f.exchange("puffins")
	events, err := f.runner().Stream(f.ctx, "/compact", ar.AsCommand())
	f.must(err)
	t := &turn{f: f}
	for e := range events {
		t.events, t.end = append(t.events, e), e
	}
	t.wantCompaction()
	f.wantNotIn("the earlier answers", f.turn().request().Text(at.RoleAssistant), "Many puffins")

	f.must(f.runner().Rewind(f.ctx, 2))
	t = f.turn()
	t.wantMemory("puffins")
	t.wantCodexMode(false)
}

func checkCodexArguments(f *fixture) {
	f.opts.Args, f.opts.Access, f.opts.SessionID = nil, ar.AccessAsk, ""
	f.opts.OnPermission = f.permit
	for name, args := range map[string][]string{
		"--listen":                  {"--listen=off"},
		"projects":                  {`-cprojects."/".trust_level="trusted"`},
		"hooks":                     {"--config", "hooks={PreToolUse=[]}"},
		"approvals_reviewer":        {"--config=approvals_reviewer=auto_review"},
		"web_search":                {"-c", "web_search=live"},
		"features.unified_exec_tty": {"--enable", "unified_exec_tty"},
	} {
		err := f.start(func(o *ar.Options) { o.ExtraArgs = args })
		f.wantKind(err, ar.ErrUnsupported)
		f.wantIn("the error", fmt.Sprint(err), name)
	}
	f.must(f.start(func(o *ar.Options) { o.ExtraArgs = []string{"-c", "web_search=disabled", "-c", "hooks.Stop=[]"} }))
}

// checkCodexBudgetInSubagent has a main agent whose two calls leave the subagent three.
func checkCodexBudgetInSubagent(f *fixture) {
	f.opts.Model, f.opts.Access, f.opts.Budget.Tokens = f.home.Models[1], ar.AccessFull, 4.5*tokensPerCall
	t := f.play(prompt{}, f.delegate(at.Shell("sleep 1"), at.Shell("echo 4"), at.Shell("echo 5"), at.Shell("touch overspent.txt"))...).stopped(ar.StopBudget)
	if u := t.usage(); len(t.requests) != 5 || u.InputTokens+u.OutputTokens != 5*tokensPerCall {
		f.Errorf("the model was called %d times, and the usage is %+v; want five calls", len(t.requests), u)
	}
	f.wantNextTurn()
	f.wantFile(f.inside("overspent.txt"), absent)
}

// checkCodexGoal has Codex go on after each turn. The prompts of a goal have no tag,
// so its turns take their steps from the queue.
func checkCodexGoal(f *fixture, background <-chan ar.CodingAgentEvent) {
	next := func(typ ar.EventType) ar.CodingAgentEvent {
		f.Helper()
		for {
			select {
			case e := <-background:
				if f.seen = append(f.seen, e); e.Type == typ {
					return e
				} else if e.Type == ar.EventDone || e.Type == ar.EventError {
					f.Fatalf("a turn has ended before a %s", typ)
				}
			case <-f.ctx.Done():
				f.Fatal("there is no", typ)
			}
		}
	}
	wantInterrupted := func() {
		f.Helper()
		if end := next(ar.EventDone); end.StopReason != ar.StopInterrupted {
			f.Errorf("the turn ends as %+v", end)
		}
		f.wantLongCommandGone()
	}
	f.write(f.outside("long.sh"), "sleep 600\n")
	r := f.runner()
	f.model.Queue(at.Say("A start."))
	f.model.Queue(f.longCommand())
	f.turn()
	f.must(r.Call(f.ctx, "thread/goal/set", map[string]string{"threadId": r.SessionID(), "objective": "Dig a well."}, nil))
	if end := next(ar.EventDone); end.Output != "A start." || end.Usage == nil || end.Usage.InputTokens != at.InputTokens {
		f.Errorf("the first turn ends as %+v", end)
	}
	next(ar.EventToolStart)
	f.wantState(ar.StateBackground)
	f.interrupt()
	wantInterrupted()
	f.wantState(ar.StateIdle)

	// The goal goes on after the host's next turn, and gives way to the one after.
	f.model.Queue(f.longCommand())
	f.turn()
	next(ar.EventToolStart)
	f.model.Queue(f.longCommand())
	f.turn()
	if end := next(ar.EventDone); end.StopReason != ar.StopInterrupted {
		f.Errorf("the turn that gave way ends as %+v", end)
	}
	next(ar.EventToolStart)
	f.setAccess(ar.AccessReadOnly)
	wantInterrupted()
}
