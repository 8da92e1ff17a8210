package faults

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func (t *trial) wantCrash(err error) {
	t.Helper()
	if e := t.wantError(err, ar.ErrCrashed, "exit status 3"); e.ExitCode == nil || *e.ExitCode != 3 || !strings.Contains(e.Stderr, "out of luck") {
		t.Errorf("got %+v", e)
	}
}

// freeze ignores the host and the end of its input from a turn's first tool on.
// The agent that replaces it answers the prompt "next".
func freeze(a *fake.Agent) {
	var frozen atomic.Bool
	a.AtEOF = func() {
		if frozen.Load() {
			forever()
		}
	}
	a.Intercept = func(m fake.Message) bool { return m.Kind == fake.Interrupt }
	t := a.Next()
	if t.Text == "next" {
		t.Say(t.Text)
		t.Done()
		return
	}
	frozen.Store(true)
	t.StartTool("t", "make")
}

// freezeProcess ignores SIGTERM too, so that every grace period is waited out.
// They are the same on each protocol.
func freezeProcess(a *fake.Agent) {
	signal.Ignore(syscall.SIGTERM)
	freeze(a)
}

func closesInTime(t *trial) {
	r := t.runner()
	events := t.watch(t.ctx, r, "go", at(ar.EventToolStart, func() {
		defer t.within(stopBound, time.Now())
		r.Close()
	}))
	t.wantError(events.err(), ar.ErrCanceled)
}

func cancelsInTime(t *trial) {
	r := t.runner()
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	var cancelled time.Time
	events := t.watch(ctx, r, "go", at(ar.EventToolStart, func() { cancelled = time.Now(); cancel() }))
	t.within(stopBound, cancelled)
	t.wantError(events.err(), ar.ErrCanceled)
	t.wantText(t.turn(r, "next"), "next")
}

var endlessTurns = []fault{
	{
		name: "hang/exit at each message of the start",
		agent: func(a *fake.Agent) {
			left := note("starts", "") - 1
			if left == 0 {
				a.Exit(3, "out of luck")
			}
			a.Intercept = func(m fake.Message) bool {
				if left--; left == 0 {
					a.Exit(3, "out of luck")
				}
				return false
			}
			a.Echo()
		},
		check: func(t *trial) {
			for crashes := 0; ; crashes++ {
				_, err := ar.Run(t.ctx, "go", t.opts)
				if err == nil && crashes >= 3 {
					return
				}
				t.wantCrash(err)
			}
		},
	},
	{
		name: "hang/exit in mid-turn", alone: true,
		agent: func(a *fake.Agent) {
			if note("starts", "") > 1 {
				a.Exit(3, "out of luck")
			}
			t := a.Next()
			t.Say("so far")
			t.StartTool("t", "make")
			t.Write([]byte(`{"half a line":`))
			a.Exit(3, "out of luck")
		},
		check: func(t *trial) {
			r, began := t.runner(), time.Now()
			events := t.turn(r, "go")
			t.within(crashBound, began)
			if t.wantCrash(events.err()); events.last().Output != "so far" || !events.of(ar.EventToolEnd)[0].IsError {
				t.Errorf("got %+v", events)
			}
			t.wantCrash(t.turn(r, "a later turn").err())
		},
	},
	{
		name: "hang/closes its output and stays",
		agent: func(a *fake.Agent) {
			a.AtEOF = forever
			a.Next()
			os.Stdout.Close()
		},
		check: func(t *trial) { t.wantError(t.turn(t.runner(), "go").err(), ar.ErrCrashed, "closed its connection") },
	},
	{
		name: "hang/stays alive after its result", early: true,
		agent: func(a *fake.Agent) {
			a.AtEOF = forever
			a.Echo()
		},
		check: func(t *trial) {
			began := time.Now()
			if result, err := ar.Run(t.ctx, "go", t.opts); err != nil || result.Output != "go" {
				t.Errorf("got %+v, %v", result, err)
			}
			t.within(stopBound, began)
		},
	},
	{
		name: "hang/silent in the handshake", virtual: true,
		agent: func(*fake.Agent) { forever() },
		check: func(t *trial) {
			t.opts.StartTimeout = moment
			_, err := ar.NewRunner(t.ctx, t.opts)
			t.wantError(err, ar.ErrTimeout, "did not start")
		},
	},
	{
		name: "hang/silent after a long quiet tool", virtual: true,
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.StartTool("t", "sleep")
			time.Sleep(3 * time.Second)
			t.EndTool("t", "woke")
			<-t.Interrupts
			t.Aborted()
		},
		check: func(t *trial) {
			t.opts.IdleTimeout = 2 * time.Second
			events := t.turn(t.runner(), "go")
			t.wantError(events.err(), ar.ErrTimeout, "idle")
			if end, notice := events[len(events)-3], events[len(events)-2]; end.Output != "woke" || notice.Code != ar.NoticeStalled {
				t.Errorf("got %+v", events)
			}
		},
	},
	{name: "hang/frozen, then Close", virtual: true, agent: freeze, check: closesInTime},
	{name: "hang/a frozen process, then Close", on: on(fake.Claude), early: true, agent: freezeProcess, check: closesInTime},
}

