package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
)

func (a agent) Sessions(ctx context.Context, h *agentrunner.Host) (sessions []agentrunner.SessionInfo, err error) {
	sessions, err = a.list(ctx, h.Options.Dir)
	sessions = slices.DeleteFunc(sessions, func(s agentrunner.SessionInfo) bool { return !inFolder(s, h.Options.Dir) })
	for i, s := range sessions {
		sessions[i].Title = unwrapTitle(s.Title)
	}
	return sessions, a.explain("session/list", err)
}

func (a agent) History(ctx context.Context, _ *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	c := a.Conversation
	if c.dialect.Recall != nil {
		if err := c.dialect.Recall(ctx, c); err != nil {
			return c.explain(methodLoad, err)
		}
	}
	if err := c.lockUnless(ctx); err != nil {
		return err
	}
	c.history = &history{emit: func(e agentrunner.CodingAgentEvent) {
		if e.Type == agentrunner.EventUserMessage {
			e.Text = parseStored(e.Text).prompt
		}
		emit(e)
	}}
	c.unlock()
	if err := c.open(ctx, methodLoad); err != nil {
		return err
	}
	if err := c.lockWhenSilent(ctx, nil); err != nil {
		return err
	}
	defer c.unlock()
	c.history.flush()
	c.forgetToolsLocked()
	c.history = nil
	return nil
}

// A history takes a replay, and joins the chunks of each prompt.
type history struct {
	emit   func(agentrunner.CodingAgentEvent)
	open   bool // a prompt has begun, which may have no text
	id     string
	stored time.Time // of the prompt
	// now is the time of the update at hand, if its dialect knows it.
	now    time.Time
	prompt strings.Builder
}

func (h *history) add(e agentrunner.CodingAgentEvent) {
	if e.Timestamp.IsZero() {
		e.Timestamp = h.now
	}
	if e.Type != agentrunner.EventUserMessage || e.ID != h.id {
		h.flush()
	}
	if e.Type != agentrunner.EventUserMessage {
		h.emit(e)
		return
	}
	if !h.open {
		h.stored = e.Timestamp
	}
	h.open, h.id = true, e.ID
	h.prompt.WriteString(e.Text)
}

func (h *history) flush() {
	if h.open {
		h.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUserMessage, ID: h.id, Text: h.prompt.String(), Timestamp: h.stored})
		h.open = false
		h.prompt.Reset()
	}
}

func (a agent) RenameSession(ctx context.Context, h *agentrunner.Host, title string) error {
	if a.dialect.Rename != nil {
		return a.explain(methodRename, a.dialect.Rename(ctx, a.Conversation, title))
	}
	err := a.Client.Call(ctx, methodRename, sessionParams{SessionID: h.Options.SessionID, Title: title}, nil)
	return a.explainMissing(ctx, a.explain(methodRename, err))
}

func (a agent) DeleteSession(ctx context.Context, h *agentrunner.Host) error {
	if a.dialect.Delete != nil {
		return a.explain(methodDelete, a.dialect.Delete(ctx, a.Conversation))
	}
	if a.isUnlisted(ctx) { // the protocol lets an agent delete what it does not have
		return a.notFound()
	}
	return a.explain(methodDelete, a.Client.Call(ctx, methodDelete, sessionParams{SessionID: h.Options.SessionID}, nil))
}

// explainMissing looks into an error whose cause the agent has not named.
func (c *Conversation) explainMissing(ctx context.Context, err error) error {
	if errors.Is(err, agentrunner.ErrProvider) && c.isUnlisted(ctx) {
		return c.notFound()
	}
	return err
}

func (c *Conversation) notFound() error {
	return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "the agent has no conversation %s", c.Host.Options.SessionID)
}

// isUnlisted reports whether the agent has a list that lacks the host's conversation.
func (c *Conversation) isUnlisted(ctx context.Context) bool {
	if !c.canList() {
		return false
	}
	for _, dir := range []string{c.Host.Options.Dir, ""} {
		sessions, err := c.list(ctx, dir)
		if err != nil || slices.ContainsFunc(sessions, func(s agentrunner.SessionInfo) bool { return s.ID == c.Host.Options.SessionID }) {
			return false
		}
	}
	return true
}

func (c *Conversation) canList() bool {
	return c.Handshake.Capabilities.Session.List != nil || c.dialect.Sessions != nil
}

func (c *Conversation) list(ctx context.Context, dir string) ([]agentrunner.SessionInfo, error) {
	if c.dialect.Sessions != nil {
		return c.dialect.Sessions(ctx, c)
	}
	return c.Client.ListSessions(ctx, dir)
}

func (a agent) Prompts(ctx context.Context) ([]agentrunner.StoredPrompt, error) {
	prompts, err := a.dialect.Prompts(ctx, a.Conversation)
	for i, p := range prompts {
		prompts[i].Text = parseStored(p.Text).prompt
	}
	return prompts, a.explain("rewinding", err)
}

func (a agent) Forget(ctx context.Context, id string) error {
	if err := a.lockUnless(ctx); err != nil {
		return err
	}
	a.briefing.delivered = false // its prompt may be among those that go
	a.unlock()
	return a.explain("rewinding", a.dialect.Forget(ctx, a.Conversation, id))
}
