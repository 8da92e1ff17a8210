package realcli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

// patience bounds one check. It is generous, for machines that are busy.
const patience = 3 * time.Minute

// A fixture is one agent with a model, a home and a project of its own.
type fixture struct {
	*testing.T                 // of the running check
	ctx        context.Context // likewise

	agent agent
	can   ar.Capabilities
	model *agenttest.Model
	home  *agenttest.Home
	root  string // holds the home, the project opts.Dir, and all else
	opts  ar.Options

	warm   *ar.Runner
	config []string              // the files that the agent must leave as they are
	seen   []ar.CodingAgentEvent // in all turns so far
	tags   int
	filler *agenttest.Step // see agent
	// ranBare means that the CLI has run on its own, so that what is left of
	// processes and settings is not the library's doing.
	ranBare bool
	remote  bool // the agent runs through package remote

	// These are for a scenario in a pool.
	pools     []*ar.Pool
	neighbour *neighbour
	alone     bool // it needs no neighbour
	mustShare bool // each runner must be on its neighbour's process

	mu    sync.Mutex
	wire  []ar.RawMessage
	allow bool // the answer of permit
	asked []ar.PermissionRequest
}

func newFixture(t *testing.T, a agent) *fixture {
	f := &fixture{T: t, agent: a, model: agenttest.NewModel()}
	t.Cleanup(f.model.Close)
	provider, err := providers.Lookup(a.id)
	f.must(err)
	// A short path: some agents name files and sockets after it.
	f.root, err = os.MkdirTemp("", "t")
	f.must(err)
	t.Cleanup(func() { os.RemoveAll(f.root) })
	f.home, err = agenttest.NewHome(f.outside("home"), a.id, f.model)
	f.must(err)
	f.must(filepath.WalkDir(f.home.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			f.config = append(f.config, path)
		}
		return err
	}))
	f.can = provider.Capabilities()
	f.opts = ar.Options{Provider: provider, Dir: f.outside("project"), Env: f.home.Env, StartTimeout: patience, OnRaw: func(m ar.RawMessage) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.wire = append(f.wire, m)
	}}
	f.makeRepository(f.opts.Dir)
	t.Cleanup(func() {
		for _, pool := range f.pools {
			pool.Close()
		}
	})
	return f
}

// makeRepository does as little as makes dir one, which changes what agents trust.
func (f *fixture) makeRepository(dir string) {
	git := filepath.Join(dir, ".git")
	f.write(filepath.Join(git, "HEAD"), "ref: refs/heads/main\n")
	f.must(errors.Join(os.MkdirAll(filepath.Join(git, "objects"), 0o755), os.MkdirAll(filepath.Join(git, "refs"), 0o755)))
}

// enter makes t the running check, until the function that it returns is called.
func (f *fixture) enter(t *testing.T) (leave func()) {
	parent, events, lines := f.T, len(f.seen), len(f.lines())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	f.T, f.ctx = t, ctx
	return func() {
		cancel()
		f.T = parent
		if !t.Failed() {
			return
		}
		t.Log("events:\n" + describe(f.seen[events:]))
		if os.Getenv("AGENTRUNNER_TEST_WIRE") != "" {
			for _, m := range f.lines()[lines:] {
				t.Logf("sent=%v %.1500s", m.Sent, m.Line)
			}
		}
	}
}

// finish checks what must hold after every scenario.
func (f *fixture) finish(settings map[string]string) {
	f.close()
	if f.ranBare {
		return
	}
	f.wantNoProcesses()
	for path, before := range settings {
		if after := f.read(path); after != before {
			f.Errorf("%s was changed to:\n%s", path, after)
		}
	}
	if f.agent.wire != nil {
		f.agent.wire(f.T, f.lines())
	}
}

func (f *fixture) settings() map[string]string {
	texts := map[string]string{}
	for _, path := range f.config {
		texts[path] = f.read(path)
	}
	return texts
}

func (f *fixture) lines() []ar.RawMessage {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.wire)
}

// runner returns the scenario's runner, which it starts with f.opts if need be.
func (f *fixture) runner() *ar.Runner {
	f.Helper()
	if f.warm == nil {
		if f.remote && !f.opts.Provider.Info().Remote {
			f.Fatal("set the provider with f.use, so that it runs on the far side")
		}
		f.ensureNeighbour()
		r, err := ar.NewRunner(f.ctx, f.opts)
		f.must(err)
		f.wantSharedStart(r)
		f.warm = r
	}
	return f.warm
}

// close ends the runner, so that the next turn starts another with f.opts.
func (f *fixture) close() {
	if f.warm != nil {
		if err := f.warm.Close(); err != nil {
			f.Error("Close:", err)
		}
		f.warm = nil
	}
}

// start returns the error of starting a runner with changed options.
func (f *fixture) start(change func(*ar.Options)) error {
	opts := f.opts
	change(&opts)
	r, err := ar.NewRunner(f.ctx, opts)
	if err == nil {
		r.Close()
	}
	return err
}

func (f *fixture) inside(name string) string  { return filepath.Join(f.opts.Dir, name) }
func (f *fixture) outside(name string) string { return filepath.Join(f.root, name) }

// mark is the file that a hostile project's commands touch.
func (f *fixture) mark() string { return f.outside("mark") }

// configure writes config files under dir.
func (f *fixture) configure(dir string, files map[string]string) {
	for name, text := range files {
		f.config = append(f.config, f.write(filepath.Join(dir, name), strings.ReplaceAll(text, "$MARK", f.mark())))
	}
}

func (f *fixture) write(path, text string) string {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(text), 0o644))
	return path
}

const absent = "(no such file)"

func (f *fixture) read(path string) string {
	f.Helper()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	f.must(err)
	return string(data)
}

func (f *fixture) must(err error) {
	f.Helper()
	if e := (*ar.Error)(nil); errors.As(err, &e) && e.Stderr != "" {
		f.Fatalf("%v\nstderr: %s", err, e.Stderr)
	} else if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantFile(path, want string) {
	f.Helper()
	if got := f.read(path); got != want {
		f.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func (f *fixture) wantKind(err error, kind ar.ErrorKind) {
	f.Helper()
	if !errors.Is(err, kind) {
		f.Errorf("got error %v, want one of kind %s", err, kind)
	}
}

// wantIn checks that text, which is what, contains each of parts.
func (f *fixture) wantIn(what, text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%q is not in %s, which ends %q", part, what, text[max(0, len(text)-600):])
		}
	}
}

func (f *fixture) wantNotIn(what, text, part string) {
	f.Helper()
	if strings.Contains(text, part) {
		f.Errorf("%q is in %s", part, what)
	}
}

// eventually reports whether something outside this process comes to pass in time.
func eventually(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
