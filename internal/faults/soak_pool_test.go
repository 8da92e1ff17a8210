//go:build soak && linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/fake"
)

// A crowd is the runners that have the same launch, and so can share a process.
type crowd struct {
	sharing *ar.Sharing // nil if each needs a process of its own
	// violent runners kill their process. No turn of any other crowd may crash.
	violent bool
}

// crowds are more than the pool has processes.
var crowds = []crowd{
	{sharing: &ar.Sharing{Key: "a"}},
	{sharing: &ar.Sharing{Key: "b"}},
	{sharing: &ar.Sharing{Key: "c"}},
	{sharing: &ar.Sharing{Key: "d"}, violent: true},
	{sharing: &ar.Sharing{Key: "e"}, violent: true},
	{},
}

const soakMaxProcesses = 4

// A poolSoak counts what happened, to show that the play reached it.
type poolSoak struct {
	mu     sync.Mutex // guards the fields below
	counts map[string]int
	users  map[int]int // the seed of the latest runner on each process
}

func (s *poolSoak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

// noteStatus counts a runner that sleeps, or that has followed another on a process.
func (s *poolSoak) noteStatus(seed int, status ar.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other, used := s.users[status.PID]; status.PID == 0 {
		s.counts["asleep"]++
	} else if used && other != seed {
		s.counts["shared"]++
	}
	s.users[status.PID] = seed
}

// TestSoakPool is run by scripts/soak.
func TestSoakPool(t *testing.T) {
	const runners, turns = 100, 100
	s, dir := &poolSoak{counts: map[string]int{}, users: map[int]int{}}, t.TempDir()
	checkLeaks(t, func() {
		pool := ar.NewPool(ar.PoolOptions{MaxProcesses: soakMaxProcesses})
		defer pool.Close()
		heapBefore := heap()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		var watching sync.WaitGroup
		watching.Go(func() { watchLimit(ctx, t) })

		group, playing := errgroup.WithContext(ctx)
		for seed := range runners {
			c := crowds[seed%len(crowds)]
			opts := withHome(fake.Sharing(c.sharing), dir)
			opts.Pool, opts.Dir = pool, t.TempDir()
			opts.SleepAfter = []time.Duration{0, 0, 10 * time.Millisecond, 50 * time.Millisecond, time.Second}[seed%5]
			group.Go(func() error { return s.play(playing, c, opts, seed, turns) })
		}
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
		cancel()
		watching.Wait()
		if grown := heap() - heapBefore; grown > heapSlack {
			t.Errorf("the pool holds %.1f MiB with no runner left", grown)
		}
	})
	t.Log(s.counts)
	for _, what := range []string{"shared", "asleep", "completed", "canceled", "interrupted", "crashed", "auth"} {
		if s.counts[what] == 0 {
			t.Errorf("no turn was counted as %s", what)
		}
	}
}

// watchLimit fails if more agents run at once than the pool may have.
func watchLimit(ctx context.Context, t *testing.T) {
	isNoAgent := func(cmdline string) bool {
		words, _ := os.ReadFile(cmdline)
		return len(words) == 0 || bytes.Contains(words, []byte("agentrunner-watchdog")) || bytes.Contains(words, []byte("-test.run"))
	}
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		// Those that are still there at a second look all ran between the two.
		if agents := slices.DeleteFunc(slices.DeleteFunc(all, isNoAgent), isNoAgent); len(agents) > soakMaxProcesses {
			t.Errorf("%d agents run at once", len(agents))
			return
		}
	}
}

// play takes turns on one runner, and on another whenever that is closed. Half
// of those resume the conversation.
func (s *poolSoak) play(ctx context.Context, c crowd, opts ar.Options, seed, turns int) error {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	opts.OnPermission = func(context.Context, ar.PermissionRequest) (ar.Decision, error) {
		return ar.Decision{Allow: seed%2 == 0}, nil
	}
	verdict := []string{"allowed", "denied"}[seed%2]
	for n := 0; n < turns; {
		r, err := ar.NewRunner(ctx, opts)
		if failure, ok := errors.AsType[*ar.Error](err); ok && c.violent && failure.Kind == ar.ErrCrashed {
			continue
		} else if err != nil {
			return fmt.Errorf("start runner %d: %w", seed, err)
		}
		known := opts.SessionID // the conversation that must survive whatever happens
		for closed := false; !closed && n < turns && err == nil; n++ {
			time.Sleep(time.Duration(random.ExpFloat64() * float64(10*time.Millisecond)))
			s.noteStatus(seed, r.Status())
			p := newPoolPlay(random, c, fmt.Sprintf("t%d.%d:", seed, n), verdict)
			var end string
			end, err = p.run(ctx, r)
			s.count(end)
			if id := r.SessionID(); known != "" && id != known {
				err = errors.Join(err, fmt.Errorf("%+v: the conversation was %q, and is %q", p, known, id))
			} else if end == "completed" {
				known = id
			}
			closed = p.stop == "close"
		}
		if r.Close(); err != nil {
			return err
		}
		opts.SessionID = []string{"", known}[random.IntN(2)]
	}
	return nil
}

