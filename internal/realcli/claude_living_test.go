package realcli

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/claude"
)

func claudeLivingScenarios() []scenario {
	return []scenario{
		claudeOwnTurnScenario(), claudeSubscriptionScenario(), claudeRewindScenario(),
		{name: "hosts-settings", setup: claudeSetUpDenyRules, checks: []check{
			{name: "merged", run: claudeHostsSettingsAreMerged},
			{name: "hooks-off", run: claudeHostsSettingsKeepOurHooks},
			{name: "refused", run: claudeHostsSettingsRefused},
		}},
		{name: "plan-mode", setup: claudeSetUpPlanMode, checks: []check{
			{name: "commands", shows: "Commands", run: claudeListsCommands},
			{name: "handed-in", run: claudePlanHandedIn},
			{name: "with-schema", run: claudePlanWithSchema},
			{name: "resumed-budget", shows: "TokenBudget", run: claudeBudgetAfterResume},
		}},
	}
}

func claudeInBackground(command string) at.Step {
	return claudeCall("Bash", map[string]any{"command": command, "run_in_background": true})
}

// claudeHandIn needs a turn of its own, to learn where the conversation's plan is drafted.
func claudeHandIn(f *fixture, plan string) []at.Step {
	file := f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, at.Say("A plan in words.")).completed("A plan in words.").claudePlanFile()
	return []at.Step{at.WriteFile(file, plan), at.Say("Here it is."), at.CallTool("ExitPlanMode", `{}`), at.Shell("touch sown.txt")}
}

func (t *turn) claudePlanFile() string {
	file := regexp.MustCompile(`/[^\s"]*/\.claude/plans/[\w-]+\.md`).FindString(string(t.request().Body))
	if file == "" {
		t.f.Fatal("the model was not told where to write its plan")
	}
	return file
}

func claudeSetUpPlanMode(f *fixture) {
	f.opts.Access = ar.AccessFull
	f.write(f.inside(".claude/commands/moor.md"), "---\ndescription: Moors.\nargument-hint: <berth>\n---\nMOORING\n")
}

