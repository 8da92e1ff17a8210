package acp

import (
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// Apply translates an update, without showing it to [Dialect.Update]. It is for
// one that a dialect has held back or made up.
func (c *Conversation) Apply(u *Update) {
	if c.history != nil {
		c.history.now = u.Time
	}
	switch u.Type {
	case UpdateMessage:
		c.chunk(agentrunner.EventTextDelta, u)
	case UpdateThought:
		c.chunk(agentrunner.EventThinkingDelta, u)
	case UpdateUserMessage:
		c.chunk(agentrunner.EventUserMessage, u)
	case UpdateToolCall, UpdateTool:
		c.noteActivityLocked()
		if c.turn != nil && u.Type == UpdateToolCall {
			c.turn.answered = false
		}
		c.toolUpdateLocked(u)
	case UpdatePlan:
		c.noteActivityLocked()
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventPlan, ParentID: u.ParentID, Plan: planSteps(u.Entries)})
	case UpdateUsage:
		c.usageUpdateLocked(u)
	case UpdateConfig:
		if u.Options != nil {
			c.changeSession(func(s *Session) { s.Options = u.Options })
		}
	case UpdateMode:
		c.changeSession(func(s *Session) { s.noteMode(u.Mode) })
	case UpdateCommands:
		c.commands.set(u.Commands)
	case UpdateNotice:
		c.noticeLocked(u)
	case UpdateCompaction:
		if u.Status == StatusCompleted && c.prompted {
			c.Emit(adapter.Compacted())
		} else if u.Status == StatusCompleted {
			c.replay.flush()
			c.briefing.delivered = false
		}
	}
}

// noticeLocked also keeps an error, since some agents end a failed turn as any other.
func (c *Conversation) noticeLocked(u *Update) {
	text := strings.TrimSuffix(u.Title+": "+u.Description, ": ")
	if u.Severity == "error" && c.turn != nil && !c.turn.answered {
		c.turn.complaint = text
	}
	c.Emit(adapter.Notice(agentrunner.NoticeWarning, text))
}

func (c *Conversation) chunk(kind agentrunner.EventType, u *Update) {
	c.noteActivityLocked()
	if c.turn != nil && kind == agentrunner.EventTextDelta {
		c.turn.answered, c.turn.complaint = true, ""
	}
	isPicture := kind == agentrunner.EventUserMessage && len(u.Content) > 0 && u.Content[0].Type == "image"
	if text := u.Content.Text(); text != "" || isPicture {
		c.Emit(agentrunner.CodingAgentEvent{Type: kind, ID: u.MessageID, ParentID: u.ParentID, Text: text})
	}
}

// noteActivityLocked notes that the agent is talking outside a turn, so that the next prompt
// waits until it has stopped.
func (c *Conversation) noteActivityLocked() {
	if c.turn == nil {
		c.lastHeard = time.Now()
		if c.prompted {
			c.silence = max(c.silence, silenceAfterTurn)
		}
	}
}

// planSteps leaves out the entries that were cancelled.
func planSteps(entries []PlanEntry) []agentrunner.PlanStep {
	var steps []agentrunner.PlanStep
	for _, e := range entries {
		step := agentrunner.PlanStep{Text: e.Content, Status: agentrunner.PlanPending}
		switch e.Status {
		case "cancelled":
			continue
		case StatusInProgress:
			step.Status = agentrunner.PlanInProgress
		case StatusCompleted:
			step.Status = agentrunner.PlanCompleted
		}
		steps = append(steps, step)
	}
	return steps
}
