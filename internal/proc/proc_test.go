package proc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

var awkwardArgs = []string{"", "two words", `"quoted" \`, "a&b|c>d", "%PATH% $PATH", "line\nbreak", "-é😀"}

func readReport(t *testing.T, cfg Config) report {
	t.Helper()
	p := start(t, cfg)
	var r report
	if err := json.NewDecoder(p).Decode(&r); err != nil {
		awaitExited(t, p)
		t.Fatalf("%v; stderr: %s", err, p.Stderr())
	}
	return r
}

func TestLaunch(t *testing.T) {
	cfg := config("report", awkwardArgs...)
	cfg.Dir, cfg.Env = tempDir(t), []string{"GIVEN=a=b é"}
	t.Setenv("NOT_GIVEN", "1")
	r := readReport(t, cfg)
	if !slices.Equal(r.Args, awkwardArgs) || r.Dir != cfg.Dir {
		t.Errorf("got %q in %s, want %q in %s", r.Args, r.Dir, awkwardArgs, cfg.Dir)
	}
	if !slices.Contains(r.Env, "GIVEN=a=b é") || slices.Contains(r.Env, "NOT_GIVEN=1") {
		t.Error("the environment is not the one given")
	}
}

func TestFailedStartNamesTheCauseAndCleansUp(t *testing.T) {
	missing := filepath.Join(tempDir(t), "missing.exe")
	for _, cfg := range []Config{{Path: missing}, {Path: config("cat").Path, Dir: missing}} {
		cfg.PrivateDir = privateDir(t)
		_, err := Start(cfg)
		if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), missing) {
			t.Errorf("got %v, want an error that names %s", err, missing)
		}
		if exists(cfg.PrivateDir) && canRemoveAll(t) {
			t.Error("the private directory is left")
		}
	}
}

func TestLargeInputComesBack(t *testing.T) {
	p := start(t, config("cat"))
	sent := bytes.Repeat([]byte("0123456789"), 200_000)
	go func() { _, _ = p.Write(sent) }()
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(p, got); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("the bytes differ, error %v", err)
	}
	p.Stop(patience)
	if code, text := p.Status(); code != 0 {
		t.Errorf("ended with %s, want a clean exit at the end of stdin", text)
	}
}

func TestLateReaderGetsEverything(t *testing.T) {
	p := start(t, config("fail"))
	awaitExited(t, p)
	if out, err := io.ReadAll(p); len(out) != 4000 || err != nil {
		t.Errorf("read %d bytes and %v, want 4000", len(out), err)
	}
	if code, text := p.Status(); code != 3 || text != "exit status 3" {
		t.Errorf("status %d %q", code, text)
	}
	if tail := p.Stderr(); len(tail) != tailSize || !strings.HasSuffix(tail, "the cause") {
		t.Errorf("stderr has %d bytes, want the last %d", len(tail), tailSize)
	}
}

func TestOutputEndsThoughADescendantFloodsIt(t *testing.T) {
	pidFile := filepath.Join(tempDir(t), "pid")
	cfg := config("leave-flood", pidFile)
	cfg.KeepDescendants = true
	p := start(t, cfg)
	head := make([]byte, len("last words noise"))
	if _, err := io.ReadFull(p, head); err != nil || string(head) != "last words noise" {
		t.Fatalf("read %q, %v", head, err)
	}
	fmt.Fprintln(p)
	_, err := io.Copy(io.Discard, p)
	awaitExited(t, p)
	text, _ := os.ReadFile(pidFile)
	pid, _ := strconv.Atoi(string(text))
	if flooder := follow(t, pid); err != nil || !flooder.alive() {
		t.Errorf("got %v, want the end of the output while the descendant lives", err)
	}
}

func TestStopUnblocksReadAndWrite(t *testing.T) {
	p := start(t, hasty("frozen"))
	agent := readPID(t, p)
	var wg sync.WaitGroup
	wg.Go(func() {
		if _, err := p.Write(make([]byte, 4<<20)); err == nil {
			t.Error("wrote to a process that never reads")
		}
	})
	wg.Go(func() {
		if _, err := p.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("Read: %v, want EOF", err)
		}
	})
	for range 3 {
		wg.Go(func() {
			p.Stop(50 * time.Millisecond)
			if code, _ := p.Status(); agent.alive() || code <= 0 {
				t.Errorf("Stop returned early, with status %d", code)
			}
		})
	}
	wg.Wait()
}

func TestStopLetsTheProcessSave(t *testing.T) {
	saved := filepath.Join(tempDir(t), "transcript")
	start(t, config("save", saved)).Stop(patience)
	if !exists(saved) {
		t.Error("the process was ended before it had saved")
	}
}

func TestNoDescendantIsLeft(t *testing.T) {
	for name, end := range map[string]func(*Process){
		"stop":  func(p *Process) { p.Stop(patience) },
		"crash": func(p *Process) { fmt.Fprintln(p, "crash"); await(p.cleaned, patience) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			other := start(t, config("agent"))
			cfg := config("agent")
			cfg.PrivateDir = privateDir(t)
			p := start(t, cfg)
			descendants := grow(t, p, escapes...)
			strangers := grow(t, other, "plain", "session+orphan")
			strangers["the other agent"] = follow(t, other.PID())
			strangers["the host's own"] = readPID(t, strings.NewReader(spawn("plain")))

			end(p)
			for how, d := range descendants {
				if d.alive() {
					t.Errorf("descendant %q is alive", how)
				}
			}
			for how, s := range strangers {
				if !s.alive() {
					t.Errorf("stranger %q was ended", how)
				}
			}
			if exists(cfg.PrivateDir) && canRemoveAll(t) {
				t.Error("the private directory is left")
			}
		})
	}
}

func TestKeepDescendants(t *testing.T) {
	cfg := hasty("agent", "frozen")
	cfg.KeepDescendants = true
	p := start(t, cfg)
	agent, server := follow(t, p.PID()), grow(t, p, "plain")["plain"]
	p.Stop(0)
	if agent.alive() || !server.alive() {
		t.Errorf("agent alive: %t, descendant alive: %t", agent.alive(), server.alive())
	}
}

func TestHostIsKilled(t *testing.T) {
	for name, role := range map[string][]string{"agent exits": {"agent"}, "agent is frozen": {"agent", "frozen"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			private := privateDir(t)
			h := startHost(t, private, "end", role...)
			descendants := grow(t, h, escapes...)
			descendants["the agent"] = h.agent
			stranger := grow(t, start(t, config("agent")), "session+orphan")["session+orphan"]

			killGroup(h.cmd.Process)
			for how, d := range descendants {
				eventually(t, how+" has ended", func() bool { return !d.alive() })
			}
			eventually(t, "the private directory is gone", func() bool { return !exists(private) })
			if !stranger.alive() || !exists(filepath.Dir(private)) {
				t.Error("the clean-up went too far")
			}
		})
	}
}

func TestHostIsKilledAndKeepsDescendants(t *testing.T) {
	t.Parallel()
	private := privateDir(t)
	h := startHost(t, private, "keep", "agent", "frozen")
	server := grow(t, h, "plain")["plain"]
	killGroup(h.cmd.Process)
	eventually(t, "the agent and its files are gone", func() bool { return !h.agent.alive() && !exists(private) })
	if !server.alive() {
		t.Error("the descendant was ended")
	}
}

// The inner host keeps its descendants, so only the outer launch ends them.
func TestNestedLaunchBelongsToTheOuterTree(t *testing.T) {
	t.Parallel()
	p := start(t, config("host", "", "keep", "agent"))
	readPID(t, p)
	daemon := grow(t, p, "session+orphan")["session+orphan"]
	p.Stop(0)
	if daemon.alive() {
		t.Error("the inner agent's daemon is alive")
	}
}
