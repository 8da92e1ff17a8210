package remote

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

// ownTempDir gives the far side a temporary folder that nothing else uses.
func ownTempDir(t *testing.T) string {
	temp := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, temp)
	}
	return temp
}

// referredPath returns the one path that the latest prompt gave to the model.
func referredPath(t *testing.T, agent *at.Agent) string {
	t.Helper()
	received := agent.Received()
	text := received[len(received)-1].Text
	path, err := strconv.Unquote(text[strings.LastIndex(text, "\n")+1:])
	must(t, err)
	return path
}

// attach runs a turn with a file, and returns the file's path on the far side.
func attach(t *testing.T, r *ar.Runner, agent *at.Agent, file string) string {
	t.Helper()
	agent.Queue(at.Say("Seen."))
	run(t, r, "look", ar.WithFile(file))
	return referredPath(t, agent)
}

func wantReadable(t *testing.T, r *ar.Runner, agent *at.Agent, path, want string) {
	t.Helper()
	agent.Queue(at.ReadFile(path), at.Say("Read."))
	if denials := run(t, r, "read").Denials; denials != nil {
		t.Errorf("the copy cannot be read: %+v", denials)
	}
	if text, err := os.ReadFile(path); string(text) != want {
		t.Errorf("%s holds %q, not %q: %v", path, text, want, err)
	}
}

func TestAnAttachedFileOutlastsALostConnection(t *testing.T) {
	agent := at.NewAgent(at.Say("Looking "), at.Stall())
	far, opts := startFar(t, ar.Options{Provider: agent})
	r := newRunner(t, opts)
	stream, err := r.Stream(t.Context(), "look", ar.WithFile(write(t, filepath.Join(t.TempDir(), "notes.txt"), []byte("Notes."), 0o600)))
	must(t, err)
	for e := range stream {
		if e.Type == ar.EventTextDelta {
			far.cut()
		}
	}
	wantReadable(t, r, agent, referredPath(t, agent), "Notes.")
	if far.connections() != 2 {
		t.Errorf("there were %d connections", far.connections())
	}
}

func TestAfterASleepOnlyWhatALocalAgentCouldReadIsSentAgain(t *testing.T) {
	host, temp := t.TempDir(), ownTempDir(t)
	file := func(name, text string) string { return write(t, filepath.Join(host, name), []byte(text), 0o600) }
	synctest.Test(t, func(t *testing.T) {
		agent := at.NewAgent(at.Say("Seen."))
		r := newRunner(t, ar.Options{Provider: pipeTo(t, agent), SleepAfter: time.Second})
		run(t, r, "look", ar.WithFile(file("inline.png", "\x89PNG\r\n\x1a\npicture")))
		edited := attach(t, r, agent, file("edited.txt", "The first draft."))
		attach(t, r, agent, file("removed.txt", "Soon gone."))
		attach(t, r, agent, file("linked.txt", "Soon a link."))
		time.Sleep(time.Minute)
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("while the runner sleeps, %v is left", left)
		}

		file("edited.txt", "Shorter.")
		must(t, os.Remove(filepath.Join(host, "removed.txt")))
		must(t, os.Remove(filepath.Join(host, "linked.txt")))
		if runtime.GOOS != "windows" {
			must(t, os.Symlink(file("key", "secret"), filepath.Join(host, "linked.txt")))
		}
		wantReadable(t, r, agent, edited, "Shorter.")
		var copies []string
		must(t, filepath.WalkDir(temp, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && entry.Name() != lockFile {
				copies = append(copies, entry.Name())
			}
			return err
		}))
		if !slices.Equal(copies, []string{"edited.txt"}) {
			t.Errorf("the far side has %q", copies)
		}
	})
}

func TestAFileThatCannotBeSentAgainIsAWarning(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "notes.txt"), []byte("Notes."), 0o600)
	temp := ownTempDir(t)
	synctest.Test(t, func(t *testing.T) {
		agent := at.NewAgent()
		r := newRunner(t, ar.Options{Provider: pipeTo(t, agent), SleepAfter: time.Second})
		attach(t, r, agent, file)
		time.Sleep(time.Minute)
		must(t, os.Remove(temp))

		agent.Queue(at.Say("Still here."))
		stream, err := r.Stream(t.Context(), "go on")
		must(t, err)
		events := at.Collect(t, stream)
		isWarning := func(e ar.CodingAgentEvent) bool {
			return e.Code == ar.NoticeWarning && strings.Contains(e.Text, "notes.txt")
		}
		if !slices.ContainsFunc(events, isWarning) || events[len(events)-1].Type != ar.EventDone {
			t.Errorf("the events are %+v", events)
		}
	})
}

func TestAttachmentsAreKeptApart(t *testing.T) {
	one, other := filepath.Join(t.TempDir(), "notes.txt"), filepath.Join(t.TempDir(), "notes.txt")
	agent := at.NewAgent()
	opts := ar.Options{Provider: pipeTo(t, agent)}
	r, neighbour := newRunner(t, opts), newRunner(t, opts)
	first := attach(t, r, agent, write(t, one, []byte("First."), 0o600))
	attach(t, r, agent, write(t, other, []byte("From another folder."), 0o600))
	attach(t, neighbour, agent, write(t, one, []byte("For another runner."), 0o600))
	wantReadable(t, r, agent, first, "First.")

	agent.Queue(at.ReadFile(first), at.Say("Denied."))
	if run(t, neighbour, "read").Denials == nil {
		t.Error("another runner's agent could read the file")
	}
}
