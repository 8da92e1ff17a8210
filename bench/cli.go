package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// scriptable returns the providers whose CLI can be pointed at a scripted model.
func scriptable() []agentrunner.Provider {
	return slices.DeleteFunc(providers.All(), func(p agentrunner.Provider) bool {
		dir, err := os.MkdirTemp("", "bench-")
		if err == nil {
			defer os.RemoveAll(dir)
			_, err = agenttest.NewHome(dir, p.Info().ID, &agenttest.Model{})
		}
		return err != nil
	})
}

// A stage is a real CLI with a home of its own, and a model that answers at once.
type stage struct {
	opts      agentrunner.Options
	home      string
	model     *agenttest.Model
	recording *recording
	turns     int
}

func answerNumber(n int) string { return "Answer number " + strconv.Itoa(n) + "." }

// script readies the model for one turn.
func (s *stage) script() (prompt, answer string) {
	s.turns++
	answer = answerNumber(s.turns)
	s.model.Queue(agenttest.Say(answer))
	return "Say something.", answer
}

// firstText takes a turn, and returns the time from began to its first text.
func (s *stage) firstText(ctx context.Context, c client, began time.Time) (sample, error) {
	prompt, answer := s.script()
	first, err := expect(ctx, c, prompt, answer)
	return sample{took: first.Sub(began)}, err
}

// start returns a contender that measures the time from NewRunner to the first text.
func (s *stage) start(ctx context.Context, options func() (agentrunner.Options, error)) contender {
	return func() (sample, error) {
		opts, err := options()
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		c, err := openOurs(ctx, opts)
		if err != nil {
			return sample{}, err
		}
		defer c.Close()
		return s.firstText(ctx, c, began)
	}
}

// bareStart is [stage.start] for a bare client, which is prepared off the clock.
func (s *stage) bareStart(ctx context.Context, prepare func(context.Context, agentrunner.Options) (*bare, error)) contender {
	return func() (sample, error) {
		c, err := prepare(ctx, s.opts)
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		if err := c.start(); err != nil {
			return sample{}, err
		}
		defer c.Close()
		return s.firstText(ctx, c, began)
	}
}

// onStage calls f with a stage on which the CLI has already had one conversation,
// so that it has filled its caches.
func (b *bench) onStage(ctx context.Context, p agentrunner.Provider, f func(*stage) error) error {
	dir, err := os.MkdirTemp(b.scratch, "stage-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &stage{home: filepath.Join(dir, "home"), model: agenttest.NewModel()}
	defer s.model.Close()
	home, err := agenttest.NewHome(s.home, p.Info().ID, s.model)
	if err != nil {
		return err
	}
	s.opts = agentrunner.Options{Provider: p, Dir: filepath.Join(dir, "project"), Env: append(home.Env, "PATH="+os.Getenv("PATH"))}
	if err := os.Mkdir(s.opts.Dir, 0o700); err != nil {
		return err
	}
	prompt, _ := s.script()
	if s.recording, err = record(ctx, s.opts, prompt); err != nil {
		return err
	}
	return f(s)
}

// onEachCLI calls f with a stage for each of the CLIs that the run wants.
func (b *bench) onEachCLI(ctx context.Context, clis []agentrunner.Provider, f func(id string, s *stage) error) error {
	var failures []error
	for _, p := range clis {
		if id := p.Info().ID; b.wants(id) {
			if err := b.onStage(ctx, p, func(s *stage) error { return f(id, s) }); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", id, err))
			}
		}
	}
	return errors.Join(failures...)
}

// launch measures the time from nothing to the first text, against a bare client
// with the library's settings, and against one with none.
func (b *bench) launch(ctx context.Context) error {
	return b.onEachCLI(ctx, scriptable(), func(id string, s *stage) error {
		defaults := func() (agentrunner.Options, error) { return s.opts, nil }
		m, err := b.compare(10*b.budget, s.bareStart(ctx, s.recording.prepare), s.start(ctx, defaults), s.bareStart(ctx, s.recording.preparePlain))
		if err != nil {
			return err
		}
		same, us, plain := m[0].took, m[1].took, m[2].took
		b.add(timeRow("Launch to first text, "+id, us, "bare client", same, 1.15))
		b.add(timeRow("Launch with default options, "+id, us, "none of our settings", plain, 1.25))
		return nil
	})
}

// settle lets the CLI of the last turn finish its own bookkeeping, which would
// else slow the other contender down.
const settle = 30 * time.Millisecond

// warmTurn measures the time from a further prompt to its first text.
func (b *bench) warmTurn(ctx context.Context) error {
	return b.onEachCLI(ctx, scriptable(), func(id string, s *stage) error {
		return withPair(ctx, s.opts, s.recording.open, func(us, other client) error {
			m, err := b.compareWarm(4*b.budget, s.warmTurn(ctx, us), s.warmTurn(ctx, other))
			if err == nil {
				b.add(warmRow("Warm turn to first text, "+id, "bare client", m))
			}
			return err
		})
	})
}

func (s *stage) warmTurn(ctx context.Context, c client) contender {
	return func() (sample, error) {
		time.Sleep(settle)
		return s.firstText(ctx, c, time.Now())
	}
}

// warmRow compares the first of two samples with the second.
func warmRow(what, against string, m []sample) row {
	slower := ratio(m[0].took, m[1].took)
	return row{
		what: what, measured: duration(m[0].took), against: against + ": " + duration(m[1].took),
		ratio: times(slower), target: "≤ 1.15×, or +3 ms", reached: slower <= 1.15 || m[0].took-m[1].took <= 3*time.Millisecond,
	}
}
