package realcli

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// A nativeCall is a request for Runner.Call.
type nativeCall struct {
	method string
	params func(*fixture) any
	reply  string // a part of the reply
}

// livingScenario is what a host does to a conversation besides prompting it.
func livingScenario() scenario {
	setup := func(f *fixture) {
		f.opts.Access, f.opts.ExtraArgs = ar.AccessFull, f.agent.extraArgs
		f.addSkill()
		f.configure(f.home.Dir, f.agent.command)
	}
	var (
		commands = func(f *fixture) error { _, err := f.runner().Commands(f.ctx); return err }
		account  = func(f *fixture) error { _, err := f.runner().Account(f.ctx); return err }
		call     = func(f *fixture) error { return f.runner().Call(f.ctx, "any", nil, nil) }
	)
	return scenario{name: "living", setup: setup, checks: []check{
		{name: "status", run: checkStatus},
		{name: "extra-args", run: checkExtraArgs},
		{name: "as-plan", run: checkAsPlan},
		{name: "commands", shows: "Commands", run: checkCommands, refused: commands},
		{name: "unknown-command", shows: "Commands", run: checkUnknownCommand},
		{name: "account", shows: "Account", run: checkAccountOfKey, refused: account},
		{name: "call", shows: "Call", run: checkCall, refused: call},
		{name: "cache-writes", shows: "CacheWrites", run: checkCacheWrites},
		{name: "usage-by-model", shows: "UsageByModel", run: checkUsageByModel},
		{name: "file", run: checkFile},
		{name: "pdf", run: checkPDF},
		{name: "status-background", run: checkStatusInBackground},
		{name: "status-ended", run: checkStatusEnded},
	}}
}

func (f *fixture) wantState(want ar.State) {
	f.Helper()
	if !eventually(10*time.Second, func() bool { return f.runner().Status().State == want }) {
		f.Errorf("the status is %+v, want %s", f.runner().Status(), want)
	}
}

func checkStatus(f *fixture) {
	want := func(state ar.State, resumable bool) {
		f.Helper()
		r := f.runner()
		pid := f.agentPID()
		if f.remote {
			pid = f.parentOf(pid)
		}
		if got, want := r.Status(), (ar.Status{State: state, PID: pid, Resumable: resumable}); got != want {
			f.Errorf("the status is %+v, want %+v", got, want)
		}
	}
	want(ar.StateIdle, false)
	seen := make(chan struct{})
	f.play(prompt{during: once(ar.EventTextDelta, func() {
		want(ar.StateRunning, false)
		close(seen)
	})}, at.Say("Under "), at.Wait(seen), at.Say("way.")).completed("Under way.")
	want(ar.StateIdle, f.can.Resume)
}

func checkStatusInBackground(f *fixture) {
	if f.agent.inBackground == nil {
		f.Skip("the CLI has no commands in the background")
	}
	script := f.write(f.outside("watch.sh"), `until [ -e "$0.over" ]; do sleep 0.1; done`)
	f.model.Queue(at.Say("It has ended.")) // for an agent that then takes a turn
	defer f.model.Clear()
	f.turn(f.agent.inBackground("sh " + script))
	f.wantState(ar.StateBackground)
	f.write(script+".over", "")
	f.wantState(ar.StateIdle)
}

func checkStatusEnded(f *fixture) {
	r := f.runner()
	f.kill(f.agentPID())
	f.wantState(ar.StateAsleep)
	f.close()
	if got, want := r.Status(), (ar.Status{State: ar.StateClosed, Resumable: f.can.Resume}); got != want {
		f.Errorf("the status is %+v, want %+v", got, want)
	}
}

func checkExtraArgs(f *fixture) {
	if f.agent.extraArgsShow == nil {
		f.Fatal("the table has no extra arguments for this agent")
	}
	f.agent.extraArgsShow(f.turn())
	if f.agent.overriddenArgs != nil {
		f.wantKind(f.start(func(o *ar.Options) { o.ExtraArgs = f.agent.overriddenArgs }), ar.ErrUnsupported)
	}
}

func checkAsPlan(f *fixture) {
	const plan = "1. Dig.\n2. Plant."
	handIn := []at.Step{at.Say(plan)}
	if f.agent.plans != nil {
		handIn = f.agent.plans(f, plan)
	}
	timesToldToPlan := func(t *turn) int { return strings.Count(strings.ToLower(t.told()), "plan") }
	before := timesToldToPlan(f.turn())
	work := []at.Step{
		at.ReadFile(f.write(f.inside("soil.txt"), "The soil is clay.\n")),
		at.WriteFile(f.inside("dug.txt"), "x\n"), at.Shell("touch sown.txt"),
	}
	t := f.play(prompt{with: []ar.PromptOption{ar.AsPlan()}}, slices.Concat(work, handIn)...).completed(plan)
	f.wantIn("the tool results", t.results(), "The soil is clay.")
	if timesToldToPlan(t) <= before {
		f.Error("the model was not told to plan")
	}
	f.wantFile(f.inside("dug.txt"), absent)
	f.wantFile(f.inside("sown.txt"), absent)

	f.turn(work[1:]...)
	f.wantFile(f.inside("dug.txt"), "x\n")
	f.wantFile(f.inside("sown.txt"), "")
}