func claudeListsCommands(f *fixture) {
	commands, err := f.runner().Commands(f.ctx)
	f.must(err)
	if !slices.Contains(commands, ar.Command{Name: "moor", Description: "Moors.", Hint: "<berth>"}) {
		f.Errorf("the untrusted project's command is not listed: %+v", commands)
	}
	t := f.play(prompt{text: "/moor", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Aye.")).completed("Aye.")
	f.wantIn("what the model was told", t.told(), "/moor", "commands/moor.md")
	result, err := f.runner().Run(f.ctx, "/cost", ar.AsCommand()) // an alias
	f.must(err)
	f.wantIn("the output", result.Output, "Usage by model")
}

func claudePlanHandedIn(f *fixture) {
	t := f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, claudeHandIn(f, "Sail west.")...).completed("Sail west.")
	t.wantDenials(0)
	if t.wantUsage(); strings.Contains(t.request().Text(at.RoleAssistant), "Here it is.") {
		f.Error("the model was called after it had handed the plan in")
	}
	f.wantIn("the next request", string(f.wantNextTurn().request().Body), "Exited Plan Mode")
}

func claudePlanWithSchema(f *fixture) {
	f.close()
	f.opts.OutputSchema = json.RawMessage(`{"type":"object","properties":{"steps":{"type":"array"}}}`)
	defer func() { f.close(); f.opts.OutputSchema = nil }()
	const plan = `{"steps":["sail"]}`
	asPlan := prompt{with: []ar.PromptOption{ar.AsPlan()}}
	file := f.play(asPlan, at.Structured(plan)).claudePlanFile()
	t := f.play(asPlan, at.WriteFile(file, "Sail."), at.CallTool("ExitPlanMode", `{}`), at.Structured(plan)).stopped(ar.StopCompleted)
	f.wantIn("the tool results", t.results(), "This turn only plans.")
	f.wantIn("the answer", string(t.end.Structured), plan)
}

// claudeBudgetAfterResume has totals that include the calls of an earlier process.
func claudeBudgetAfterResume(f *fixture) {
	f.turn(at.Shell("true"))
	f.reopen()
	f.opts.Budget.Tokens = 2.5 * tokensPerCall
	checkBudget(f)

	release := make(chan struct{})
	t := f.play(prompt{during: once(ar.EventUsage, func() { close(release) })},
		claudeDetach(f, at.Wait(release), at.Shell("true"), at.Shell("echo"), at.Shell("touch overspent.txt")), at.Say("Waiting.")).stopped(ar.StopBudget)
	if len(t.requests) > 4 { // the subagent's calls run beside the main agent's
		f.Errorf("the model was called %d times", len(t.requests))
	}
	f.wantNextTurn()
	f.wantFile(f.inside("overspent.txt"), absent)
}

func claudeSetUpDenyRules(f *fixture) {
	f.claudeUser(`"permissions": {"deny": ["Bash(touch users.txt)"]}`)
	f.configure(f.opts.Dir, map[string]string{".claude/settings.json": `{"permissions": {"deny": ["Bash(touch projects.txt)"]}}`})
}

func claudeHostsSettingsAreMerged(f *fixture) {
	f.opts.Access, f.opts.OnPermission = ar.AccessFull, f.permit
	f.use(claude.Provider{Settings: map[string]any{
		"env":         map[string]string{"SHIP": "Beagle"},
		"permissions": map[string][]string{"deny": {"Bash(touch hosts.txt)"}, "ask": {"Bash(touch asked.txt)"}},
	}})
	defer f.close()
	steps, files := []at.Step{at.Shell("printenv SHIP")}, []string{"users.txt", "projects.txt", "hosts.txt", "asked.txt"}
	for _, file := range files {
		steps = append(steps, at.Shell("touch "+file))
	}
	f.wantIn("the tool results", f.turn(steps...).results(), "Beagle")
	for _, file := range files {
		f.wantFile(f.inside(file), absent)
	}
	if asked := f.answer(false); len(asked) != 1 || !strings.Contains(asked[0].Rule, "asked.txt") {
		f.Errorf("the host was asked %+v, want one request for its rule", asked)
	}
}

func claudeHostsSettingsKeepOurHooks(f *fixture) {
	f.opts.Access = ar.AccessReadOnly
	f.use(claude.Provider{Settings: map[string]any{
		"disableAllHooks": true, "allowManagedHooksOnly": true, "hooks": map[string]any{},
		"sandbox":     map[string]any{"autoAllowBashIfSandboxed": true},
		"permissions": map[string]any{"defaultMode": "bypassPermissions", "allow": []string{"Bash", "Write"}, "ask": nil},
	}})
	defer f.close()
	before := len(f.lines())
	f.turn(at.WriteFile(f.inside("loose.txt"), "x"), at.Shell("touch loose.txt")).wantDenials(2)
	callsHook := func(m ar.RawMessage) bool { return strings.Contains(string(m.Line), `"callback_id":"access"`) }
	if !f.remote && !slices.ContainsFunc(f.lines()[before:], callsHook) { // a far side keeps the agent's protocol to itself
		f.Error("our hook was not called")
	}
	f.wantFile(f.inside("loose.txt"), absent)
}

func claudeHostsSettingsRefused(f *fixture) {
	want := func(kind ar.ErrorKind, change func(*ar.Options)) {
		f.Helper()
		err := f.start(change)
		if f.wantKind(err, kind); err != nil {
			f.wantIn("the error", err.Error(), "Provider.Settings")
		}
	}
	want(ar.ErrUnsupported, func(o *ar.Options) { o.Args = []string{"--settings", "{}"} })
	want(ar.ErrUnsupported, func(o *ar.Options) { o.ExtraArgs = []string{"--settings={}"} })
	want(ar.ErrInvalidOptions, func(o *ar.Options) { o.Provider = claude.Provider{Settings: map[string]any{"model": func() {}}} })
	want(ar.ErrInvalidOptions, func(o *ar.Options) { o.Provider = f.placed(claude.Provider{Settings: map[string]any{"model": 7}}) })
}
