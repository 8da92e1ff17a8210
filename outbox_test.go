package agentrunner_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestSlowConsumerLosesNothingAndStallsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var want strings.Builder
		var finished atomic.Bool
		r := newRunner(t, ar.Options{Provider: acting(func(turn *ar.Turn, _ string) {
			for i := range 20_000 {
				want.WriteString(strconv.Itoa(i))
				turn.Emit(text(strconv.Itoa(i)))
				if i%100 == 0 {
					turn.Emit(event{Type: ar.EventToolEnd, ID: strconv.Itoa(i)})
				}
			}
			finished.Store(true)
		})})
		turn := stream(t, t.Context(), r)
		if synctest.Wait(); !finished.Load() {
			t.Error("the agent waits for the consumer")
		}
		var events []event
		var got strings.Builder
		for e := range turn {
			time.Sleep(5 * time.Second)
			events = append(events, e)
			got.WriteString(e.Text)
		}
		if err := agenttest.CheckEvents(events); err != nil || got.String() != want.String() || len(events) > 1000 {
			t.Errorf("%d events with %d of %d bytes: %v", len(events), got.Len(), want.Len(), err)
		}
	})
}

// flooding opens a tool and a thought, and then sends until it is interrupted.
func flooding(sent *atomic.Int64) ar.Provider {
	return acting(func(turn *ar.Turn, _ string) {
		turn.Emit(event{Type: ar.EventToolStart, ID: "long"})
		for i := 0; ; i++ {
			select {
			case <-turn.Interrupted():
				return
			default:
				turn.Emit(event{Type: ar.EventToolEnd, ID: strconv.Itoa(i), Output: strings.Repeat("x", 1<<14)})
				turn.Emit(event{Type: ar.EventThinkingDelta, Text: "hm"})
				sent.Add(1 << 14)
			}
		}
	})
}

func TestStoppingWhileNobodyReads(t *testing.T) {
	for name, stop := range map[string]func(*ar.Runner, context.CancelFunc) error{
		"cancel":    func(_ *ar.Runner, cancel context.CancelFunc) error { cancel(); return nil },
		"close":     func(r *ar.Runner, _ context.CancelFunc) error { return r.Close() },
		"interrupt": func(r *ar.Runner, _ context.CancelFunc) error { return r.Interrupt(context.Background()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sent atomic.Int64
				r := newRunner(t, ar.Options{Provider: flooding(&sent)})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				turn := stream(t, ctx, r)
				time.Sleep(time.Minute)
				if n := sent.Load(); n < 4<<20 || n > 10<<20 {
					t.Errorf("reading paused after %d bytes", n)
				}
				if err := stop(r, cancel); err != nil {
					t.Error(err)
				}
				time.Sleep(time.Minute) // the consumer comes back much later
				events := agenttest.Collect(t, turn)
				last := events[len(events)-1]
				if name == "interrupt" && (last.StopReason != ar.StopInterrupted || len(events) < 1000) || name != "interrupt" && !errors.Is(last.Error, ar.ErrCanceled) {
					t.Errorf("%d events, ending with %+v", len(events), last)
				}
			})
		})
	}
}

// The bubble fails the test if a goroutine outlives it.
func TestCancelAndWalkAwayLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int64
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := ar.Stream(ctx, "go", ar.Options{Provider: flooding(&sent)}); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		cancel()
		time.Sleep(2 * time.Second)
	})
}

func TestEventsGivenUpAreNeverDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRunner(t, ar.Options{Provider: acting(func(turn *ar.Turn, _ string) {
			for i := range 500 {
				turn.Emit(event{Type: ar.EventToolEnd, ID: strconv.Itoa(i)})
			}
		})})
		turn := stream(t, t.Context(), r)
		synctest.Wait()
		r.Close()
		time.Sleep(time.Minute)
		events := agenttest.Collect(t, turn)
		wantKind(t, events[len(events)-1].Error, ar.ErrCanceled, "before all its events were read")
	})
}

func TestLateEventsGoToTheBackground(t *testing.T) {
	background := make(chan event, 1)
	var first *ar.Turn
	r := newRunner(t, ar.Options{
		OnBackground: func(e event) { background <- e; panic("survived") },
		Provider: acting(func(turn *ar.Turn, prompt string) {
			if first == nil {
				first = turn
			} else {
				first.Emit(text("late"))
			}
			turn.Emit(text(prompt))
		}),
	})
	for _, prompt := range []string{"one", "two"} {
		if result, err := r.Run(t.Context(), prompt); err != nil || result.Output != prompt {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	if e := <-background; e.Text != "late" {
		t.Errorf("got %+v", e)
	}
}

func TestStuckBackgroundHandlerHoldsUpNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first *ar.Turn
		var notices []string
		stuck := make(chan struct{})
		r := newRunner(t, ar.Options{
			OnBackground: func(e event) {
				if <-stuck; e.Type == ar.EventNotice {
					notices = append(notices, e.Text)
				}
			},
			Provider: acting(func(turn *ar.Turn, _ string) {
				for i := 0; first != nil && i < 100; i++ {
					first.Emit(text(strings.Repeat("x", 1<<20)))
				}
				first = turn
			}),
		})
		for range 2 {
			if _, err := r.Run(t.Context(), "go"); err != nil {
				t.Error(err)
			}
		}
		close(stuck)
		time.Sleep(time.Second)
		first.Emit(text("later"))
		if synctest.Wait(); len(notices) != 1 || !strings.Contains(notices[0], "dropped") {
			t.Errorf("got notices %q", notices)
		}
	})
}
