package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/remote"
)

// farSideWord, as the first of two arguments, makes this program a far side. The second
// is the fake agent's protocol, or empty for the real CLIs.
const farSideWord = "far-side"

// serveIfFarSide returns at once, unless this process was started as a far side.
func serveIfFarSide() {
	if len(os.Args) != 3 || os.Args[1] != farSideWord {
		return
	}
	var defaults agentrunner.Options
	if protocol := os.Args[2]; protocol != "" {
		defaults.Provider = new(bench).fake(protocol).Provider
	}
	if err := remote.Serve(context.Background(), os.Stdin, os.Stdout, defaults); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// openRemote returns what starts the agent behind a far side on this machine, so that
// a row shows the library's cost and not a network's.
func openRemote(protocol string) opener {
	return func(ctx context.Context, opts agentrunner.Options) (client, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		opts.Provider = remote.Provider{Agent: opts.Provider.Info().ID, Command: []string{self, farSideWord, protocol}}
		return openOurs(ctx, opts)
	}
}

// remoteDeltas compares text deltas through package remote with local ones.
func (b *bench) remoteDeltas(ctx context.Context) error {
	n := b.sizes.deltas
	prompt, want := order(orderDeltas, n), numbered(n)
	var failures []error
	for _, protocol := range b.protocols() {
		err := withPair(ctx, b.fake(protocol), openRemote(protocol), func(local, far client) error {
			m, err := b.compareWarm(2*b.budget, turnCost(ctx, far, prompt, want), turnCost(ctx, local, prompt, want))
			if err != nil {
				return err
			}
			rate := ratio(m[1].took, m[0].took)
			b.add(row{
				what: "A text delta through remote, " + protocol, measured: duration(m[0].took / time.Duration(n)),
				against: "local: " + duration(m[1].took/time.Duration(n)),
				ratio:   times(rate) + " the rate", target: "≥ 0.33×", reached: 3*rate >= 1,
			})
			return nil
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", protocol, err))
		}
	}
	return errors.Join(failures...)
}

// remoteWarmTurn compares the time from a further prompt to its first text.
func (b *bench) remoteWarmTurn(ctx context.Context) error {
	return b.onEachCLI(ctx, scriptable(), func(id string, s *stage) error {
		return withPair(ctx, s.opts, openRemote(""), func(local, far client) error {
			m, err := b.compareWarm(4*b.budget, s.warmTurn(ctx, far), s.warmTurn(ctx, local))
			if err == nil {
				b.add(warmRow("Warm turn through remote, "+id, "local", m))
			}
			return err
		})
	})
}
