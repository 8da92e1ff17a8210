package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/providers"
)

// detect measures Detect against the commands that it runs, each run alone.
func (b *bench) detect(ctx context.Context) error {
	opts := providers.DetectOptions{Env: []string{"PATH=" + os.Getenv("PATH")}, Timeout: 5 * time.Minute}
	for _, p := range scriptable() {
		if b.wants(p.Info().ID) {
			opts.Providers = append(opts.Providers, p.Info().ID)
		}
	}
	if len(opts.Providers) == 0 {
		return nil
	}
	probes, err := b.captureProbes(ctx, opts)
	if err != nil {
		return err
	}
	m, err := b.compare(0, costOf(func() error { return detectAll(ctx, opts) }), func() (sample, error) {
		var slowest, sum time.Duration
		for _, p := range probes {
			took, err := p.run(ctx)
			if err != nil {
				return sample{}, fmt.Errorf("%s: %w", p.words, err)
			}
			slowest, sum = max(slowest, took), sum+took
		}
		return sample{took: max(slowest, sum/time.Duration(runtime.NumCPU()))}, nil
	})
	if err != nil {
		return err
	}
	slower := ratio(m[0].took, m[1].took)
	b.add(row{
		what: fmt.Sprintf("Detect, %d agents", len(opts.Providers)), measured: duration(m[0].took),
		against: fmt.Sprintf("the floor of its %d probes: %s", len(probes), duration(m[1].took)),
		ratio:   times(slower), target: "≤ 1.3×", reached: slower <= 1.3,
	})
	return nil
}

func detectAll(ctx context.Context, opts providers.DetectOptions) error {
	for _, a := range providers.Detect(ctx, opts) {
		if a.Version == "" {
			return fmt.Errorf("found no version of %s: %s", a.Provider, a.Reason)
		}
	}
	return nil
}

// A probe is a command that Detect runs.
type probe struct{ words, env []string }

// noteAndRun stands in for a CLI. It notes its arguments and environment, and
// runs the real one.
const noteAndRun = `#!/bin/sh
PATH=${PATH#*:}
real=$(command -v "${0##*/}")
printf '%s\0' "$real" "$@" >"$0.$$.words"
env -0 >"$0.$$.env"
exec "$real" "$@"
`

func (b *bench) captureProbes(ctx context.Context, opts providers.DetectOptions) (probes []probe, err error) {
	dir, err := os.MkdirTemp(b.scratch, "probes-")
	if err != nil {
		return nil, err
	}
	for _, p := range scriptable() {
		if err := os.WriteFile(filepath.Join(dir, p.Info().Command), []byte(noteAndRun), 0o700); err != nil {
			return nil, err
		}
	}
	opts.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	if err := detectAll(ctx, opts); err != nil {
		return nil, err
	}
	notes, err := filepath.Glob(filepath.Join(dir, "*.words"))
	list := func(path string) []string {
		data, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr)
		return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
	}
	for _, note := range notes {
		probes = append(probes, probe{list(note), list(strings.TrimSuffix(note, "words") + "env")})
	}
	return probes, err
}

// run returns how long the probe takes in a new scratch folder. One that has no
// arguments is asked for its ACP handshake.
func (p probe) run(ctx context.Context) (time.Duration, error) {
	cmd := exec.CommandContext(ctx, p.words[0], p.words[1:]...)
	cmd.Env = p.env
	cmd.Dir, _ = environ.Get(p.env, "PWD")
	if err := os.Mkdir(cmd.Dir, 0o700); err != nil {
		return 0, err
	}
	defer os.RemoveAll(cmd.Dir)
	began := time.Now()
	if len(p.words) > 1 {
		out, err := cmd.Output()
		if len(out) > 0 {
			err = nil // a CLI that is signed out says so and fails
		}
		return time.Since(began), err
	}
	c, err := startChild(cmd)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	if _, err = io.WriteString(c.stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`+"\n"); err == nil {
		_, err = bufio.NewReader(c.stdout).ReadString('\n')
	}
	return time.Since(began), err
}
