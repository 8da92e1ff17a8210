// Package transcript folds an agent's events into what a UI shows: turns of
// messages, thinking, notices and tool calls, with a subagent's work nested in
// the call that started it.
//
// Give a [Transcript] each prompt and event, and draw its [Snapshot]. A client
// in another process gets a snapshot as JSON when it connects, and
// [Transcript.Since] after that. [Read] loads what "agentrunner run --json" wrote.
package transcript

import (
	"cmp"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner"
)

// A Transcript is one conversation. The zero value is empty and ready to use.
// Its methods are safe for concurrent use, and adding takes time in proportion
// to what is added.
type Transcript struct {
	mu       sync.Mutex
	revision int64
	keys     int // how many have been given out
	session  Session
	plan     []agentrunner.PlanStep
	account  agentrunner.Account
	spent    agentrunner.Usage // by the turns that have ended
	turns    []*turn
	open     *folder // of the last turn, while it runs
}

// AddPrompt begins a turn with the user's prompt, which a live turn's events do
// not repeat. A turn that is still running ends as by [Transcript.End].
func (t *Transcript) AddPrompt(text string) {
	t.Add(agentrunner.CodingAgentEvent{Type: agentrunner.EventUserMessage, Text: text})
}

// AddSteer adds what the user said in the middle of the running turn.
func (t *Transcript) AddSteer(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.revision++
	t.running().user(text)
}

// Add folds in events. One that comes while no turn is running begins a turn
// without a prompt. An event of an unknown type is ignored.
func (t *Transcript) Add(events ...agentrunner.CodingAgentEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range events {
		t.revision++
		t.add(e)
	}
}

// End ends the running turn, if there is one, with [StatusUnknown]. Call it
// after the events of [agentrunner.History], which do not say that a turn ended.
func (t *Transcript) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.revision++
	t.end(StatusUnknown)
}

func (t *Transcript) add(e agentrunner.CodingAgentEvent) {
	switch e.Type {
	case agentrunner.EventSession:
		was := t.session
		t.session = Session{
			ID: cmp.Or(e.SessionID, was.ID), Provider: cmp.Or(e.Provider, was.Provider), Cwd: cmp.Or(e.Cwd, was.Cwd),
			Model: cmp.Or(e.Model, was.Model), AgentVersion: cmp.Or(e.AgentVersion, was.AgentVersion),
		}
	case agentrunner.EventUserMessage:
		t.end(StatusUnknown)
		t.running().user(e.Text)
	case agentrunner.EventTextDelta:
		t.running().text(e)
	case agentrunner.EventThinkingStart, agentrunner.EventThinkingDelta, agentrunner.EventThinkingEnd:
		t.running().thinking(e)
	case agentrunner.EventToolStart, agentrunner.EventToolUpdate, agentrunner.EventToolEnd, agentrunner.EventPermission:
		t.running().tool(e)
	case agentrunner.EventRetract:
		t.running().retract(e)
	case agentrunner.EventNotice:
		t.running().notice(e)
	case agentrunner.EventPlan:
		if e.ParentID == "" { // a subagent's list is its own business
			t.plan = slices.Clone(e.Plan)
		}
	case agentrunner.EventLimits:
		if e.Account != nil {
			t.account = agentrunner.Account{Plan: e.Account.Plan, Limits: slices.Clone(e.Account.Limits)}
		}
	case agentrunner.EventUsage:
		t.running().usage(e)
	case agentrunner.EventDone:
		t.finish(e, StatusDone)
	case agentrunner.EventError:
		t.finish(e, StatusFailed)
	}
}

// running returns the running turn, and begins one if there is none.
func (t *Transcript) running() *folder {
	if t.open == nil {
		t.open = newFolder(t)
		t.turns = append(t.turns, t.open.turn)
	}
	return t.open
}

func (t *Transcript) finish(e agentrunner.CodingAgentEvent, status Status) {
	f := t.running()
	f.usage(e)
	f.Output, f.StopReason, f.Structured, f.Undelivered, f.Error = e.Output, e.StopReason, e.Structured, e.Undelivered, e.Error
	f.Turn = f.clone()
	t.session.ID = cmp.Or(e.SessionID, t.session.ID)
	t.end(status)
}

func (t *Transcript) end(status Status) {
	if t.open == nil {
		return
	}
	t.open.Status = status
	t.open.settle(&t.open.root)
	t.open.touch(&t.open.root)
	t.spent = t.spent.Add(t.open.Usage)
	t.open = nil
}

func (t *Transcript) newKey() int {
	t.keys++
	return t.keys
}
