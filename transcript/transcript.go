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
	// The host's turn and what the agent does by itself can be under way at once.
	foreground, background lane
}

// A lane has at most one turn that takes events.
type lane struct{ open *builder }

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
	t.running(&t.foreground).user(text)
}

// AddAnswer adds what the user answered to a question, which no event tells. It
// goes with the tool call that asked. A secret is left out.
func (t *Transcript) AddAnswer(req agentrunner.QuestionRequest, answer agentrunner.Answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.revision++
	if own := t.background.open; t.foreground.open == nil || own != nil && own.tools[req.ID] != nil {
		t.inBackground().answer(req, answer)
	} else {
		t.foreground.open.answer(req, answer)
	}
}

// Add folds in events. One that comes while no turn is running begins a turn
// without a prompt. An event of an unknown type is ignored.
func (t *Transcript) Add(events ...agentrunner.CodingAgentEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range events {
		t.revision++
		if e.Type == agentrunner.EventUserMessage {
			t.end(&t.foreground, StatusUnknown)
			t.endStrays()
		}
		t.add(e, &t.foreground, func() *builder { return t.running(&t.foreground) })
	}
}

// AddBackground folds in an event of [agentrunner.Options.OnBackground]. A turn that
// the agent has started is kept apart from the host's, even if they overlap. What
// belongs to neither goes in a turn with [StatusUnknown].
func (t *Transcript) AddBackground(e agentrunner.CodingAgentEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.revision++
	if e.Code == agentrunner.NoticeOwnTurn {
		t.end(&t.background, StatusUnknown)
		t.running(&t.background)
	}
	t.add(e, &t.background, t.inBackground)
}

// End ends the running turn, if there is one, with [StatusUnknown]. Call it
// after the events of [agentrunner.History], which do not say that a turn ended.
func (t *Transcript) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.revision++
	t.end(&t.foreground, StatusUnknown)
}

// add calls turn only for an event that belongs in one, since that may begin it.
func (t *Transcript) add(e agentrunner.CodingAgentEvent, l *lane, turn func() *builder) {
	switch e.Type {
	case agentrunner.EventSession:
		was := t.session
		t.session = Session{
			ID: cmp.Or(e.SessionID, was.ID), Provider: cmp.Or(e.Provider, was.Provider), Cwd: cmp.Or(e.Cwd, was.Cwd),
			Model: cmp.Or(e.Model, was.Model), AgentVersion: cmp.Or(e.AgentVersion, was.AgentVersion),
		}
	case agentrunner.EventUserMessage:
		turn().user(e.Text)
	case agentrunner.EventTextDelta:
		turn().text(e)
	case agentrunner.EventThinkingStart, agentrunner.EventThinkingDelta, agentrunner.EventThinkingEnd:
		turn().thinking(e)
	case agentrunner.EventToolStart, agentrunner.EventToolUpdate, agentrunner.EventToolEnd, agentrunner.EventPermission:
		turn().tool(e)
	case agentrunner.EventRetract:
		turn().retract(e)
	case agentrunner.EventNotice:
		turn().notice(e)
	case agentrunner.EventPlan:
		if e.ParentID == "" { // a subagent's list is its own business
			t.plan = slices.Clone(e.Plan)
		}
	case agentrunner.EventLimits:
		if e.Account != nil {
			t.account = agentrunner.Account{Plan: e.Account.Plan, Limits: slices.Clone(e.Account.Limits)}
		}
	case agentrunner.EventUsage:
		turn().usage(e)
	case agentrunner.EventDone:
		t.finish(l, e, StatusDone)
	case agentrunner.EventError:
		t.finish(l, e, StatusFailed)
	}
}

// running returns a lane's turn, and begins one if there is none.
func (t *Transcript) running(l *lane) *builder {
	if l.open == nil {
		l.open = newBuilder(t)
		t.turns = append(t.turns, l.open.turn)
	}
	return l.open
}

// inBackground returns the agent's own turn, or else one for events that no end will follow.
func (t *Transcript) inBackground() *builder {
	if t.background.open == nil {
		t.running(&t.background).Status = StatusUnknown
	}
	return t.background.open
}

// endStrays makes later events outside any turn come after the turn that begins.
func (t *Transcript) endStrays() {
	if b := t.background.open; b != nil && b.Status == StatusUnknown {
		t.end(&t.background, StatusUnknown)
	}
}

func (t *Transcript) finish(l *lane, e agentrunner.CodingAgentEvent, status Status) {
	b := t.running(l)
	b.usage(e)
	b.Output, b.StopReason, b.Structured, b.Undelivered, b.Error = e.Output, e.StopReason, e.Structured, e.Undelivered, e.Error
	b.Turn = b.clone()
	t.session.ID = cmp.Or(e.SessionID, t.session.ID)
	t.end(l, status)
}

func (t *Transcript) end(l *lane, status Status) {
	b := l.open
	if b == nil {
		return
	}
	b.Status = status
	b.settle(&b.root)
	b.touch(&b.root)
	t.spent = t.spent.Add(b.Usage)
	l.open = nil
}

func (t *Transcript) newKey() int {
	t.keys++
	return t.keys
}
