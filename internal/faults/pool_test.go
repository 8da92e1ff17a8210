package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// A pooled test has options that name a pool, and a fake agent that may share its process.
type pooled struct {
	*testing.T
	opts ar.Options
}

func newPooled(t *testing.T, limit int, sharing *ar.Sharing) pooled {
	t.Parallel()
	opts := withHome(fake.Sharing(sharing), t.TempDir())
	opts.Pool = ar.NewPool(ar.PoolOptions{MaxProcesses: limit})
	t.Cleanup(func() { opts.Pool.Close() })
	return pooled{t, opts}
}

// start returns a runner in a folder of its own.
func (p pooled) start(changes ...func(*ar.Options)) fake.Runner {
	p.Helper()
	opts := p.opts
	opts.Dir = p.TempDir()
	for _, change := range changes {
		change(&opts)
	}
	return fake.Start(p, opts)
}

func (p pooled) wantAnswer(r fake.Runner, prompt, want string) {
	p.Helper()
	if result, err := r.Run(p.Context(), prompt); err != nil || result.Output != want {
		p.Errorf("%q was answered by %q and %v, want %q", prompt, result.Output, err, want)
	}
}

// busy starts a turn that runs until it is stopped, and returns what gives its last event.
func (p pooled) busy(r fake.Runner) (end func() event) {
	p.Helper()
	events, err := r.Stream(p.Context(), "busy hang")
	if err != nil {
		p.Fatal(err)
	}
	for e := range events {
		if e.Type == ar.EventTextDelta {
			break
		}
	}
	return func() (last event) {
		for last = range events { //nolint:revive // only the last one counts
		}
		return last
	}
}

// wantUndisturbed ends a busy turn, which must still have been running.
func (p pooled) wantUndisturbed(r fake.Runner, end func() event) {
	p.Helper()
	if err := r.Interrupt(p.Context()); err != nil {
		p.Error(err)
	}
	if last := end(); last.StopReason != ar.StopInterrupted {
		p.Errorf("the neighbour's turn ended with %v %v", last.StopReason, last.Error)
	}
}

func (p pooled) wantKind(err error, kind ar.ErrorKind, words string) {
	p.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		p.Errorf("got error %v, want %s with %q", err, kind, words)
	}
}

func (p pooled) awaitSleep(r fake.Runner) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); r.Status().State != ar.StateAsleep; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("the runner is still %s", r.Status().State)
		}
	}
}

func pid(r fake.Runner) int { return r.Status().PID }

func TestPoolSharesOnlyWhatIsEqual(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	first := p.start()
	changes := map[string]struct {
		change func(*ar.Options)
		shares bool
	}{
		"level":       {func(o *ar.Options) { o.Access = ar.AccessFull }, true},
		"prompt":      {func(o *ar.Options) { o.SystemPrompt = "Be brief." }, true},
		"environment": {func(o *ar.Options) { o.Env = append([]string{"KEY=other"}, o.Env...) }, false},
		"trust":       {func(o *ar.Options) { o.TrustProject = true }, false},
		"arguments":   {func(o *ar.Options) { o.ExtraArgs = []string{"--fast"} }, false},
		"descendants": {func(o *ar.Options) { o.KeepDescendants = true }, false},
		"no pool":     {func(o *ar.Options) { o.Pool = nil }, false},
		"handshake": {func(o *ar.Options) {
			o.OnQuestion = func(context.Context, ar.QuestionRequest) (ar.Answer, error) { return ar.Answer{}, nil }
		}, false},
	}
	for name, c := range changes {
		if shares := pid(p.start(c.change)) == pid(first); shares != c.shares {
			t.Errorf("with another %s, whether the process is shared is %v", name, shares)
		}
	}
}

func TestPoolKeepsExclusiveConversationsApart(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{Exclusive: "left"})
	first := p.start()
	right := p.start(func(o *ar.Options) { o.Provider = fake.Sharing(&ar.Sharing{Exclusive: "right"}).Provider })
	if pid(right) != pid(first) || pid(p.start()) == pid(first) {
		t.Error("a process is not shared by just those that have different values")
	}
	if err := first.Close(); err != nil || pid(p.start()) != pid(right) {
		t.Errorf("a value is not free once its conversation has been closed: %v", err)
	}
}

