package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
)

// A spy is a provider that notes how the one inside it starts its agent.
type spy struct {
	agentrunner.Provider
	dry bool // start nothing, but keep the private files until the runner closes

	path, privateDir string
	words, args, env []string // the default words, all arguments, and the environment
}

func (s *spy) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch, err := s.Provider.Launch(h)
	if err != nil {
		return launch, err
	}
	file, err := h.WriteFile("spy", nil, false)
	if err != nil {
		return launch, err
	}
	s.privateDir, s.words, s.args = filepath.Dir(file), launch.Args, slices.Concat(launch.Args, launch.Flags)
	s.path, err = h.LookPath(cmp.Or(h.Options.Command, launch.Command, s.Info().Command))
	s.env = environ.Merge(os.Environ(), slices.Concat(h.Options.Env, launch.Env, []string{"PWD=" + h.Options.Dir}))
	if s.dry {
		launch = agentrunner.Launch{InProcess: true, Connect: func(context.Context, io.ReadWriteCloser) (agentrunner.Agent, error) {
			return nobody{}, nil
		}}
	}
	return launch, err
}

// nobody is the agent of a dry launch. It is never prompted.
type nobody struct{ agentrunner.Agent }

func (nobody) Open(context.Context) (agentrunner.Session, error) { return agentrunner.Session{}, nil }
func (nobody) Close() error                                      { return nil }

// A recording is what agentrunner sent in a conversation of one turn. A bare
// client takes its messages from it, and so has the same settings.
type recording struct {
	launch  *spy
	session string
	lines   map[string]string // by method
}

func record(ctx context.Context, opts agentrunner.Options, prompt string) (*recording, error) {
	var mu sync.Mutex
	s, lines := &spy{Provider: opts.Provider}, map[string]string{}
	opts.Provider = s
	opts.OnRaw = func(raw agentrunner.RawMessage) {
		var m struct {
			Method, Type string
			Request      struct{ Subtype string }
		}
		if raw.Sent && json.Unmarshal(raw.Line, &m) == nil {
			mu.Lock()
			defer mu.Unlock()
			lines[cmp.Or(m.Method, m.Request.Subtype, m.Type)] = string(raw.Line)
		}
	}
	result, err := agentrunner.Run(ctx, prompt, opts)
	return &recording{s, result.SessionID, lines}, err
}

// prepare does all for a bare client that can be done before its process starts.
func (r *recording) prepare(ctx context.Context, opts agentrunner.Options) (*bare, error) {
	s := &spy{Provider: opts.Provider, dry: true}
	opts.Provider = s
	files, err := agentrunner.NewRunner(ctx, opts)
	if err != nil {
		return nil, err
	}
	b := &bare{protocol: protocolOf(s.Info().ID), files: files, cmd: exec.CommandContext(ctx, s.path, s.args...), lines: map[string]string{}}
	b.cmd.Dir, b.cmd.Env = opts.Dir, s.env
	for method, line := range r.lines {
		b.lines[method] = strings.ReplaceAll(line, r.launch.privateDir, s.privateDir)
	}
	return b, nil
}

// open is the [opener] of a bare client.
func (r *recording) open(ctx context.Context, opts agentrunner.Options) (client, error) {
	b, err := r.prepare(ctx, opts)
	if err != nil {
		return nil, err
	}
	return b, b.start()
}

// openBare is the [opener] of a bare client on the fake agent.
func openBare(ctx context.Context, opts agentrunner.Options) (client, error) {
	r, err := record(ctx, opts, order(orderDeltas, 1))
	if err != nil {
		return nil, err
	}
	return r.open(ctx, opts)
}
