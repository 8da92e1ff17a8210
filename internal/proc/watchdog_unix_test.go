//go:build linux || darwin

package proc

import (
	"os"
	"path/filepath"
	"testing"
)

// setOff does to a watchdog what the host's death does, and waits until it has cleaned up.
func setOff(w *Watchdog) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shell.lifeline.Close()
	_ = w.shell.cmd.Wait()
	w.shell = nil
}

// runWatchdog sets off a new watchdog of one tree.
func runWatchdog(t *testing.T, root entry, m mark, old elders) {
	t.Helper()
	var w Watchdog
	w.expect(m, old)
	if err := w.watch(m, root, hasty("agent")); err != nil {
		t.Fatal(err)
	}
	setOff(&w)
}

// startWatched starts an agent whose descendants only w cleans up.
func startWatched(t *testing.T, w *Watchdog, private string, keep bool) (*Process, mark) {
	t.Helper()
	m, cfg := newMark(), hasty("agent")
	w.expect(m, listElders())
	cfg.Env, cfg.KeepDescendants = []string{m.variable()}, true
	p := start(t, cfg)
	root, _ := inspect(p.PID())
	cfg.PrivateDir, cfg.KeepDescendants = private, keep
	if err := w.watch(m, root, cfg); err != nil {
		t.Fatal(err)
	}
	return p, m
}

func TestSharedWatchdogKeepsEachTreeToItsScope(t *testing.T) {
	t.Parallel()
	type outcome struct{ agent, descendants, private bool } // what is left
	var w Watchdog
	var checks []func()
	for name, tc := range map[string]struct {
		keep, forget bool
		want         outcome
	}{
		"first":            {},
		"second\\n * \n\n": {},
		"kept":             {keep: true, want: outcome{descendants: true}},
		"forgotten":        {forget: true, want: outcome{true, true, true}},
	} {
		private := filepath.Join(privateDir(t), name)
		if err := os.Mkdir(private, 0o700); err != nil {
			t.Fatal(err)
		}
		p, m := startWatched(t, &w, private, tc.keep)
		agent, descendants := follow(t, p.PID()), grow(t, p, "plain", "session+orphan", "session+bare")
		if tc.forget {
			w.forget(m)
		}
		checks = append(checks, func() {
			for how, d := range descendants {
				if got := (outcome{agent.alive(), d.alive(), exists(private)}); got != tc.want {
					t.Errorf("%q, with the descendant %q: left %+v, want %+v", name, how, got, tc.want)
				}
			}
			if !exists(filepath.Dir(private)) {
				t.Errorf("%q: the parent of the private directory is gone", name)
			}
		})
	}
	setOff(&w)
	for _, check := range checks {
		check()
	}
}

func TestKilledWatchdogIsReplacedAtTheNextStart(t *testing.T) {
	t.Parallel()
	var w Watchdog
	earlier, _ := startWatched(t, &w, "", false)
	descendant := grow(t, earlier, "session+orphan")["session+orphan"]
	_ = w.shell.cmd.Process.Kill()
	_, _ = w.shell.cmd.Process.Wait()

	startWatched(t, &w, "", false)
	if setOff(&w); descendant.alive() {
		t.Error("the new shell was not told of the earlier tree")
	}
}

func TestSharedWatchdogEndsWithItsLastProcess(t *testing.T) {
	t.Parallel()
	cfg := config("cat")
	cfg.Watchdog = new(Watchdog)
	for range 2 { // it can be used again
		first := start(t, cfg)
		shell := follow(t, cfg.Watchdog.shell.cmd.Process.Pid)
		second := start(t, cfg)
		if _, err := Start(Config{Path: "/missing", Watchdog: cfg.Watchdog}); err == nil {
			t.Fatal("a missing program has started")
		}
		if first.Stop(patience); !shell.alive() {
			t.Error("the shell has ended before its last process")
		}
		if second.Stop(patience); shell.alive() {
			t.Error("the shell has outlived its last process")
		}
	}
}
