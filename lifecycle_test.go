package agentrunner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

// dice are a seeded source that goroutines can share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(sides)
}

func (d *dice) pause() time.Duration { return time.Duration(d.roll(2000)) * time.Millisecond }

func (d *dice) sleep(ctx context.Context) error {
	select {
	case <-time.After(d.pause()):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unreliable is a provider whose every step takes time and may fail. It fails
// the test if the runner breaks its side of the contract.
type unreliable struct {
	agentFunc
	*dice
	t         *testing.T
	processes atomic.Int32
}

func (*unreliable) Capabilities() ar.Capabilities {
	return ar.Capabilities{Resume: true, Steer: true, ListModels: true, SetModel: true, Effort: true, Commands: true}
}

func (u *unreliable) Launch(h *ar.Host) (ar.Launch, error) {
	return ar.Launch{InProcess: true, Connect: func(ctx context.Context, _ io.ReadWriteCloser) (ar.Agent, error) {
		if err := u.step(ctx); err != nil {
			return nil, err
		}
		if u.processes.Add(1) > 1 {
			u.t.Error("a second process was started")
		}
		return &unreliableAgent{unreliable: u, host: h}, nil
	}}, nil
}

func (u *unreliable) step(ctx context.Context) error {
	if err := u.sleep(ctx); err != nil {
		return err
	}
	switch u.roll(12) {
	case 0:
		return ar.Errorf(ar.ErrCrashed, "it died")
	case 1, 2:
		return ar.Errorf(ar.ErrProvider, "it refused")
	}
	return nil
}

type unreliableAgent struct {
	*unreliable
	host                        *ar.Host
	busy, closed, settingAccess atomic.Bool
}

// alone marks a call that must not overlap another such, nor follow Close.
func (a *unreliableAgent) alone(call string) (done func()) {
	if a.busy.Swap(true) || a.closed.Load() {
		a.t.Errorf("%s was called on an agent that is busy or closed", call)
	}
	return func() { a.busy.Store(false) }
}

func (a *unreliableAgent) Open(ctx context.Context) (ar.Session, error) {
	defer a.alone("Open")()
	return ar.Session{ID: "s1"}, a.step(ctx)
}

func (a *unreliableAgent) Configure(ctx context.Context, _, _ string) error {
	defer a.alone("Configure")()
	return a.step(ctx)
}

func (a *unreliableAgent) Models(ctx context.Context) ([]ar.Model, error) { return nil, a.step(ctx) }

func (a *unreliableAgent) Commands(ctx context.Context) ([]ar.Command, error) {
	return nil, a.step(ctx)
}

func (a *unreliableAgent) SetAccess(ctx context.Context, _ ar.Access) (bool, error) {
	if a.settingAccess.Swap(true) {
		a.t.Error("two calls of SetAccess overlap")
	}
	defer a.settingAccess.Store(false)
	return a.roll(2) == 0, a.step(ctx)
}

func (a *unreliableAgent) Prompt(ctx context.Context, t *ar.Turn, p ar.Prompt) (ar.Outcome, error) {
	defer a.alone("Prompt")()
	t.Emit(event{Type: ar.EventToolStart, ID: p.Text})
	t.Emit(text(p.Text))
	a.host.Background.Emit(text("aside"))
	switch a.roll(8) {
	case 0: // it ignores a stop
		<-ctx.Done()
	case 1:
		<-t.Interrupted()
	}
	return ar.Outcome{}, a.step(ctx)
}

func (a *unreliableAgent) Close() error {
	defer a.alone("Close")()
	a.closed.Store(true)
	a.processes.Add(-1)
	return nil
}

// stateLog is a log handler that keeps one runner's transitions.
type stateLog struct {
	slog.Handler
	steps []string
}

func (l *stateLog) Enabled(context.Context, slog.Level) bool { return true }
func (l *stateLog) WithAttrs([]slog.Attr) slog.Handler       { return l }

func (l *stateLog) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "state" { // these come under the runner's lock
		var states []string
		for attr := range r.Attrs {
			states = append(states, attr.Value.String())
		}
		l.steps = append(l.steps, strings.Join(states, " → "))
	}
	return nil
}

// callAtRandom makes one call of a host's, with a context that may end early.
func callAtRandom(t *testing.T, d *dice, r *ar.Runner, tag string) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*d.pause())
	defer cancel()
	var err error
	switch d.roll(28) {
	case 0:
		err = r.Close()
	case 1, 2:
		err = r.Interrupt(ctx)
	case 3, 4:
		if err = r.Steer(ctx, tag+"steer"); errors.Is(err, ar.ErrNotDelivered) {
			err = nil
		}
	case 5, 6, 7:
		_, err = r.Models(ctx)
	case 8, 9, 10:
		err = r.SetModel(ctx, tag)
	case 11, 12:
		err = r.SetEffort(ctx, tag)
	case 13, 14:
		err = r.SetAccess(ctx, []ar.Access{ar.AccessReadOnly, ar.AccessFull}[d.roll(2)])
	case 15:
		_, err = r.Commands(ctx)
	case 16:
		if s := r.Status(); s.State == "" {
			t.Errorf("the status is %+v", s)
		}
	default:
		var events <-chan event
		if events, err = r.Stream(ctx, tag); err != nil {
			break
		}
		for _, e := range agenttest.Collect(t, events) {
			if e.Type == ar.EventTextDelta && e.Text != tag && !strings.HasSuffix(e.Text, "steer") {
				t.Errorf("turn %s got the text %q", tag, e.Text)
			}
		}
	}
	if _, typed := errors.AsType[*ar.Error](err); err != nil && !typed {
		t.Errorf("an error with no kind: %v", err)
	}
}