// interrupted runs a turn and interrupts it at its first event of a type.
func (t *trial) interrupted(r *ar.Runner, kind ar.EventType) turn {
	t.Helper()
	events := t.watch(t.ctx, r, "go", at(kind, func() {
		if err := r.Interrupt(t.ctx); err != nil {
			t.Error(err)
		}
	}))
	t.wantStop(events, ar.StopInterrupted)
	return events
}

var cancels = []fault{
	{
		name: "cancel/ignored until the turn has started",
		agent: func(a *fake.Agent) {
			if note("starts", "") > 1 {
				a.Echo()
			}
			t := a.Receive()
			if a.Protocol == fake.Codex { // its interrupt needs the id from this reply
				t.Accept()
			}
			note("received", "")
			<-t.Interrupts
			if a.Protocol != fake.Codex {
				t.Accept()
			}
			t.Begin()
			<-t.Interrupts
			t.Aborted()
			a.Echo()
		},
		check: func(t *trial) {
			r := t.runner()
			t.wantStop(t.watch(t.ctx, r, "go", at(ar.EventSession, func() {
				for t.notes("received") == "" && t.ctx.Err() == nil {
					time.Sleep(time.Millisecond)
				}
				_ = r.Interrupt(t.ctx)
			})), ar.StopInterrupted)
			if t.wantText(t.turn(r, "next"), "next"); t.notes("starts") != "\n" {
				t.Error("the agent was ended, and not asked again")
			}
		},
	},
	{name: "cancel/ignored for good", virtual: true, agent: freeze, check: cancelsInTime},
	{name: "cancel/ignored by a frozen process", on: on(fake.Codex), early: true, agent: freezeProcess, check: cancelsInTime},
	{
		name: "cancel/answered as a success, with stray text", virtual: true,
		agent: func(a *fake.Agent) {
			t := a.Next()
			t.Say("a")
			<-t.Interrupts
			t.Say("stray")
			t.Done()
			time.Sleep(20 * time.Millisecond)
			t.Say("stray")
			a.Echo()
		},
		check: func(t *trial) {
			r := t.runner()
			if text := t.interrupted(r, ar.EventTextDelta).text(); text != "a" {
				t.Errorf("got %q", text)
			}
			t.wantText(t.turn(r, "next"), "next")
		},
	},
	{
		name: "cancel/of an earlier turn's context", virtual: true,
		agent: func(a *fake.Agent) {
			a.Next().Done()
			t := a.Next()
			t.Say("a")
			select {
			case <-t.Interrupts:
				t.Say("interrupted")
			case <-time.After(500 * time.Millisecond):
			}
			t.Done()
		},
		check: func(t *trial) {
			r := t.runner()
			ctx, cancel := context.WithCancel(t.ctx)
			defer cancel()
			t.watch(ctx, r, "one", func(event) {})
			t.wantText(t.watch(t.ctx, r, "two", at(ar.EventTextDelta, cancel)), "a")
		},
	},
}
