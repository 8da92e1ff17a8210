package faults

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/claude"
	"github.com/agentrunner/agentrunner/codex"
	"github.com/agentrunner/agentrunner/internal/fake"
	"github.com/agentrunner/agentrunner/pi"
)

// The bounds that the docs promise.
const (
	crashBound = 2 * time.Second
	stopBound  = 10 * time.Second
)

// The fake reports tools that it has not asked about, as an agent behind a gate does.
var providers = map[string]ar.Provider{fake.ACP: acp.Provider{Gated: true}, fake.Claude: claude.Provider{}, fake.Codex: codex.Provider{}, fake.Pi: pi.Provider{}}

// A fault is an agent that misbehaves, and the right result.
type fault struct {
	name string
	on   []string // the protocols where it can occur; nil is all
	// alone is for one that takes all the processor, or needs its share on time.
	alone bool
	// virtual is for one that is about time, and not about a process. Its agent
	// runs on a pipe under testing/synctest, and not in a child process.
	virtual bool
	// early is for one that waits out real grace periods, while the others run.
	early bool
	agent func(a *fake.Agent)
	check func(t *trial)
}

func on(protocols ...string) []string { return protocols }

func allFaults() []fault {
	return slices.Concat(leaks, falseSuccesses, badResumes, endlessTurns, boundaries, requests, launches,
		framing, cancels, channels, texts, drift, pipes, usage)
}

func TestMain(m *testing.M) {
	helperMain()
	fake.Main(func(script string, a *fake.Agent) {
		if script == "chaos" {
			chaos(a)
		}
		faults := allFaults()
		faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == script })].agent(a)
	})
	goleak.VerifyTestMain(m)
}

func TestFaults(t *testing.T) {
	inherit(t)
	var early sync.WaitGroup
	defer early.Wait()
	launch(t, &early, 16, func(f fault) bool { return f.early })
	var others sync.WaitGroup
	launch(t, &others, 16, func(f fault) bool { return !f.early && !f.alone }) // most of them only wait
	others.Wait()
	launch(t, &others, 1, func(f fault) bool { return f.alone })
	others.Wait()
}

// launch starts the chosen faults on each of their protocols, width at a time.
func launch(t *testing.T, wg *sync.WaitGroup, width int, chosen func(fault) bool) {
	slots := make(chan struct{}, width)
	for _, f := range allFaults() {
		for _, protocol := range fake.Protocols() {
			if !chosen(f) || f.on != nil && !slices.Contains(f.on, protocol) {
				continue
			}
			slots <- struct{}{}
			wg.Go(func() {
				defer func() { <-slots }()
				t.Run(f.name+"/"+protocol, func(t *testing.T) { f.run(t, protocol) })
			})
		}
	}
}

func (f fault) run(t *testing.T, protocol string) {
	if !f.virtual {
		f.check(newTrial(t, protocol, f.name))
		return
	}
	synctest.Test(t, func(t *testing.T) {
		trial := newTrial(t, protocol, f.name)
		trial.opts.Provider = fake.InProcess(t, trial.opts.Provider, f.agent)
		f.check(trial)
	})
}

type event = ar.CodingAgentEvent

// A trial is one fault on one protocol.
type trial struct {
	*testing.T
	ctx      context.Context
	protocol string
	opts     ar.Options
}

func newTrial(t *testing.T, protocol, script string) *trial {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	opts := fake.Options(providers[protocol], script)
	opts.Dir = t.TempDir()
	return &trial{t, ctx, protocol, withHome(opts, t.TempDir())}
}

// withHome keeps an agent apart from the user's files, and from other fakes,
// whose conversations have the same id.
func withHome(opts ar.Options, home string) ar.Options {
	opts.Env = append(slices.Clip(opts.Env), "HOME="+home, "USERPROFILE="+home)
	return opts
}

func (t *trial) runner() *ar.Runner {
	t.Helper()
	r, err := ar.NewRunner(t.ctx, withHome(t.opts, t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// A turn is the events of one, which have been checked against the rules.
type turn []event

func (t *trial) turn(r *ar.Runner, prompt string) turn {
	t.Helper()
	return t.watch(t.ctx, r, prompt, func(event) {})
}

// watch runs a turn, and shows each event to see as it comes.
func (t *trial) watch(ctx context.Context, r *ar.Runner, prompt string, see func(event)) (events turn) {
	t.Helper()
	ch, err := r.Stream(ctx, prompt)
	if err != nil {
		t.Fatal(err)
	}
	for e := range ch {
		events = append(events, e)
		see(e)
	}
	if err := agenttest.CheckEvents(events); err != nil {
		t.Fatal(err)
	}
	return events
}

// at calls act at the first event of a type.
func at(kind ar.EventType, act func()) func(event) {
	once := sync.OnceFunc(act)
	return func(e event) {
		if e.Type == kind {
			once()
		}
	}
}

func (events turn) last() event { return events[len(events)-1] }

func (events turn) of(kind ar.EventType) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.Type != kind })
}

func (events turn) text() string {
	var b strings.Builder
	for _, e := range events.of(ar.EventTextDelta) {
		b.WriteString(e.Text)
	}
	return b.String()
}

func (events turn) err() error {
	if err := events.last().Error; err != nil {
		return err
	}
	return nil
}

// wantText checks that a turn streamed this text and no other, and completed.
func (t *trial) wantText(events turn, want string) {
	t.Helper()
	if got := events.text(); got != want || events.last().StopReason != ar.StopCompleted {
		t.Errorf("got %.200q (%d bytes), %q, %v; want %.200q (%d bytes)", got, len(got), events.last().StopReason, events.err(), want, len(want))
	}
}

func (t *trial) wantStop(events turn, want ar.StopReason) {
	t.Helper()
	if got := events.last().StopReason; got != want {
		t.Errorf("stopped with %q, %v; want %q", got, events.err(), want)
	}
}

func (t *trial) wantError(err error, kind ar.ErrorKind, words ...string) ar.Error {
	t.Helper()
	e, ok := errors.AsType[*ar.Error](err)
	if !ok || e.Kind != kind || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(e.Message, w) }) {
		t.Fatalf("got error %v, want %s with %q", err, kind, words)
	}
	return *e
}

func (t *trial) within(bound time.Duration, since time.Time) {
	t.Helper()
	if took := time.Since(since); took > bound {
		t.Errorf("took %v, and the bound is %v", took, bound)
	}
}

// says is the check that one turn streams this text.
func says(want string) func(*trial) {
	return func(t *trial) { t.wantText(t.turn(t.runner(), "go"), want) }
}

// note appends to a file in the agent's folder, and returns how many notes it has.
func note(name, text string) int {
	f, _ := os.OpenFile(name, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	_, _ = f.WriteString(strings.TrimSpace(text) + "\n")
	f.Close()
	all, _ := os.ReadFile(name)
	return strings.Count(string(all), "\n")
}

// notes returns what the agent has noted.
func (t *trial) notes(name string) string {
	all, _ := os.ReadFile(filepath.Join(t.opts.Dir, name))
	return string(all)
}

// record notes every message in the file "wire", and the arguments before them.
func record(a *fake.Agent) {
	note("wire", strings.Join(os.Args[1:], " "))
	a.Intercept = func(m fake.Message) bool {
		note("wire", m.Line)
		return false
	}
}

func forever() { time.Sleep(time.Hour) }
