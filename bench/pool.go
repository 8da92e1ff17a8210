package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
)

// poolTargets has the CLIs that share processes. Each limit is a ratio to the
// same without a pool.
var poolTargets = map[string]struct{ memory, firstTurn float64 }{
	"codex":    {3, 1.0 / 3},
	"opencode": {10, 1.0 / 2},
	"gemini":   {3, 1.0 / 3},
	"copilot":  {3, 1.0 / 3},
	"qwen":     {3, 1.0 / 3},
}

func sharingCLIs() []agentrunner.Provider {
	return slices.DeleteFunc(scriptable(), func(p agentrunner.Provider) bool {
		_, shares := poolTargets[p.Info().ID]
		return !shares
	})
}

// inNewFolder returns options for a conversation in an empty folder. The pool may be nil.
func (s *stage) inNewFolder(pool *agentrunner.Pool) (opts agentrunner.Options, err error) {
	opts = s.opts
	opts.Pool = pool
	opts.Dir, err = os.MkdirTemp(filepath.Dir(s.opts.Dir), "project-")
	return opts, err
}

// openConversation returns a runner that has taken one turn in a folder of its own.
func (s *stage) openConversation(ctx context.Context, pool *agentrunner.Pool) (*agentrunner.Runner, error) {
	opts, err := s.inNewFolder(pool)
	if err != nil {
		return nil, err
	}
	r, err := agentrunner.NewRunner(ctx, opts)
	if err != nil {
		return nil, err
	}
	if _, err := s.firstText(ctx, ours{r}, time.Now()); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// warmPool measures what a pool saves once it has a process.
func (b *bench) warmPool(ctx context.Context) error {
	return b.onEachCLI(ctx, sharingCLIs(), func(id string, s *stage) error {
		pool := agentrunner.NewPool(agentrunner.PoolOptions{})
		defer pool.Close()
		if _, err := s.openConversation(ctx, pool); err != nil {
			return err
		}
		for _, c := range []struct {
			what  string
			with  func(context.Context, *agentrunner.Pool) contender
			limit float64
		}{
			{"A new conversation's first text", s.firstTurn, poolTargets[id].firstTurn},
			{"ListSessions", s.listSessions, 0},
			{"History", s.history, 0},
		} {
			m, err := b.compareSlow(c.with(ctx, pool), c.with(ctx, nil))
			if err != nil {
				return fmt.Errorf("%s: %w", c.what, err)
			}
			b.add(timeRow(c.what+" in a warm pool, "+id, m[0].took, "no pool", m[1].took, c.limit))
		}
		return nil
	})
}

func (s *stage) firstTurn(ctx context.Context, pool *agentrunner.Pool) contender {
	return s.start(ctx, func() (agentrunner.Options, error) {
		time.Sleep(settle)
		return s.inNewFolder(pool)
	})
}

func (s *stage) listSessions(ctx context.Context, pool *agentrunner.Pool) contender {
	opts := s.opts
	opts.Pool = pool
	isRecorded := func(info agentrunner.SessionInfo) bool { return info.ID == s.recording.session }
	return costOf(func() error {
		listed, err := agentrunner.ListSessions(ctx, opts)
		if err == nil && !slices.ContainsFunc(listed, isRecorded) {
			return errors.New("the stored conversation is not listed")
		}
		return err
	})
}

func (s *stage) history(ctx context.Context, pool *agentrunner.Pool) contender {
	opts := s.opts
	opts.Pool, opts.SessionID = pool, s.recording.session
	isAnswer := func(e agentrunner.CodingAgentEvent) bool { return e.Text == answerNumber(1) }
	return costOf(func() error {
		events, err := agentrunner.History(ctx, opts)
		if err == nil && !slices.ContainsFunc(events, isAnswer) {
			return errors.New("the history lacks the stored answer")
		}
		return err
	})
}

// sharedConversations is how many conversations the pool holds when its memory is measured.
const sharedConversations = 50

// sharedMemory measures the memory of many conversations in a pool, against one
// that has a process of its own.
func (b *bench) sharedMemory(ctx context.Context) error {
	return b.onEachCLI(ctx, sharingCLIs(), func(id string, s *stage) error {
		one, _, err := s.memoryOf(ctx, 1, nil)
		if err != nil {
			return err
		}
		pool := agentrunner.NewPool(agentrunner.PoolOptions{})
		defer pool.Close()
		many, processes, err := s.memoryOf(ctx, sharedConversations, pool)
		if err != nil {
			return err
		}
		limit := poolTargets[id].memory
		b.add(row{
			what:     fmt.Sprintf("PSS of %d conversations in a pool, %s", sharedConversations, id),
			measured: fmt.Sprintf("%s, processes: %d", size(many), processes), against: "one: " + size(one),
			ratio: times(many / one), target: fmt.Sprintf("≤ %g×", limit), reached: many <= limit*one,
		})
		return nil
	})
}

// memoryOf opens n conversations, and returns their PSS and how many agent processes they are on.
func (s *stage) memoryOf(ctx context.Context, n int, pool *agentrunner.Pool) (bytes float64, processes int, err error) {
	var open []*agentrunner.Runner
	for range n {
		r, err := s.openConversation(ctx, pool)
		if err != nil {
			return 0, 0, err
		}
		defer r.Close()
		open = append(open, r)
	}
	time.Sleep(time.Second) // for what a CLI does after a turn, such as finding a title
	bytes = pssOf(descendantsOf(os.Getpid()))
	pids := map[int]bool{}
	for _, r := range open {
		pids[r.Status().PID] = true
	}
	if pids[0] {
		return 0, 0, errors.New("a conversation has lost its process, and its memory was not counted")
	}
	return bytes, len(pids), nil
}

// pssOf returns the proportional set size of the processes, in which a page that
// several have counts once. One that has just exited has none.
func pssOf(pids []int) (bytes float64) {
	for _, pid := range pids {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, rest, _ := strings.Cut(string(text), "\nPss:")
		var kib float64
		_, _ = fmt.Sscan(rest, &kib)
		bytes += kib * (1 << 10)
	}
	return bytes
}