func TestPoolAvoidsAStaleCache(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	caching := func(name, digest string) fake.Runner {
		return p.start(func(o *ar.Options) {
			o.Provider = fake.Sharing(&ar.Sharing{Cached: map[string]string{name: digest}}).Provider
		})
	}
	first, other := caching("rules", "old"), caching("notes", "new")
	if pid(other) != pid(first) || pid(caching("notes", "new")) != pid(first) {
		t.Error("a process is not shared by those that agree with its cache")
	}
	if err := first.Close(); err != nil || pid(caching("rules", "new")) == pid(other) {
		t.Errorf("a conversation has joined a process whose cache is stale: %v", err)
	}
}

func TestPoolKeepsArgumentsInTheirFolder(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	p.opts.ExtraArgs = []string{"--config", "./settings"}
	dir := t.TempDir()
	inDir := func(o *ar.Options) { o.Dir = dir }
	if first := pid(p.start(inDir)); pid(p.start(inDir)) != first || pid(p.start()) == first {
		t.Error("a process with a relative argument is not for its one folder")
	}
}

func TestPoolKeepsNeighboursApart(t *testing.T) {
	p := newPooled(t, 1, &ar.Sharing{})
	var all sync.WaitGroup
	for i := range 20 {
		opts, word, allow := p.opts, fmt.Sprint("<", i, ">"), i%2 == 0
		opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
			return ar.Decision{Allow: allow}, nil
		}
		var wire strings.Builder
		opts.OnRaw = func(m ar.RawMessage) { wire.Write(m.Line) }
		all.Go(func() {
			want := word + map[bool]string{true: "allowed", false: "denied"}[allow] + word
			events, err := ar.Stream(t.Context(), word+" ask "+word, opts)
			if err != nil {
				t.Error(err)
				return
			}
			if got := turn(eventrules.Collect(t, events)).text(); got != want {
				t.Errorf("the answer is %q, want %q", got, want)
			}
			if others := strings.ReplaceAll(wire.String(), word, ""); strings.Contains(others, "<") {
				t.Errorf("OnRaw got a neighbour's line: %s", others)
			}
		})
	}
	all.Wait()
}

func TestPoolKeepsAProcessWarm(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	r := p.start()
	p.wantAnswer(r, "one", "one")
	was, id := pid(r), r.SessionID()
	r.Close()
	if _, err := ar.ListSessions(t.Context(), p.opts); err != nil {
		t.Error(err)
	}
	again := p.start(func(o *ar.Options) { o.SessionID = id })
	if p.wantAnswer(again, "two", "two"); pid(again) != was {
		t.Error("the conversation was resumed on a new process")
	}
	p.opts.SessionID = id
	_, err := ar.NewRunner(t.Context(), p.opts)
	p.wantKind(err, ar.ErrSessionBusy, id)
}

func TestUnreadTurnHoldsUpNoNeighbour(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	unread, neighbour := p.start(), p.start()
	events, err := unread.Stream(t.Context(), strings.Repeat("word ask ", 40)+"flood:20")
	if err != nil {
		t.Fatal(err)
	}
	for unread.Status().State == ar.StateRunning {
		p.wantAnswer(neighbour, "here", "here")
	}
	thought := 0
	for _, e := range turn(eventrules.Collect(t, events)).of(ar.EventThinkingDelta) {
		thought += len(e.Text)
	}
	if thought != 20<<20 {
		t.Errorf("the late reader got %d bytes of thought", thought)
	}
}

func TestUnreadTurnIsStoppedAtALimit(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	unread, neighbour := p.start(), p.start()
	end := p.busy(neighbour)
	events, err := unread.Stream(t.Context(), strings.Repeat("word ask ", 40)+"flood:130 hang")
	if err != nil {
		t.Fatal(err)
	}
	for unread.Status().State == ar.StateRunning {
		time.Sleep(5 * time.Millisecond)
	}
	p.wantKind(turn(eventrules.Collect(t, events)).err(), ar.ErrCanceled, "128 MiB")
	p.wantUndisturbed(neighbour, end)
}

