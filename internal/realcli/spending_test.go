package realcli

import (
	"slices"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

const (
	tokensPerCall = at.InputTokens + at.OutputTokens
	retryTimeout  = 500 * time.Millisecond
)

// spendingScenario has the limits on a turn's tokens, cost and retries.
func spendingScenario() scenario {
	setup := func(f *fixture) {
		f.opts.Access = ar.AccessFull
		if f.can.TokenBudget {
			f.opts.Budget.Tokens = 2.5 * tokensPerCall
		}
		if f.can.RetryTimeout {
			f.opts.RetryTimeout = retryTimeout
		}
	}
	refuse := func(change func(*ar.Options)) func(*fixture) error {
		return func(f *fixture) error { return f.start(change) }
	}
	return scenario{name: "spending", setup: setup, checks: []check{
		{name: "tokens", shows: "TokenBudget", run: checkBudget, refused: refuse(func(o *ar.Options) { o.Budget.Tokens = 1 })},
		{name: "tokens-of-subagent", shows: "TokenBudget", run: checkBudgetInSubagent},
		{name: "retry-timeout", shows: "RetryTimeout", run: checkRetryTimeout, refused: refuse(func(o *ar.Options) { o.RetryTimeout = time.Second })},
		{name: "cost", shows: "CostBudget", run: checkCostBudget, refused: refuse(func(o *ar.Options) { o.Budget.CostUSD = 1 })},
	}}
}

// checkBudget is for a budget that the third model call of a turn passes.
func checkBudget(f *fixture) {
	// Each turn has a budget of its own, and an answer that passes it is still an answer.
	f.turn(at.Shell("true"), at.Shell("echo")).wantUsage()

	steps := []at.Step{at.Shell("echo 1"), at.Shell("echo 2"), at.Shell("echo 3"), at.Shell("touch overspent.txt"), at.Say("Too late.")}
	t := f.play(prompt{}, steps...).stopped(ar.StopBudget)
	if u := t.usage(); len(t.requests) != 3 || u.InputTokens+u.OutputTokens != 3*tokensPerCall {
		f.Errorf("the model was called %d times, and the usage is %+v; want three calls", len(t.requests), u)
	}
	f.wantNextTurn().wantUsage()
	f.wantFile(f.inside("overspent.txt"), absent)
}

// checkBudgetInSubagent has the third call of the turn made by a subagent.
func checkBudgetInSubagent(f *fixture) {
	if !f.can.Subagents {
		f.Skip("the provider does not claim Subagents")
	}
	t := f.play(prompt{}, f.delegate(at.Shell("echo 2"), at.Shell("echo 3"), at.Shell("touch overspent.txt"))...).stopped(ar.StopBudget)
	if u := t.usage(); len(t.requests) != 3 || u.InputTokens+u.OutputTokens != 3*tokensPerCall {
		f.Errorf("the model was called %d times, and the usage is %+v; want three calls", len(t.requests), u)
	}
	f.wantNextTurn()
	f.wantFile(f.inside("overspent.txt"), absent)
}

func checkCostBudget(f *fixture) {
	costPerCall := f.turn().usage().CostUSD
	f.close()
	f.opts.Budget = ar.Budget{CostUSD: 2.5 * costPerCall}
	checkBudget(f)
	if f.can.Subagents {
		checkBudgetInSubagent(f)
	}
}

func checkRetryTimeout(f *fixture) {
	// The CLI may not have given up by itself: the message would then lack the timeout.
	t := f.play(prompt{}, at.Fail(429, "Rate limit reached: slow down, sailor")).failed(ar.ErrRateLimited)
	f.wantIn("the error", t.end.Error.Message, "retry timeout")
	if !t.end.Error.Retryable || !slices.ContainsFunc(t.events, func(e ar.CodingAgentEvent) bool { return e.Code == ar.NoticeRetry }) {
		f.Error("the error is not retryable, or there was no retry notice")
	}
	f.model.Clear()
	f.wantNextTurn()
}
