package replay

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

var record = flag.Bool("record", false, "run the real CLIs and write the recordings; for scripts/real-cli")

// TestMain lets the test binary stand in for an agent.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "replay" {
		os.Exit(m.Run())
	}
	if err := play(os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintf(os.Stderr, "error: %v; if that is meant, run scripts/real-cli record\n", err)
		os.Exit(1)
	}
}

// A turn is a script for the model and the events that every agent makes of it.
type turn struct {
	steps []at.Step
	want  []string
}

var conversations = []struct {
	name   string
	access ar.Access
	turns  []turn
}{
	{"shell", ar.AccessFull, []turn{
		{
			[]at.Step{at.Think("Let me see."), at.Say("I will look."), at.Shell("echo ahoy"), at.Say("It says ahoy.")},
			[]string{"thinking: Let me see.", "text: I will look.", "execute: echo ahoy", "ok: ahoy", "text: It says ahoy.", "done: completed"},
		},
		{
			[]at.Step{at.Shell("exit 3"), at.Say("It failed.")},
			[]string{"execute: exit 3", "failed", "text: It failed.", "done: completed"},
		},
	}},
	{"approval", ar.AccessAsk, []turn{
		{
			[]at.Step{at.Shell("touch no"), at.Shell("touch yes; echo touched"), at.Say("One of two.")},
			[]string{"execute: touch no", "denied", "failed", "execute: touch yes; echo touched", "allowed", "ok: touched", "text: One of two.", "done: completed"},
		},
	}},
	{"stop", ar.AccessReadOnly, []turn{
		{[]at.Step{at.Say(stopHere), at.Stall()}, []string{"text: " + stopHere, "done: interrupted"}},
		{[]at.Step{at.Fail(401, "invalid API key")}, []string{"error: auth"}},
		{[]at.Step{at.Say("Back again.")}, []string{"text: Back again.", "done: completed"}},
	}},
}

// stopHere is the text at which the host interrupts.
const stopHere = "Wait"

func TestReplay(t *testing.T) {
	for _, provider := range providers.All() {
		id := provider.Info().ID
		if id == "cursor" {
			continue // Its CLI cannot run without an account.
		}
		for _, c := range conversations {
			if id == "copilot" && c.access != ar.AccessFull {
				continue // Its hook calls the host over HTTP, which no recording holds.
			}
			t.Run(id+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				root, err := filepath.EvalSymlinks(t.TempDir())
				must(t, err)
				file, err := filepath.Abs(filepath.Join("testdata", id, c.name+".jsonl"))
				must(t, err)
				opts := ar.Options{Provider: provider, Dir: filepath.Join(root, "project"), Access: c.access, OnPermission: allowYes}
				must(t, os.Mkdir(opts.Dir, 0o755))
				if *record {
					recordTurns(t, opts, c.turns, root, file)
				}

				self, err := os.Executable()
				must(t, err)
				home := filepath.Join(root, "empty")
				opts.Wrapper = []string{self, "replay", file, root}
				opts.Env = []string{"PATH=" + home, "HOME=" + home, "USERPROFILE=" + home}
				converse(t, opts, c.turns)
			})
		}
	}
}

func allowYes(_ context.Context, req ar.PermissionRequest) (ar.Decision, error) {
	return ar.Decision{Allow: strings.Contains(req.Command, "yes")}, nil
}

func promptFor(i int) string { return fmt.Sprintf("Prompt %d.", i+1) }

func converse(t *testing.T, opts ar.Options, turns []turn) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	r, err := ar.NewRunner(ctx, opts)
	must(t, err)
	defer r.Close()
	for i, turn := range turns {
		stream, err := r.Stream(ctx, promptFor(i))
		must(t, err)
		var events []ar.CodingAgentEvent
		for e := range stream {
			if events = append(events, e); e.Type == ar.EventTextDelta && e.Text == stopHere {
				must(t, r.Interrupt(ctx))
			}
		}
		must(t, at.CheckEvents(events))
		if diff := cmp.Diff(turn.want, summarize(events)); diff != "" {
			t.Fatalf("turn %d (-want +got):\n%s\nerror: %v", i+1, diff, events[len(events)-1].Error)
		}
	}
}

// summarize gives a line for each message, thought, tool call and ending.
func summarize(events []ar.CodingAgentEvent) []string {
	var lines []string
	message := "" // the id of the one in the last line
	add := func(format string, args ...any) {
		lines, message = append(lines, fmt.Sprintf(format, args...)), ""
	}
	for _, e := range events {
		switch e.Type {
		case ar.EventTextDelta, ar.EventThinkingDelta:
			if key := string(e.Type) + e.ID; message != key {
				add("%s: ", strings.TrimSuffix(string(e.Type), "_delta"))
				message = key
			}
			lines[len(lines)-1] += e.Text
		case ar.EventToolStart:
			add("%s: %s", e.Kind, e.Command)
		case ar.EventPermission:
			add("%s", map[bool]string{true: "allowed", false: "denied"}[*e.Allowed])
		case ar.EventToolEnd:
			add("%s", map[bool]string{true: "failed", false: "ok: " + e.Output}[e.IsError])
		case ar.EventDone:
			add("done: %s", e.StopReason)
		case ar.EventError:
			add("error: %s", e.Error.Kind)
		}
	}
	for i, line := range lines {
		lines[i] = strings.Join(strings.Fields(line), " ")
	}
	return lines
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
