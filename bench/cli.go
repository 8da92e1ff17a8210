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
	model     *agenttest.Model
	recording *recording
	turns     int
}

// script readies the model for one turn.
func (s *stage) script() (prompt, answer string) {
	s.turns++
	answer = "Answer number " + strconv.Itoa(s.turns) + "."
	s.model.Queue(agenttest.Say(answer))
	return "Say something.", answer
}

// firstText takes a turn, and returns the time from began to its first text.
func (s *stage) firstText(ctx context.Context, c client, began time.Time) (sample, error) {
	prompt, answer := s.script()
	first, err := expect(ctx, c, prompt, answer)
	return sample{took: first.Sub(began)}, err
}

// onEachCLI calls f with a stage on which the CLI has already run once, so that
// it has filled its caches.
func (b *bench) onEachCLI(ctx context.Context, f func(id string, s *stage) error) error {
	run := func(p agentrunner.Provider) error {
		dir, err := os.MkdirTemp(b.scratch, "stage-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		s := &stage{model: agenttest.NewModel()}
		defer s.model.Close()
		home, err := agenttest.NewHome(filepath.Join(dir, "home"), p.Info().ID, s.model)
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
		return f(p.Info().ID, s)
	}
	var failures []error
	for _, p := range scriptable() {
		if id := p.Info().ID; b.wants(id) {
			if err := run(p); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", id, err))
			}
		}
	}
	return errors.Join(failures...)
}

// launch measures the time from nothing to the first text.
func (b *bench) launch(ctx context.Context) error {
	return b.onEachCLI(ctx, func(id string, s *stage) error {
		m, err := b.compare(10*b.budget, func() (sample, error) {
			began := time.Now()
			c, err := openOurs(ctx, s.opts)
			if err != nil {
				return sample{}, err
			}
			defer c.Close()
			return s.firstText(ctx, c, began)
		}, func() (sample, error) {
			c, err := s.recording.prepare(ctx, s.opts)
			if err != nil {
				return sample{}, err
			}
			began := time.Now()
			if err := c.start(); err != nil {
				return sample{}, err
			}
			defer c.Close()
			return s.firstText(ctx, c, began)
		})
		if err != nil {
			return err
		}
		slower := ratio(m[0].took, m[1].took)
		b.add(row{
			what: "Launch to first text, " + id, measured: duration(m[0].took), against: "bare client: " + duration(m[1].took),
			ratio: times(slower), target: "≤ 1.15×", reached: slower <= 1.15,
		})
		return nil
	})
}

// settle lets the CLI of the last turn finish its own bookkeeping, which would
// else slow the other contender down.
const settle = 30 * time.Millisecond

// warmTurn measures the time from a further prompt to its first text.
func (b *bench) warmTurn(ctx context.Context) error {
	return b.onEachCLI(ctx, func(id string, s *stage) error {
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