// A poolPlay is one turn on [fake.Sharing].
type poolPlay struct {
	words     []string
	want      string // the text of the whole turn
	stop      string // how the host ends the turn, if it does
	stopAfter time.Duration
	mayCrash  bool
}

func newPoolPlay(random *rand.Rand, c crowd, tag, verdict string) poolPlay {
	p := poolPlay{mayCrash: c.violent, stopAfter: time.Duration(random.ExpFloat64() * float64(4*time.Millisecond))}
	for i := range 1 + random.IntN(20) {
		word, said := tag+strconv.Itoa(i), tag+strconv.Itoa(i)
		if random.IntN(10) == 0 {
			word, said = "ask", verdict
		}
		p.words, p.want = append(p.words, word), p.want+said
	}
	switch n := random.IntN(200); {
	case n < 40:
		p.stop = []string{"cancel", "cancel", "interrupt", "interrupt", "close"}[n%5]
		if n%2 == 0 {
			p.words = append(p.words, "hang")
		}
	case n == 40:
		p.words = append(p.words, "refuse") // which has the process replaced
	case n == 41:
		p.words = append(p.words, "flood:1")
	case n == 42 && c.violent:
		p.words = append(p.words, "exit")
	case n == 43 && c.violent:
		p.words = append(p.words, "stick")
	case n == 44 && c.violent:
		p.stop = "kill"
	}
	return p
}

// run plays a turn, and returns how it ended and how it broke the rules.
func (p poolPlay) run(ctx context.Context, r *ar.Runner) (end string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ch, err := r.Stream(ctx, strings.Join(p.words, " "))
	if err != nil {
		return "", err
	}
	var host sync.WaitGroup
	host.Go(func() {
		time.Sleep(p.stopAfter)
		if p.stop != "kill" {
			stopTurn(ctx, cancel, r, p.stop)
		} else if pid := r.Status().PID; pid != 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	var events turn
	for e := range ch {
		events = append(events, e)
	}
	host.Wait()
	end = string(events.last().StopReason)
	if failure := events.last().Error; failure != nil {
		end = string(failure.Kind)
	}
	if err := errors.Join(agenttest.CheckEvents(events), p.check(end, events.text())); err != nil {
		return end, fmt.Errorf("%+v ended with %+v:\n%w", p, events.last(), err)
	}
	return end, nil
}

// check checks that the turn has its own words and no neighbour's, and ended for
// a reason that was in the play.
func (p poolPlay) check(end, text string) error {
	text = strings.Join(strings.Fields(text), "")
	// A request that comes as the turn stops is denied.
	if stopped := end != "completed"; text != p.want && (!stopped || !isPartOf(text, p.want)) {
		return fmt.Errorf("the text is %q", text)
	}
	// The fake keeps a cancel that came too late for an earlier turn, and ends a hang with it.
	natural := map[string]string{"hang": "interrupted", "exit": "-", "refuse": "auth"}[p.words[len(p.words)-1]]
	asked := map[string]string{"cancel": "canceled", "close": "canceled", "interrupt": "interrupted"}[p.stop]
	if end == natural || natural == "" && end == "completed" || end == asked || end == "crashed" && p.mayCrash {
		return nil
	}
	return errors.New("nothing called for that end")
}

// isPartOf reports whether want starts with text, whatever the verdicts in them.
func isPartOf(text, want string) bool {
	verdicts := strings.NewReplacer("allowed", "", "denied", "")
	return strings.HasPrefix(verdicts.Replace(want), verdicts.Replace(text))
}
