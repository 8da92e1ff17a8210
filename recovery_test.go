package agentrunner_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

// assembled is a provider made of the functions that a test cares about.
type assembled struct {
	agentFunc
	open    func(resume string) (ar.Session, error)
	models  func() error
	history func(emit func(event)) error
	host    *ar.Host
}

func (assembled) Capabilities() ar.Capabilities {
	return ar.Capabilities{Resume: true, Steer: true, Images: true, ListModels: true, History: true}
}

func (a assembled) Launch(h *ar.Host) (ar.Launch, error) {
	a.host = h
	return ar.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (ar.Agent, error) { return a, nil }}, nil
}

func (a assembled) Open(ctx context.Context) (ar.Session, error) {
	if a.open == nil {
		return a.agentFunc.Open(ctx)
	}
	return a.open(a.host.Options.SessionID)
}

func (a assembled) Models(context.Context) ([]ar.Model, error) { return nil, a.models() }

func (assembled) Sessions(context.Context, *ar.Host) ([]ar.SessionInfo, error) { return nil, nil }

func (a assembled) History(_ context.Context, _ *ar.Host, emit func(event)) error {
	return a.history(emit)
}

func crash() (ar.Outcome, error) { return ar.Outcome{}, ar.Errorf(ar.ErrCrashed, "killed") }

func TestModelsDoesNotWaitForTheTurnThatRestartsTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRunner(t, ar.Options{Provider: assembled{
			open:   func(string) (ar.Session, error) { time.Sleep(time.Second); return ar.Session{ID: "s1"}, nil },
			models: func() error { return nil },
			agentFunc: func(_ context.Context, turn *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
				if p.Text == "crash" {
					return crash()
				}
				<-turn.Interrupted()
				return ar.Outcome{}, nil
			},
		}})
		_, err := r.Run(t.Context(), "crash")
		wantKind(t, err, ar.ErrCrashed, "killed")
		stream(t, t.Context(), r)
		synctest.Wait()
		began := time.Now()
		if _, err := r.Models(t.Context()); err != nil || time.Since(began) != time.Second {
			t.Errorf("got %v after %v, want an answer as soon as the agent has started", err, time.Since(began))
		}
	})
}

func TestModelsIsAnsweredBehindABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drained := make(chan struct{}) // the reply comes after all that the agent has written
		r := newRunner(t, ar.Options{Provider: assembled{
			models: func() error { <-drained; return nil },
			agentFunc: func(_ context.Context, turn *ar.Turn, _ ar.Prompt) (ar.Outcome, error) {
				for i := range 200 {
					turn.Emit(event{Type: ar.EventToolEnd, ID: strconv.Itoa(i), Output: strings.Repeat("x", 1<<17)})
				}
				close(drained)
				return ar.Outcome{}, nil
			},
		}})
		turn := stream(t, t.Context(), r)
		synctest.Wait()
		if _, err := r.Models(t.Context()); err != nil {
			t.Error(err)
		}
		if events := agenttest.Collect(t, turn); len(events) != 402 {
			t.Errorf("got %d events", len(events))
		}
	})
}

func TestModelsIsAnsweredAfterTheTurnThatItJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last *ar.Turn
		stuck := make(chan struct{})
		defer close(stuck)
		r := newRunner(t, ar.Options{OnBackground: func(event) { <-stuck }, Provider: assembled{
			agentFunc: func(_ context.Context, turn *ar.Turn, _ ar.Prompt) (ar.Outcome, error) {
				last = turn
				time.Sleep(time.Second)
				return ar.Outcome{}, nil
			},
			models: func() error { // the reply comes after what the agent says between turns
				time.Sleep(2 * time.Second)
				for i := range 200 {
					last.Emit(event{Type: ar.EventToolEnd, ID: strconv.Itoa(i), Output: strings.Repeat("x", 1<<17)})
				}
				return nil
			},
		}})
		stream(t, t.Context(), r)
		synctest.Wait()
		defer time.AfterFunc(time.Hour, func() { t.Error("Models still waits"); r.Close() }).Stop()
		if _, err := r.Models(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestCloseWaitsForOnBackground(t *testing.T) {
	for name, test := range map[string]struct {
		each      time.Duration
		closes    bool
		wantCalls int32
	}{
		"quick, so it gets all": {each: time.Millisecond, wantCalls: 200},
		"slow":                  {each: 300 * time.Millisecond, wantCalls: 4},
		"calling Close itself":  {closes: true, wantCalls: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var (
				r     *ar.Runner
				last  *ar.Turn
				calls atomic.Int32
			)
			ready := make(chan struct{})
			r = newRunner(t, ar.Options{Provider: acting(func(turn *ar.Turn, _ string) { last = turn }), OnBackground: func(event) {
				<-ready
				if time.Sleep(test.each); test.closes {
					defer r.Close()
				}
				calls.Add(1)
			}})
			agenttest.Collect(t, stream(t, t.Context(), r))
			for i := range 200 {
				last.Emit(event{Type: ar.EventTextDelta, ID: strconv.Itoa(i), Text: "late"})
			}
			close(ready)
			r.Close()
			atClose := calls.Load()
			if time.Sleep(time.Hour); atClose != test.wantCalls || calls.Load() != atClose {
				t.Errorf("%s: %d calls when Close returned and %d in the end, want %d", name, atClose, calls.Load(), test.wantCalls)
			}
		})
	}
}

