package faults

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, strconv.Itoa(i)+" ")
	}
	return all
}

// failsThenRecovers checks that a turn fails for a limit, and the next one works.
func failsThenRecovers(words string) func(*trial) {
	return func(t *trial) {
		r := t.runner()
		t.wantError(t.turn(r, "fail").err(), ar.ErrProtocol, words)
		t.wantText(t.turn(r, "next"), "next")
	}
}

// once returns an agent that misbehaves in the turn whose prompt is "fail".
func once(misbehave func(t *fake.Turn)) func(*fake.Agent) {
	return func(a *fake.Agent) {
		t := a.Next()
		if t.Text == "fail" {
			misbehave(t)
			return
		}
		t.Say(t.Text)
		t.Done()
	}
}

var framing = []fault{
	{
		name: "framing/a 12 MB line in small writes", alone: true,
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.StartTool("t", "make")
			for piece := range slices.Chunk([]byte(t.ToolResult("t", strings.Repeat("é\n", 3<<20))+"\n"), 1001) {
				t.Write(piece)
			}
			t.Done()
		},
		check: func(t *trial) {
			events := t.turn(t.runner(), "go")
			if t.wantStop(events, ar.StopCompleted); events.of(ar.EventToolEnd)[0].Output != strings.Repeat("é\n", 3<<20) {
				t.Error("the output is not whole")
			}
		},
	},
	{
		name: "framing/a line with no end", alone: true,
		agent: once(func(t *fake.Turn) {
			for chunk := bytes.Repeat([]byte("x"), 1<<20); ; {
				t.Write(chunk)
			}
		}),
		check: failsThenRecovers("longer than 64 MiB"),
	},
	{
		name:  "framing/deep nesting",
		agent: once(func(t *fake.Turn) { t.Send(t.Delta(strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5))) }),
		check: failsThenRecovers("nested too deeply"),
	},
	{
		name: "framing/noise before each reply",
		agent: func(a *fake.Agent) {
			noise := func() {
				a.Write([]byte("Welcome!\r\n" + `{"level":"info","id":1,"message":"a log"}` + "\n[1,2]\n\x1b[2K\x1b]0;title\x07"))
			}
			a.Intercept = func(fake.Message) bool { noise(); return false }
			t := a.Next()
			noise()
			t.Say("a")
			noise()
			t.Done()
		},
		check: func(t *trial) {
			banners := 0
			t.opts.OnRaw = func(m ar.RawMessage) { banners += bytes.Count(m.Line, []byte("Welcome!")) }
			r := t.runner()
			t.wantText(t.turn(r, "go"), "a")
			if r.Close(); banners < 3 {
				t.Errorf("OnRaw saw %d banners", banners)
			}
		},
	},
	{
		name: "framing/an emoji cut in two",
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Send(t.Delta(`"a\ud83d"`) + "\n" + t.Delta(`"\ude00b"`))
			t.Done()
		},
		check: says("a😀b"),
	},
}

var pipes = []fault{
	{
		name: "pipes/floods both outputs before it reads a 1 MB prompt", alone: true,
		agent: func(a *fake.Agent) {
			a.Intercept = func(m fake.Message) bool {
				if m.Kind == fake.Prompt && m.Text == "first" {
					a.Handle(m)
					junk := []byte(strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024))
					for range 32 {
						a.Write(junk)
						_, _ = os.Stderr.Write(junk)
					}
					return true
				}
				return false
			}
			a.Next().Done()
			t := a.Next()
			t.Say(strconv.Itoa(len(t.Text)))
			a.Exit(1, "the end")
		},
		check: func(t *trial) {
			r := t.runner()
			t.turn(r, "first")
			events := t.turn(r, strings.Repeat("y", 1e6))
			if e := t.wantError(events.err(), ar.ErrCrashed, "the end"); events.text() != "1000000" || len(e.Stderr) > 16<<10 {
				t.Errorf("got %q, and %d bytes of stderr", events.text(), len(e.Stderr))
			}
		},
	},
	{
		name: "pipes/never reads the prompt", virtual: true,
		agent: func(a *fake.Agent) {
			a.Intercept = func(m fake.Message) bool {
				if m.Kind == fake.Prompt {
					a.Handle(m)
					forever()
				}
				return false
			}
			a.Next().Done()
		},
		check: func(t *trial) {
			r := t.runner()
			t.turn(r, "first")
			ctx, cancel := context.WithTimeout(t.ctx, time.Second)
			defer cancel()
			defer t.within(time.Second+stopBound, time.Now())
			t.wantError(t.watch(ctx, r, strings.Repeat("y", 1e6), func(event) {}).err(), ar.ErrTimeout)
		},
	},
	{
		name: "pipes/20,000 chunks to a slow reader", alone: true,
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say(numbers(20_000)...)
			t.Done()
		},
		check: func(t *trial) {
			t.wantText(t.watch(t.ctx, t.runner(), "go", func(event) { time.Sleep(5 * time.Millisecond) }), strings.Join(numbers(20_000), ""))
		},
	},
	{
		name: "pipes/a flood that nobody reads is paused", alone: true,
		agent: func(a *fake.Agent) {
			t := a.Next()
			line := t.Delta(fake.Quote(strings.Repeat("x", 1<<20)))
			for len(t.Interrupts) == 0 {
				t.Send(line)
				note("megabytes", "")
			}
			t.Aborted()
			a.Echo()
		},
		check: func(t *trial) {
			r := t.runner()
			ctx, cancel := context.WithCancel(t.ctx)
			defer cancel()
			if _, err := r.Stream(ctx, "go"); err != nil {
				t.Fatal(err)
			}
			sent := 0
			for before := -1; sent < 8 || sent != before; {
				time.Sleep(2 * moment)
				before, sent = sent, len(t.notes("megabytes"))
			}
			if sent > 45 {
				t.Errorf("%d MiB were taken in", sent)
			}
			cancel()
			t.wantText(t.turn(r, "next"), "next")
		},
	},
}
