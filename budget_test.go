package agentrunner_test

import (
	"encoding/json"
	"math"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

func used(tokens int64) event {
	return event{Type: ar.EventUsage, Usage: &ar.Usage{InputTokens: tokens - tokens/2, OutputTokens: tokens / 2}}
}

func TestBudgetStopsATurnThatWouldCallTheModelAgain(t *testing.T) {
	start, end := event{Type: ar.EventToolStart, ID: "1"}, event{Type: ar.EventToolEnd, ID: "1"}
	for name, c := range map[string]struct {
		events []event
		want   ar.StopReason
	}{
		"usage before the tool":     {[]event{text("a"), used(10), start}, ar.StopBudget},
		"usage during the tool":     {[]event{start, used(10)}, ar.StopBudget},
		"usage after the tool":      {[]event{start, end, used(10)}, ar.StopBudget},
		"a subagent's answer":       {[]event{start, {Type: ar.EventTextDelta, ParentID: "1", Text: "b"}, end, used(10)}, ar.StopBudget},
		"the model goes on":         {[]event{text("a"), used(10), text("b")}, ar.StopBudget},
		"the answer passes it":      {[]event{start, used(9), end, text("a"), used(20)}, ar.StopCompleted},
		"one token short of it all": {[]event{start, end, used(9)}, ar.StopCompleted},
	} {
		provider := emitting(c.events...)
		result, err := ar.Run(t.Context(), "go", ar.Options{Provider: provider, Budget: ar.Budget{Tokens: 10}})
		if err != nil || result.StopReason != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, result.StopReason, err, c.want)
		}
	}
}

func TestCostBudget(t *testing.T) {
	agent := at.NewAgent(at.Shell("one"), at.Shell("two"), at.Shell("three"), at.Say("{}"))
	opts := ar.Options{Provider: agent, Access: ar.AccessFull, Budget: ar.Budget{CostUSD: 1}, OutputSchema: json.RawMessage(`{"type":"object"}`)}
	_, err := ar.Run(t.Context(), "go", opts)
	wantKind(t, err, ar.ErrUnsupported, "budget of cost")

	agent.CallUsage = ar.Usage{CostUSD: 0.5, InputTokens: 3, CacheWriteTokens: 3}
	result, err := ar.Run(t.Context(), "go", opts)
	if u := result.Usage; err != nil || result.StopReason != ar.StopBudget || u.CostUSD != 1 || u.CacheWriteTokens != 6 || result.UsageByModel["scripted"] != u {
		t.Errorf("got %+v and %v", result, err)
	}
	opts.Budget.CostUSD = math.NaN()
	_, err = ar.Run(t.Context(), "go", opts)
	wantKind(t, err, ar.ErrInvalidOptions, "not a number")
}

func TestRetryTimeout(t *testing.T) {
	retry := adapter.Retry(ar.ModelError(429, "slow down; try again in 90s"), "retrying")
	tool := event{Type: ar.EventToolStart, ID: "1"}
	for name, c := range map[string]struct {
		events []event // a minute apart
		failAt time.Duration
	}{
		"constant failures":          {[]event{retry, retry, retry, retry}, 90 * time.Second},
		"a long pause":               {[]event{retry, {Type: ar.EventPlan}, {Type: ar.EventPlan}}, 90 * time.Second},
		"a call succeeds in between": {[]event{retry, tool, retry, used(2), retry}, 0},
		"a long answer":              {[]event{retry, text("a"), text("b"), text("c")}, 0},
		"answers that break off":     {[]event{retry, text("a"), retry}, 2 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			provider := acting(func(turn *ar.Turn, _ string) {
				for _, e := range c.events {
					turn.Emit(e)
					select {
					case <-time.After(time.Minute):
					case <-turn.Interrupted():
						return
					}
				}
			})
			began := time.Now()
			result, err := ar.Run(t.Context(), "go", ar.Options{Provider: provider, RetryTimeout: 90 * time.Second})
			if result.Notices[0].Error != nil {
				t.Errorf("%s: the notice reads as a failure", name)
			}
			if c.failAt == 0 {
				check(t, err)
			} else if wantKind(t, err, ar.ErrRateLimited, "slow down"); time.Since(began) != c.failAt {
				t.Errorf("%s: it failed after %v, want %v", name, time.Since(began), c.failAt)
			}
		})
	}
}

func TestRetryTimeoutSparesAModelThatWritesAToolsInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := acting(func(turn *ar.Turn, _ string) {
			turn.Emit(adapter.Retry(ar.ModelError(529, "overloaded"), "retrying"))
			for range 5 {
				time.Sleep(30 * time.Second)
				turn.Alive()
			}
			turn.Emit(text("Written."))
		})
		_, err := ar.Run(t.Context(), "go", ar.Options{Provider: provider, RetryTimeout: time.Minute})
		check(t, err)
	})
}