// openTools opens n tools, which the returned turn's consumer has seen, and cancels.
func openTools(t *testing.T, n int) (seen []event, turn <-chan event) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	turn = stream(t, ctx, newRunner(t, ar.Options{Provider: acting(func(turn *ar.Turn, _ string) {
		for i := range n {
			turn.Emit(event{Type: ar.EventToolStart, ID: strconv.Itoa(i)})
		}
		<-turn.Interrupted()
	})}))
	for len(seen) <= n {
		seen = append(seen, <-turn)
	}
	return seen, turn
}

func TestEveryOpenToolEndsForAReaderThatPauses(t *testing.T) {
	for _, n := range []int{95, 96, 4096} {
		synctest.Test(t, func(t *testing.T) {
			events, turn := openTools(t, n)
			time.Sleep(2 * time.Second)
			for e := range turn {
				if events = append(events, e); len(events)%500 == 0 {
					time.Sleep(time.Minute)
				}
			}
			if err := agenttest.CheckEvents(events); err != nil {
				t.Errorf("%d tools: %.200v", n, err)
			}
		})
	}
}

func TestEndsThatNobodyReadsAreGivenUpAtLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, turn := openTools(t, 500)
		time.Sleep(2 * time.Hour)
		var events []event
		for e := range turn {
			events = append(events, e)
		}
		if last := events[len(events)-1]; len(events) > cap(turn) || !errors.Is(last.Error, ar.ErrCanceled) {
			t.Errorf("%d events, ending with %+v", len(events), last)
		}
	})
}

func TestCrashBeforeAnythingIsStored(t *testing.T) {
	sessions := 0
	r := newRunner(t, ar.Options{Provider: assembled{
		open: func(resume string) (ar.Session, error) {
			if resume != "" {
				return ar.Session{}, ar.Errorf(ar.ErrSessionNotFound, "not stored")
			}
			sessions++
			return ar.Session{ID: fmt.Sprint("s", sessions)}, nil
		},
		agentFunc: func(_ context.Context, turn *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
			if turn.Emit(text("words")); p.Text == "crash" {
				return crash()
			}
			return ar.Outcome{}, nil
		},
	}})
	_, err := r.Run(t.Context(), "crash")
	wantKind(t, err, ar.ErrCrashed, "killed")
	result, err := r.Run(t.Context(), "go")
	if err != nil || result.SessionID != "s2" || len(result.Notices) != 1 || !strings.Contains(result.Notices[0].Text, "first turn") {
		t.Errorf("got %+v, %v; want a new session and a notice of that", result, err)
	}

	// Once a turn has been completed, a fresh start would lose it.
	_, _ = r.Run(t.Context(), "crash")
	_, err = r.Run(t.Context(), "go")
	wantKind(t, err, ar.ErrSessionNotFound, "not stored")
}

func TestFreshStartIsReportedThoughItFailsAtFirst(t *testing.T) {
	answers := []error{nil, ar.Errorf(ar.ErrSessionNotFound, "not stored"), ar.Errorf(ar.ErrProvider, "offline"), nil}
	r := newRunner(t, ar.Options{Provider: assembled{
		open: func(string) (_ ar.Session, err error) {
			err, answers = answers[0], answers[1:]
			return ar.Session{ID: fmt.Sprint("s", len(answers))}, err
		},
		agentFunc: func(context.Context, *ar.Turn, ar.Prompt) (ar.Outcome, error) { return crash() },
	}})
	_, _ = r.Run(t.Context(), "go")
	_, err := r.Run(t.Context(), "go")
	wantKind(t, err, ar.ErrProvider, "offline")
	if result, _ := r.Run(t.Context(), "go"); len(result.Notices) != 1 || !strings.Contains(result.Notices[0].Text, "first turn") {
		t.Errorf("got %+v, want a notice of the new session", result)
	}
}

