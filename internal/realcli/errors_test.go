package realcli

import (
	"context"
	"net/http"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/apierrors"
)

const (
	// promptly is how soon a failure that no retry can mend must end the turn.
	promptly = 10 * time.Second
	// retryWatch is how long a CLI that retries without a word is left to it.
	retryWatch = 2 * time.Second
)

// errorScenario answers one warm process with each refusal of a real API.
func errorScenario() scenario {
	s := scenario{name: "errors"}
	for _, r := range apierrors.All() {
		if r.Status >= http.StatusInternalServerError {
			continue // Every CLI retries these for long, as turns/retry shows.
		}
		run := checkFinalRefusal
		if r.Retryable {
			run = checkPassingRefusal
		}
		s.checks = append(s.checks, check{name: r.Name, run: func(f *fixture) {
			f.runner()
			// The queue still answers once a compaction has dropped the turn's tag.
			f.model.Clear()
			f.model.Queue(at.FailWithBody(r.Status, r.Body))
			run(f, r)
		}})
	}
	s.checks = append(s.checks, check{name: "next-turn", run: func(f *fixture) {
		f.model.Clear()
		f.wantNextTurn()
	}})
	return s
}

func checkFinalRefusal(f *fixture, r apierrors.Refusal) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	defer f.afterModelCall(promptly, cancel)()
	t := f.play(prompt{ctx: ctx})
	if ctx.Err() != nil {
		f.Fatalf("the turn was still running %v after the refusal", promptly)
	}
	t.wantRefusal(r)
}

// checkPassingRefusal takes either of two ends: the CLI is still trying, or it
// has given up with an error that tells the host to try again.
func checkPassingRefusal(f *fixture, r apierrors.Refusal) {
	runner, ctx := f.runner(), f.ctx
	interrupt := func() { _ = runner.Interrupt(ctx) } // the turn may just have ended
	defer f.afterModelCall(retryWatch, interrupt)()
	t := f.play(prompt{during: func(e ar.CodingAgentEvent) {
		if e.Code == ar.NoticeRetry {
			interrupt()
		}
	}})
	if t.end.StopReason != ar.StopInterrupted {
		t.wantRefusal(r)
	}
}

func (t *turn) wantRefusal(r apierrors.Refusal) {
	t.f.Helper()
	if t.failed(r.Kind); t.end.Error.Retryable != r.Retryable {
		t.f.Errorf("retryable is %v, want %v", t.end.Error.Retryable, r.Retryable)
	}
	t.request() // the refusal came from the model, and not from the CLI's memory of the last
	t.wantText("")
}

// afterModelCall calls do some time after the model's next request, unless stop
// is called first. A slow start of the turn does not count.
func (f *fixture) afterModelCall(delay time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	before, done := len(f.model.Requests()), make(chan struct{})
	go func() {
		defer close(done)
		eventually(patience, func() bool { return ctx.Err() != nil || len(f.model.Requests()) > before })
		select {
		case <-time.After(delay):
			do()
		case <-ctx.Done():
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