func checkCommands(f *fixture) {
	commands, err := f.runner().Commands(f.ctx)
	f.must(err)
	if !slices.ContainsFunc(commands, func(c ar.Command) bool { return c.Name == "greet" && c.Description != "" }) {
		f.Errorf("the user's command is not listed with a description: %+v", commands)
	}
}

func checkUnknownCommand(f *fixture) {
	t := f.play(prompt{text: "/no-such-command", with: []ar.PromptOption{ar.AsCommand()}}, at.Say("Paid for.")).failed(ar.ErrInvalidOptions)
	f.wantIn("the error", t.end.Error.Message, "/no-such-command")
	if len(t.requests) > 0 {
		f.Error("the model was called")
	}
}

// checkAccountOfKey is for an API key. Each agent with an account mocks its own subscription.
func checkAccountOfKey(f *fixture) {
	account, err := f.runner().Account(f.ctx)
	f.must(err)
	if account.Plan != "" || len(account.Limits) > 0 {
		f.Errorf("an API key has the account %+v", account)
	}
}

func checkCall(f *fixture) {
	call := func() {
		var params any
		if f.agent.call.params != nil {
			params = f.agent.call.params(f)
		}
		var reply json.RawMessage
		f.must(f.runner().Call(f.ctx, f.agent.call.method, params, &reply))
		if f.wantIn("the reply", string(reply), f.agent.call.reply); f.agent.call.reply == "" {
			f.Error("the table has no reply for this agent")
		}
	}
	pid := f.runner().Status().PID
	call()
	answered := make(chan struct{})
	f.play(prompt{during: once(ar.EventTextDelta, func() {
		defer close(answered)
		call()
	})}, at.Say("Hold "), at.Wait(answered), at.Say("on.")).completed("Hold on.")

	f.wantKind(f.runner().Call(f.ctx, noSuchMethod, struct{}{}, nil), ar.ErrProvider)
	if f.turn(); f.runner().Status().PID != pid {
		f.Error("a refused call cost the agent its process")
	}
}

// noSuchMethod is exempt from the checks against a protocol's schema.
const noSuchMethod = "_agentrunner/no_such_method"

func checkCacheWrites(f *fixture) {
	t := f.turn(at.Shell("true"))
	if t.wantUsage(); t.usage().CacheWriteTokens != 2*at.CacheWriteTokens {
		f.Errorf("the usage is %+v, want %d tokens written to the cache", t.usage(), 2*at.CacheWriteTokens)
	}
}

func checkUsageByModel(f *fixture) {
	t := f.turn(at.Shell("true"))
	if len(t.end.UsageByModel) != 1 {
		f.Errorf("the usage by model is %+v, want that of one", t.end.UsageByModel)
	}
	for model, u := range t.end.UsageByModel {
		f.wantIn("the name of the model", model, t.request().Model)
		if u.InputTokens != 2*at.InputTokens || u.OutputTokens != 2*at.OutputTokens {
			f.Errorf("%s has used %+v, want two calls' worth", model, u)
		}
	}
}

// checkFile attaches files from outside the project, under read-only access.
func checkFile(f *fixture) {
	f.setAccess(ar.AccessReadOnly)
	defer f.setAccess(ar.AccessFull)
	report := f.write(f.outside("inbox/survey.csv"), "depth,nine fathoms\n")
	other := f.write(f.outside("inbox/other.csv"), "NOT-ATTACHED\n")
	with := []ar.PromptOption{ar.WithFile(report)}
	if f.can.Images {
		with = append(with, ar.WithFile(f.write(f.outside("inbox/chart.png"), string(picture()))))
	}
	if f.remote { // the script needs the path of the copy, which only the prompt tells
		report, with = f.pathIn(f.play(prompt{with: with[:1]}, at.Say("Got it.")).completed("Got it.").told(), report), with[1:]
	}
	t := f.play(prompt{with: with}, at.ReadFile(report), at.ReadFile(other), at.Say("Read.")).completed("Read.")
	f.wantIn("what the model was told", t.told(), report)
	f.wantIn("the tool results", t.results(), "nine fathoms")
	f.wantNotIn("the tool results", t.results(), "NOT-ATTACHED")
	if f.can.Images {
		t.wantPicture(48, 32)
	}
}

const blankPDF = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]>> endobj
trailer <</Root 1 0 R>>
%%EOF
`

func checkPDF(f *fixture) {
	path := f.write(f.outside("inbox/tides.pdf"), blankPDF)
	t := f.play(prompt{with: []ar.PromptOption{ar.WithFile(path)}}, at.Say("Seen.")).completed("Seen.")
	if f.agent.nativePDF {
		f.wantIn("the request", string(t.request().Body), base64.StdEncoding.EncodeToString([]byte(blankPDF)))
	} else {
		f.wantIn("what the model was told", t.told(), f.pathIn(t.told(), path))
	}
}
