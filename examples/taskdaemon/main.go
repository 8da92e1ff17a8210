// Taskdaemon works off the tasks that come on stdin, one on each line. For each it
// has an agent make a plan, and then carry that out under a budget. When an agent
// reaches a limit, the next one takes over.
//
//	tail -f tasks.txt | go run ./examples/taskdaemon -provider claude,codex
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// A worker is an agent, which may be resting after a limit.
type worker struct {
	opts       agentrunner.Options
	restsUntil time.Time
}

// A task keeps its plan, so that the work can go on with another agent.
type task struct{ goal, plan string }

// attempt plans the task, unless another agent has, and carries it out.
func (w *worker) attempt(ctx context.Context, t *task) (agentrunner.Result, error) {
	runner, err := agentrunner.NewRunner(ctx, w.opts)
	if err != nil {
		return agentrunner.Result{}, err
	}
	defer runner.Close()

	order := fmt.Sprintf("%s\n\nFollow this plan. Some of it may be done already.\n\n%s", t.goal, t.plan)
	if t.plan == "" {
		planned, err := runner.Run(ctx, t.goal, agentrunner.AsPlan())
		if err != nil || planned.StopReason != agentrunner.StopCompleted {
			return planned, err
		}
		t.plan, order = planned.Output, "Carry out the plan."
		fmt.Printf("%s planned: %q\n", w.name(), t.plan)
	}
	return runner.Run(ctx, order)
}

func (w *worker) name() string { return w.opts.Provider.Info().ID }

// next returns the first worker that is rested, or waits for one.
func next(workers []*worker) *worker {
	soonest := slices.MinFunc(workers, func(a, b *worker) int { return a.restsUntil.Compare(b.restsUntil) })
	time.Sleep(time.Until(soonest.restsUntil))
	return workers[slices.IndexFunc(workers, func(w *worker) bool { return w == soonest || w.restsUntil.Before(time.Now()) })]
}

// isLimit reports whether the agent's quota is spent, or its service is overloaded.
func isLimit(e *agentrunner.Error) bool {
	return e.Kind == agentrunner.ErrRateLimited || e.Kind == agentrunner.ErrProvider && e.Retryable
}

// do sees a task through, over as many agents as it takes.
func do(ctx context.Context, workers []*worker, t task) {
	for {
		w := next(workers)
		result, err := w.attempt(ctx, &t)
		failure, failed := errors.AsType[*agentrunner.Error](err)
		switch {
		case !failed:
			tokens := result.Usage.InputTokens + result.Usage.OutputTokens
			fmt.Printf("%s stopped (%s) after %d tokens: %q\n", w.name(), result.StopReason, tokens, result.Output)
			return
		case !isLimit(failure):
			fmt.Printf("%s failed: %q\n", w.name(), failure.Message)
			return
		}
		if w.restsUntil = failure.ResetsAt; w.restsUntil.Before(time.Now()) { // it did not say when
			w.restsUntil = time.Now().Add(10 * time.Minute)
		}
		fmt.Printf("%s is at a limit, and rests until %s\n", w.name(), w.restsUntil.Local().Format(time.DateTime))
	}
}

func main() {
	ids := flag.String("provider", "claude,codex", "the agents to use, the preferred one first")
	access := flag.String("access", "edit", "what the agents may do")
	tokens := flag.Int64("max-tokens", 500_000, "the budget of each turn")
	patience := flag.Duration("retry-timeout", time.Minute, "how long an agent may retry a failing model")
	flag.Parse()

	var workers []*worker
	for id := range strings.SplitSeq(*ids, ",") {
		provider, err := providers.Lookup(id)
		if err != nil {
			log.Fatal(err)
		}
		workers = append(workers, &worker{opts: agentrunner.Options{
			Provider: provider, Access: agentrunner.Access(*access),
			Budget: agentrunner.Budget{Tokens: *tokens}, RetryTimeout: *patience,
		}})
	}
	tasks := bufio.NewScanner(os.Stdin)
	for tasks.Scan() {
		if goal := strings.TrimSpace(tasks.Text()); goal != "" {
			do(context.Background(), workers, task{goal: goal})
		}
	}
	if err := tasks.Err(); err != nil {
		log.Fatal(err)
	}
}
