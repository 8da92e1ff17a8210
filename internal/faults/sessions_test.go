package faults

import (
	"os"
	"strings"
	"time"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func resuming() bool {
	args := strings.Join(os.Args, " ")
	return strings.Contains(args, "--resume") || strings.Contains(args, "--session ")
}

// forget makes the agent refuse to resume, in its protocol's way.
func forget(a *fake.Agent) {
	if resuming() && a.Protocol == fake.Pi {
		a.Exit(1, "No session found matching '"+fake.SessionID+"'")
	} else if resuming() {
		a.Send(`{"type":"result","subtype":"error_during_execution","is_error":true,"errors":["No conversation found"],"startup_failure_reason":"resume_target_not_found"}`)
		a.Exit(1, "")
	}
	a.Intercept = func(m fake.Message) bool {
		if m.Kind == fake.Resume {
			a.Send(m.Refusal(-32600, "no rollout found for thread id: the session does not exist"))
		}
		return m.Kind == fake.Resume
	}
}

var badResumes = []fault{
	{
		name: "resume/fails though a new session would work",
		agent: func(a *fake.Agent) {
			forget(a)
			note("prompts", a.Next().Text)
		},
		check: func(t *trial) {
			t.opts.SessionID = fake.SessionID
			_, err := ar.Run(t.ctx, "go", t.opts)
			if t.wantError(err, ar.ErrSessionNotFound); t.notes("prompts") != "" {
				t.Error("a prompt was sent")
			}
		},
	},
	{
		name: "resume/fails after a crash",
		agent: func(a *fake.Agent) {
			forget(a)
			t := a.Next()
			if t.Text == "complete" {
				t.Say("something to remember")
				t.Done()
				t = a.Next()
			}
			if t.Text != "crash at once" {
				t.Say("never stored")
			}
			a.Exit(1, "")
		},
		check: func(t *trial) {
			r := t.runner()
			t.wantError(t.turn(r, "crash at once").err(), ar.ErrCrashed)
			t.wantError(t.turn(r, "nothing is lost yet, so start afresh").err(), ar.ErrCrashed)
			t.wantText(t.turn(r, "complete"), "something to remember")
			t.wantError(t.turn(r, "crash at once").err(), ar.ErrCrashed)
			t.wantError(t.turn(r, "now it would be").err(), ar.ErrSessionNotFound)
		},
	},
	{
		name: "resume/replay before and after the reply", on: on(fake.ACP), virtual: true,
		agent: func(a *fake.Agent) {
			old := fake.Update(fake.SessionID, `"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"old"}`)
			a.Intercept = func(m fake.Message) bool {
				if m.Kind == fake.Resume {
					a.Send(old)
					a.Handle(m)
					time.Sleep(50 * time.Millisecond)
					a.Send(old)
				}
				return m.Kind == fake.Resume
			}
			a.Echo()
		},
		check: func(t *trial) {
			t.opts.SessionID = fake.SessionID
			t.wantText(t.turn(t.runner(), "new"), "new")
		},
	},
	{
		name: "resume/another writer", on: on(fake.ACP, fake.Codex),
		agent: func(a *fake.Agent) {
			a.Intercept = func(m fake.Message) bool {
				if m.Kind != fake.Resume {
					return false
				}
				if os.Mkdir("lock", 0o700) != nil {
					a.Send(m.Refusal(-32600, "thread already has an active writer"))
					return true
				}
				a.AtEOF = func() {
					time.Sleep(moment)
					os.Remove("lock")
				}
				return false
			}
			a.Echo()
		},
		check: func(t *trial) {
			t.opts.SessionID = fake.SessionID
			holder := t.runner()
			_, err := ar.NewRunner(t.ctx, t.opts)
			t.wantError(err, ar.ErrSessionBusy)
			holder.Close()
			t.wantText(t.turn(t.runner(), "free"), "free")
		},
	},
	{
		name: "resume/by itself after the agent died",
		agent: func(a *fake.Agent) {
			record(a)
			t := a.Next()
			t.Say(t.Text)
			if t.Text == "die" {
				a.Exit(1, "")
			}
			t.Done()
		},
		check: func(t *trial) {
			r := t.runner()
			id := r.SessionID()
			t.wantError(t.turn(r, "die").err(), ar.ErrCrashed)
			events := t.turn(r, "again")
			t.wantText(events, "again")
			resume := map[string]string{fake.ACP: "session/load", fake.Claude: "--resume=" + id, fake.Codex: "thread/resume", fake.Pi: "--session " + id}[t.protocol]
			if strings.Count(t.notes("wire"), resume) != 1 || r.SessionID() != id || len(events.of(ar.EventSession)) > 0 {
				t.Errorf("the conversation was not resumed:\n%s", t.notes("wire"))
			}
		},
	},
}