func TestCloseAndCancelSpareNeighbours(t *testing.T) {
	p := newPooled(t, 0, &ar.Sharing{})
	neighbour, closed := p.start(), p.start()
	end, closedEnd := p.busy(neighbour), p.busy(closed)
	closed.Close()
	p.wantKind(closedEnd().Error, ar.ErrCanceled, "closed")

	// The agent may still open this one, so the process takes nobody new.
	p.opts.Dir = filepath.Join(t.TempDir(), "slow")
	if err := os.Mkdir(p.opts.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stuck := p.opts
	stuck.OnRaw = func(m ar.RawMessage) {
		if strings.Contains(string(m.Line), "session/new") {
			cancel()
		}
	}
	_, err := ar.NewRunner(ctx, stuck)
	p.wantKind(err, ar.ErrCanceled, "")
	if pid(p.start()) == pid(neighbour) {
		t.Error("a new runner is on the process that has not answered")
	}
	p.wantUndisturbed(neighbour, end)
}

func TestSharedProcessThatEndsCrashesItsTurns(t *testing.T) {
	for _, prompt := range []string{"exit", "stick"} {
		t.Run(prompt, func(t *testing.T) {
			p := newPooled(t, 1, &ar.Sharing{})
			running, idle, culprit := p.start(), p.start(), p.start()
			p.wantAnswer(running, "one", "one")
			p.wantAnswer(idle, "one", "one")
			was, ids, end := pid(idle), running.SessionID()+idle.SessionID(), p.busy(running)

			_, _ = culprit.Run(t.Context(), prompt)
			culprit.Close()
			if failure := end().Error; failure == nil || failure.Kind != ar.ErrCrashed || !failure.Retryable {
				t.Errorf("the running turn ended with %+v", failure)
			}
			p.wantAnswer(running, "two", "two")
			p.wantAnswer(idle, "two", "two")
			if pid(idle) == was || pid(idle) != pid(running) || running.SessionID()+idle.SessionID() != ids {
				t.Error("the two have not resumed on one new process")
			}
		})
	}
}

func TestProcessIsReplacedOnceIdle(t *testing.T) {
	var tooLarge sync.Map
	for cause, prompt := range map[string]string{"size": "grow", "login": "refuse"} {
		t.Run(cause, func(t *testing.T) {
			p := newPooled(t, 0, &ar.Sharing{MaxMemory: func(int) int64 {
				if _, is := tooLarge.LoadAndDelete(t.Name()); is {
					return 1 << 20
				}
				return 1 << 40
			}})
			running, idle, culprit := p.start(), p.start(), p.start()
			p.wantAnswer(culprit, "one", "one")
			was, end := pid(idle), p.busy(running)
			if cause == "size" {
				tooLarge.Store(t.Name(), true)
			}
			_, _ = culprit.Run(t.Context(), prompt)
			p.awaitSleep(idle)
			if p.wantAnswer(culprit, "two", "two"); pid(culprit) == was || pid(running) != was {
				t.Error("the idle runner has not moved, or the busy one has")
			}
			p.wantUndisturbed(running, end)
			if p.wantAnswer(running, "two", "two"); pid(running) != pid(culprit) {
				t.Error("the busy runner has not followed")
			}
		})
	}
}

func TestRetiredProcessServesOnAtTheLimit(t *testing.T) {
	p := newPooled(t, 1, &ar.Sharing{})
	running, other, culprit := p.start(), p.start(), p.start()
	p.wantAnswer(other, "one", "one")
	was, end := pid(other), p.busy(running)
	_, _ = culprit.Run(t.Context(), "refuse")
	if p.wantAnswer(other, "two", "two"); pid(other) != was {
		t.Error("there are two processes")
	}
	p.wantUndisturbed(running, end)
	for _, r := range []fake.Runner{running, other, culprit} {
		p.awaitSleep(r)
	}
}

func TestFailedFirstTurnHoldsNoRoom(t *testing.T) {
	p := newPooled(t, 1, nil)
	failed := p.start()
	_, err := failed.Run(t.Context(), "refuse")
	p.wantKind(err, ar.ErrAuth, "")
	p.wantAnswer(p.start(), "one", "one")
	p.wantAnswer(failed, "two", "two")
}

func TestLongestIdleSleepsAtTheLimit(t *testing.T) {
	p := newPooled(t, 2, nil)
	first, second := p.start(), p.start()
	p.wantAnswer(second, "one", "one")
	p.wantAnswer(first, "one", "one")
	id := second.SessionID()
	time.Sleep(time.Second) // for which a runner that has just started is spared

	third := p.start()
	if first.Status().State != ar.StateIdle || second.Status().State != ar.StateAsleep {
		t.Errorf("the first is %s and the second %s", first.Status().State, second.Status().State)
	}
	if p.wantAnswer(second, "two", "two"); second.SessionID() != id || first.Status().State != ar.StateAsleep || pid(third) == 0 {
		t.Error("the second has not resumed in the place of the first")
	}
}

func TestStartWaitsWhileNoneIsIdle(t *testing.T) {
	for name, sharing := range map[string]*ar.Sharing{"shared": {}, "own": nil} {
		t.Run(name, func(t *testing.T) {
			p := newPooled(t, 1, sharing)
			running := p.start()
			end := p.busy(running)
			p.opts.TrustProject = true // so that it cannot share
			waiting := p.opts
			waiting.StartTimeout = time.Nanosecond // which the wait is no part of
			ctx, cancel := context.WithTimeoutCause(t.Context(), 200*time.Millisecond, errors.New("the host's deadline"))
			defer cancel()
			_, err := ar.NewRunner(ctx, waiting)
			p.wantKind(err, ar.ErrTimeout, "the host's deadline")

			answered := make(chan error)
			go func() {
				_, err := ar.Run(t.Context(), "next", p.opts)
				answered <- err
			}()
			p.wantUndisturbed(running, end)
			if err := <-answered; err != nil || running.Status().State != ar.StateAsleep {
				t.Errorf("the start that waited got %v, and the other runner is %s", err, running.Status().State)
			}
		})
	}
}

// A changedLaunch is a provider whose launches pass through change, which gets their number.
type changedLaunch struct {
	ar.Provider
	count  *int
	change func(n int, launch *ar.Launch)
}

func (c changedLaunch) Launch(h *ar.Host) (ar.Launch, error) {
	launch, err := c.Provider.Launch(h)
	*c.count++
	c.change(*c.count, &launch)
	return launch, err
}

func TestSecondAttemptWaitsForRoomWithNoTimeout(t *testing.T) {
	p := newPooled(t, 1, nil)
	var neighbourEnds sync.WaitGroup
	defer neighbourEnds.Wait()
	opts := p.opts
	opts.StartTimeout = 5 * time.Second
	opts.Provider = changedLaunch{p.opts.Provider, new(0), func(n int, launch *ar.Launch) {
		switch n {
		case 1:
			launch.Connect = func(context.Context, io.ReadWriteCloser) (ar.Agent, error) {
				return nil, errors.New("database is locked")
			}
		case 2:
			neighbour := p.start()
			end := p.busy(neighbour)
			neighbourEnds.Go(func() {
				time.Sleep(opts.StartTimeout)
				p.wantUndisturbed(neighbour, end)
			})
		}
	}}
	p.wantAnswer(fake.Start(p, opts), "one", "one")
}

func TestStartThatWaitedIsPlacedByItsLatestLaunch(t *testing.T) {
	p := newPooled(t, 1, &ar.Sharing{Exclusive: "left"})
	left := p.start()
	right := p.start(func(o *ar.Options) { o.Provider = fake.Sharing(&ar.Sharing{Exclusive: "right"}).Provider })
	was, end := pid(right), p.busy(right)

	var neighbours sync.WaitGroup
	defer neighbours.Wait()
	opts := p.opts
	opts.Provider = changedLaunch{p.opts.Provider, new(0), func(n int, launch *ar.Launch) {
		if n == 1 {
			time.AfterFunc(time.Second, func() { left.Close() }) // by when the start is waiting
			return
		}
		launch.Sharing = new(*launch.Sharing)
		launch.Sharing.Exclusive = "right"
		if n == 2 {
			neighbours.Go(func() { p.wantUndisturbed(right, end) })
		}
	}}
	if pid(fake.Start(p, opts)) == was {
		t.Error("two conversations with one exclusive value are on a process")
	}
}

func TestClosingAPoolEndsAllInIt(t *testing.T) {
	p := newPooled(t, 1, &ar.Sharing{})
	running, idle := p.start(), p.start()
	end := p.busy(running)
	process, err := os.FindProcess(pid(idle))
	if err != nil {
		t.Fatal(err)
	}
	waiting, waited := p.opts, make(chan error)
	waiting.TrustProject = true
	go func() {
		_, err := ar.ListSessions(t.Context(), waiting)
		waited <- err
	}()
	select {
	case err := <-waited:
		t.Fatal("the request did not wait for room:", err)
	case <-time.After(200 * time.Millisecond):
	}

	p.opts.Pool.Close()
	if process.Kill() == nil {
		t.Error("the process has outlived its pool")
	}
	p.wantKind(end().Error, ar.ErrCanceled, "the pool was closed")
	p.wantKind(<-waited, ar.ErrCanceled, "the pool was closed")
	_, err = idle.Run(t.Context(), "more")
	p.wantKind(err, ar.ErrCanceled, "the pool was closed")
	_, err = ar.Run(t.Context(), "more", p.opts)
	p.wantKind(err, ar.ErrCanceled, "the pool was closed")
}