func TestAfterACrashTheStoredConversationSaysWhichSteersArrived(t *testing.T) {
	for name, test := range map[string]struct {
		stored []string
		err    error
		want   []string
	}{
		"the reverse of its word": {stored: []string{"go", "quiet"}, want: []string{"claimed"}},
		"in an earlier turn":      {stored: []string{"go", "quiet", "claimed", "go"}, want: []string{"claimed", "quiet"}},
		"within other words":      {stored: []string{"go", "unclaimed", "be quiet"}, want: []string{"claimed", "quiet"}},
		"joined to the prompt":    {stored: []string{"go\nclaimed\nquiet"}},
		"nothing is stored":       {err: ar.Errorf(ar.ErrSessionNotFound, "no"), want: []string{"claimed", "quiet"}},
		"it cannot be read":       {err: ar.Errorf(ar.ErrProvider, "no"), want: []string{"quiet"}},
	} {
		var r *ar.Runner
		r = newRunner(t, ar.Options{Provider: assembled{
			agentFunc: func(ctx context.Context, turn *ar.Turn, _ ar.Prompt) (ar.Outcome, error) {
				if err := cmp.Or(r.Steer(ctx, "claimed"), r.Steer(ctx, "quiet")); err != nil {
					t.Error(err)
				}
				(<-turn.Steers()).Delivered()
				return crash()
			},
			history: func(emit func(event)) error {
				for _, said := range test.stored {
					emit(event{Type: ar.EventUserMessage, Text: said})
				}
				return test.err
			},
		}})
		if result, _ := r.Run(t.Context(), "go"); !slices.Equal(result.Undelivered, test.want) {
			t.Errorf("%s: got %q, want %q", name, result.Undelivered, test.want)
		}
	}
}

func TestErrorsKeepTheirCause(t *testing.T) {
	gone := filepath.Join(t.TempDir(), "gone")
	for _, opts := range []ar.Options{{Dir: gone}, {ReadDirs: []string{gone}}, {Skills: []ar.Skill{{Path: gone}}}} {
		opts.Provider = emitting()
		if _, err := ar.Run(t.Context(), "go", opts); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v does not match fs.ErrNotExist", err)
		}
	}
	for _, cause := range []error{errors.New("the window was closed"), ar.Errorf(ar.ErrAuth, "another turn's")} {
		ctx, cancel := context.WithCancelCause(t.Context())
		_, err := ar.Run(ctx, "go", ar.Options{Provider: acting(func(*ar.Turn, string) { cancel(cause) })})
		if !errors.Is(err, cause) || !errors.Is(err, context.Canceled) || errors.Is(err, ar.ErrAuth) {
			t.Errorf("%v must match its cause and context.Canceled, and no other kind", err)
		}
	}
}

// launching is a provider whose Launch fails.
type launching struct {
	agentFunc
	err error
}

func (p launching) Launch(*ar.Host) (ar.Launch, error) { return ar.Launch{}, p.err }

func TestShortageAtLaunchIsRetryable(t *testing.T) {
	cause := ar.Errorf(ar.ErrUnsupported, "cannot read the settings: %w", &fs.PathError{Op: "open", Err: syscall.EMFILE})
	_, err := ar.Run(t.Context(), "go", ar.Options{Provider: launching{err: cause}})
	wantKind(t, err, ar.ErrProvider, "too many open files")
	if e, ok := errors.AsType[*ar.Error](err); !ok || !e.Retryable {
		t.Error("it is not retryable")
	}
}

func TestAnswerThatIsCutOffSaysSo(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Say(`{"count":`), agenttest.TokenLimit())
	_, err := ar.Run(t.Context(), "go", ar.Options{Provider: agent, OutputSchema: []byte(`{"type":"object"}`)})
	wantKind(t, err, ar.ErrInvalidOutput, "limit on output tokens (max_tokens)")
}

func TestPictureAloneIsAPrompt(t *testing.T) {
	var sent ar.Prompt
	provider := assembled{agentFunc: func(_ context.Context, _ *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
		sent = p
		return ar.Outcome{}, nil
	}}
	if _, err := ar.Run(t.Context(), " \n", ar.Options{Provider: provider}, ar.WithImage([]byte("GIF89a"))); err != nil || sent.Text != "" || len(sent.Images) != 1 {
		t.Errorf("got %v, and the agent %+v", err, sent)
	}
}