// The bubble also fails the test on a deadlock, or a goroutine that is left.
func TestRandomCallsAndFaultsTakeEveryTransition(t *testing.T) {
	taken := map[string]bool{}
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			d, log := &dice{source: rand.New(rand.NewPCG(seed, 0))}, &stateLog{}
			provider := &unreliable{dice: d, t: t}
			var closed atomic.Bool
			r, err := ar.NewRunner(t.Context(), ar.Options{Provider: provider, Logger: slog.New(log), SleepAfter: d.pause(), OnBackground: func(event) {
				if closed.Load() {
					t.Error("OnBackground was called after Close")
				}
				time.Sleep(d.pause() / 4)
			}})
			if err == nil {
				var hosts sync.WaitGroup
				for host := range 3 {
					hosts.Go(func() {
						for call := range 10 {
							time.Sleep(d.pause())
							callAtRandom(t, d, r, fmt.Sprintf("%d.%d", host, call))
						}
					})
				}
				hosts.Wait()
				r.Close()
			}
			closed.Store(true)
			time.Sleep(time.Minute)
			if provider.processes.Load() != 0 || log.steps[len(log.steps)-1] != "closing → closed" {
				t.Errorf("seed %d left a process, or did not close: %q", seed, log.steps)
			}
			for _, step := range log.steps {
				taken[step] = true
			}
		})
	}
	if diff := cmp.Diff(documentedTransitions(t), slices.Sorted(maps.Keys(taken))); diff != "" {
		t.Errorf("transitions (-documented +taken):\n%s", diff)
	}
}

// documentedTransitions reads the table of states, whose last column has the next ones.
func documentedTransitions(t *testing.T) (steps []string) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range regexp.MustCompile(`(?m)^\| \*\*(\w+)\*\* \|.*\| ([a-z, ]+) \|$`).FindAllStringSubmatch(string(page), -1) {
		for next := range strings.SplitSeq(row[2], ", ") {
			steps = append(steps, row[1]+" → "+next)
		}
	}
	slices.Sort(steps)
	return steps
}
