package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// normalized returns events with their deltas merged, and without what differs between two runs.
func normalized(events []ar.CodingAgentEvent) (merged []ar.CodingAgentEvent) {
	ids := map[string]string{"": ""}
	number := func(id string) string {
		if _, known := ids[id]; !known {
			ids[id] = fmt.Sprint(len(ids))
		}
		return ids[id]
	}
	for _, e := range events {
		e.ID, e.ParentID, e.SessionID, e.Timestamp = number(e.ID), number(e.ParentID), number(e.SessionID), time.Time{}
		if e.Error != nil {
			e.Error.Err = nil
		}
		isDelta := strings.HasSuffix(string(e.Type), "_delta") || e.Type == ar.EventToolUpdate
		if n := len(merged) - 1; isDelta && n >= 0 && merged[n].Type == e.Type && merged[n].ID == e.ID {
			merged[n].Text, merged[n].Output = merged[n].Text+e.Text, merged[n].Output+e.Output
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

func TestATurnIsTheSameAsALocalOne(t *testing.T) {
	dir := t.TempDir()
	schema := json.RawMessage(`{"type":"object","required":["n"]}`)
	allowTests := func(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
		return ar.Decision{Allow: req.Command == "make test", Remember: true}, nil
	}
	answer := func(_ context.Context, req ar.QuestionRequest) (ar.Answer, error) {
		return ar.Answer{Values: map[string][]string{req.Questions[0].ID: {"Blue"}}}, nil
	}
	work := []at.Step{
		at.Think("Let me see."), at.Plan("Read", "Test"), at.ReadFile("a.txt").Returns("text", 0), at.ReadFile("/elsewhere"),
		at.Shell("make test").Returns("one\ntwo\n", 2), at.Shell("make test"), at.WriteFile("b.txt", "new\n"),
		at.Subagent("Look", at.Shell("rm x"), at.Say("Seen.")), at.Question("Which?", "Red", "Blue"), at.Say("All done <now>."),
	}
	for name, c := range map[string]struct {
		opts  ar.Options
		with  []ar.PromptOption
		steps []at.Step
	}{
		"handlers":      {opts: ar.Options{Access: ar.AccessEdit, OnPermission: allowTests, OnQuestion: answer, Model: "big"}, steps: work},
		"nobody to ask": {opts: ar.Options{Access: ar.AccessAsk}, steps: work},
		"read-only":     {steps: work},
		"plan":          {opts: ar.Options{Access: ar.AccessFull}, with: []ar.PromptOption{ar.AsPlan()}, steps: work},
		"budget":        {opts: ar.Options{Access: ar.AccessFull, Budget: ar.Budget{Tokens: 1}}, steps: work},
		"schema":        {opts: ar.Options{OutputSchema: schema}, steps: []at.Step{at.Structured(`{"n": 1}`)}},
		"bad answer":    {opts: ar.Options{OutputSchema: schema}, steps: []at.Step{at.Structured(`{}`)}},
		"command":       {with: []ar.PromptOption{ar.AsCommand()}, steps: []at.Step{at.Say("Compacted.")}},
		"rate limit":    {steps: []at.Step{at.Fail(429, "slow down")}},
		"retry timeout": {opts: ar.Options{RetryTimeout: time.Minute}, steps: []at.Step{at.Fail(529, "overloaded")}},
		"idle timeout":  {steps: []at.Step{at.Say("Once "), at.Stall()}},
		"crash":         {steps: []at.Step{at.Say("Once "), at.Disconnect()}},
		"token limit":   {steps: []at.Step{at.TokenLimit()}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				turn := func(agent *at.Agent, provider ar.Provider) ([]ar.CodingAgentEvent, ar.Prompt, ar.Capabilities) {
					c.opts.Provider, c.opts.Dir = provider, dir
					r := newRunner(t, c.opts)
					events, err := r.Stream(t.Context(), "/compact", c.with...)
					must(t, err)
					return normalized(at.Collect(t, events)), agent.Received()[0].Prompt, r.Capabilities()
				}
				local, far := at.NewAgent(c.steps...), at.NewAgent(c.steps...)
				wantEvents, wantPrompt, wantCan := turn(local, local)
				events, prompt, can := turn(far, pipeTo(t, far))
				if diff := cmp.Diff([]any{wantEvents, wantPrompt, wantCan}, []any{events, prompt, can}); diff != "" {
					t.Errorf("-local +remote:\n%s", diff)
				}
			})
		})
	}
}

func TestStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := at.NewAgent()
		r := newRunner(t, ar.Options{Provider: pipeTo(t, agent)})

		agent.Queue(at.Say("Once "), at.Stall())
		last := play(t.Context(), t, r, "one", func() { must(t, r.Interrupt(t.Context())) })
		if last.StopReason != ar.StopInterrupted || last.Output != "Once " {
			t.Errorf("after an interrupt: %+v", last)
		}

		agent.Queue(at.Say("Twice "), at.Stall())
		ctx, cancel := context.WithCancel(t.Context())
		wantKind(t, play(ctx, t, r, "two", cancel).Error, ar.ErrCanceled)

		agent.Queue(at.Say("Thrice."))
		began := time.Now()
		if got := run(t, r, "three").Output; got != "Thrice." || time.Since(began) > 0 {
			t.Errorf("the next turn said %q after %v", got, time.Since(began))
		}
	})
}

func TestSteers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		agent := at.NewAgent(at.Say("Working "), at.Wait(release), at.ReadFile("a"), at.Say("Done."))
		r := newRunner(t, ar.Options{Provider: pipeTo(t, agent)})
		last := play(t.Context(), t, r, "go", func() {
			must(t, r.Steer(t.Context(), "left"))
			synctest.Wait()
			close(release)
		})
		if got := agent.Prompts(); last.Type != ar.EventDone || last.Undelivered != nil || !slices.Equal(got, []string{"go", "left"}) {
			t.Errorf("the agent heard %q, and the turn ended with %+v", got, last)
		}
	})
}

func TestAStoppedTurnListsTheSteersThatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := at.NewAgent(at.Say("Working "), at.Stall())
		r := newRunner(t, ar.Options{Provider: pipeTo(t, agent)})
		last := play(t.Context(), t, r, "go", func() {
			must(t, r.Steer(t.Context(), "left"))
			synctest.Wait()
			must(t, r.Interrupt(t.Context()))
		})
		if heard := slices.Contains(agent.Prompts(), "left"); heard == slices.Contains(last.Undelivered, "left") {
			t.Errorf("heard: %v, but undelivered: %q", heard, last.Undelivered)
		}
	})
}

func TestAHandlerLowersTheLevel(t *testing.T) {
	var r *ar.Runner
	agent := at.NewAgent(at.Shell("make"), at.Say("Done."))
	r = newRunner(t, ar.Options{Provider: pipeTo(t, agent), OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
		return ar.Decision{Allow: true}, r.SetAccess(ctx, ar.AccessReadOnly)
	}})
	if denials := run(t, r, "go").Denials; len(denials) != 1 || !strings.Contains(denials[0].Text, "read-only") {
		t.Errorf("denials: %+v", denials)
	}
}

func TestAnInterruptWithdrawsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *ar.Runner
		agent := at.NewAgent(at.Shell("make"), at.Shell("make again"), at.Say("Done."))
		asked := make(chan context.Context, 2)
		r = newRunner(t, ar.Options{Provider: pipeTo(t, agent), OnPermission: func(ctx context.Context, _ ar.PermissionRequest) (ar.Decision, error) {
			asked <- ctx
			return ar.Decision{Allow: true}, r.Interrupt(t.Context())
		}})
		result := run(t, r, "go")
		if (<-asked).Err() == nil || len(asked) > 0 || result.StopReason != ar.StopInterrupted || len(result.Denials) != 1 {
			t.Errorf("%d more requests, and the result %+v", len(asked), result)
		}
	})
}

func TestASlowConsumerLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps []at.Step
		for range 60 {
			steps = append(steps, at.ReadFile("a").Returns(strings.Repeat("x", 256<<10), 0))
		}
		r := newRunner(t, ar.Options{Provider: pipeTo(t, at.NewAgent(append(steps, at.Say("Done."))...))})
		stream, err := r.Stream(t.Context(), "go")
		must(t, err)
		time.Sleep(2 * maxSilence)
		events := at.Collect(t, stream)
		last := events[len(events)-1]
		if ends := slices.DeleteFunc(events, func(e ar.CodingAgentEvent) bool { return e.Type != ar.EventToolEnd || e.IsError }); len(ends) != 60 || last.Output != "Done." {
			t.Errorf("%d tools ended, and then came %+v", len(ends), last)
		}
	})
}

func TestBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, background := at.NewAgent(), make(chan ar.CodingAgentEvent, 100)
		r := newRunner(t, ar.Options{
			Provider: pipeTo(t, agent), OnBackground: func(e ar.CodingAgentEvent) { background <- e },
			OnPermission: func(context.Context, ar.PermissionRequest) (ar.Decision, error) { return ar.Decision{Allow: true}, nil },
		})
		wantState := func(want ar.State) {
			t.Helper()
			time.Sleep(stateEvery)
			if synctest.Wait(); r.Status().State != want {
				t.Errorf("the state is %s, want %s", r.Status().State, want)
			}
		}
		ownTurn := func() (events []ar.CodingAgentEvent) {
			for synctest.Wait(); len(background) > 0; {
				events = append(events, <-background)
			}
			must(t, at.CheckEvents(events))
			return events
		}

		must(t, agent.SetWorking(true))
		wantState(ar.StateBackground)
		must(t, agent.SetWorking(false))
		wantState(ar.StateIdle)

		must(t, agent.StartTurn(at.Shell("make"), at.Say("Built.")))
		events := ownTurn()
		allowed := slices.ContainsFunc(events, func(e ar.CodingAgentEvent) bool { return e.Type == ar.EventPermission && *e.Allowed })
		if last := events[len(events)-1]; events[0].Code != ar.NoticeOwnTurn || !allowed || last.Output != "Built." || last.Usage == nil {
			t.Errorf("the agent's own turn: %+v", events)
		}

		must(t, agent.StartTurn(at.Say("Once "), at.Stall()))
		wantState(ar.StateBackground)
		must(t, r.Interrupt(t.Context()))
		if events := ownTurn(); events[len(events)-1].StopReason != ar.StopInterrupted || r.Status().State != ar.StateIdle {
			t.Errorf("after an interrupt the state is %s, and the events are %+v", r.Status().State, events)
		}
	})
}

func TestAnOwnTurnLeavesEarlierWorkAlone(t *testing.T) {
	own := &ownTurn{started: map[string]bool{}}
	for _, c := range []struct {
		event ar.CodingAgentEvent
		want  bool
	}{
		{ar.CodingAgentEvent{Type: ar.EventToolStart, ID: "task"}, true},
		{ar.CodingAgentEvent{Type: ar.EventToolStart, ID: "inner", ParentID: "task"}, true},
		{ar.CodingAgentEvent{Type: ar.EventToolEnd, ID: "inner", ParentID: "task"}, true},
		{ar.CodingAgentEvent{Type: ar.EventToolEnd, ID: "earlier"}, false},
		{ar.CodingAgentEvent{Type: ar.EventTextDelta, ParentID: "earlier"}, false},
		{ar.CodingAgentEvent{Type: ar.EventTextDelta}, true},
	} {
		if got := own.takes(&c.event); got != c.want {
			t.Errorf("takes %+v: %v", c.event, got)
		}
	}
}

// Whichever side a steer is on as the turn ends, the model gets it exactly once.
func TestASteerThatRacesTheEndOfItsTurn(t *testing.T) {
	agent := at.NewAgent()
	r := newRunner(t, ar.Options{Provider: pipeTo(t, agent)})
	for i := range 200 {
		agent.Queue(at.Say("Done."), at.EndTurn(), at.Say("Done too."), at.EndTurn())
		text, want := fmt.Sprint("steer ", i), 0
		last := play(t.Context(), t, r, "go", func() {
			if r.Steer(t.Context(), text) == nil {
				want = 1
			}
		})
		heard := slices.DeleteFunc(agent.Prompts(), func(prompt string) bool { return prompt != text })
		if len(heard) != want || last.Type != ar.EventDone || last.Undelivered != nil {
			t.Fatalf("the agent heard %q, want it %d times; the turn ended with %+v", heard, want, last)
		}
	}
}
