package acp

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// clientCapabilities offer no files and no terminals: the agent uses its own.
type clientCapabilities struct {
	Elicitation struct {
		Form *struct{} `json:"form"`
	} `json:"elicitation,omitzero"`
	Meta any `json:"_meta,omitempty"`
}

func (c *Conversation) greet(ctx context.Context) error {
	offer := clientCapabilities{Meta: c.dialect.ClientMeta}
	if c.Host.Options.OnQuestion != nil {
		offer.Elicitation.Form = &struct{}{}
	}
	handshake, err := c.Client.Initialize(ctx, offer)
	if err != nil {
		return c.explain("initialize", err)
	}
	if err := c.lockUnless(ctx); err != nil {
		return err
	}
	c.Handshake = handshake
	c.unlock()
	if c.dialect.Initialized == nil {
		return nil
	}
	return c.explain("the set-up", c.dialect.Initialized(ctx, c))
}

func (a agent) Open(ctx context.Context) (agentrunner.Session, error) {
	c, o := a.Conversation, &a.Host.Options
	if err := a.checkAccess(); err != nil {
		return agentrunner.Session{}, err
	}
	// Only a replay shows which instructions the model has been given.
	needsReplay := !c.dialect.OwnInstructions && c.Handshake.Capabilities.LoadSession
	method := methodLoad
	switch {
	case o.SessionID == "", o.Fork && c.dialect.OwnFork:
		method = methodNew
	case o.Fork:
		method = methodFork
	case c.Handshake.Capabilities.Session.Resume != nil && !needsReplay:
		method = methodResume
	}
	err := c.checkFolder(ctx)
	if err == nil {
		err = c.open(ctx, method)
	}
	if err == nil && c.dialect.Opened != nil {
		err = c.explain("the set-up", c.dialect.Opened(ctx, c))
	}
	if err == nil {
		err = a.Configure(ctx, o.Model, o.Effort)
	}
	s := c.Session()
	return agentrunner.Session{ID: s.ID, Model: s.model(), AgentVersion: c.Handshake.Agent.Version}, err
}

func (c *Conversation) open(ctx context.Context, method string) error {
	o := &c.Host.Options
	req := SessionRequest{Dir: o.Dir, Meta: c.dialect.SessionMeta}
	if method != methodNew {
		req.ID = o.SessionID
	}
	if !c.dialect.OwnMCP {
		req.MCPServers = o.MCPServers
	}
	_, err := c.Client.open(ctx, method, req, func(s Session) {
		c.lock()
		defer c.unlock()
		c.session.Store(&s)
		if method == methodResume || o.Fork {
			c.briefing.pastUnknown()
		}
		if method != methodNew && !c.dialect.Orderly {
			c.lastHeard, c.silence = time.Now(), silenceAfterReplay
		}
	})
	return c.explain(method, err)
}

// checkFolder refuses a conversation whose tools would run outside the folder
// that the access level is about.
func (c *Conversation) checkFolder(ctx context.Context) error {
	o := &c.Host.Options
	if !c.dialect.Anchored || o.SessionID == "" {
		return nil
	}
	sessions, err := c.Client.ListSessions(ctx, "")
	for _, s := range sessions {
		if s.ID == o.SessionID && !inFolder(s, o.Dir) {
			return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the conversation %s works in %s, not in %s: resume it there", s.ID, s.Dir, o.Dir)
		}
	}
	return c.explain("session/list", err)
}

func inFolder(s agentrunner.SessionInfo, dir string) bool {
	return s.Dir == "" || project.SameFolder(s.Dir, dir)
}

func (a agent) Sessions(ctx context.Context, h *agentrunner.Host) (sessions []agentrunner.SessionInfo, err error) {
	if a.dialect.Sessions != nil {
		sessions, err = a.dialect.Sessions(ctx, a.Conversation)
	} else {
		sessions, err = a.Client.ListSessions(ctx, h.Options.Dir)
	}
	sessions = slices.DeleteFunc(sessions, func(s agentrunner.SessionInfo) bool { return !inFolder(s, h.Options.Dir) })
	for i, s := range sessions {
		sessions[i].Title = unwrapTitle(s.Title)
	}
	return sessions, a.explain("session/list", err)
}

func (a agent) History(ctx context.Context, _ *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	c := a.Conversation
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
	prompt strings.Builder
}

func (h *history) add(e agentrunner.CodingAgentEvent) {
	if e.Type != agentrunner.EventUserMessage || e.ID != h.id {
		h.flush()
	}
	if e.Type != agentrunner.EventUserMessage {
		h.emit(e)
		return
	}
	h.open, h.id = true, e.ID
	h.prompt.WriteString(e.Text)
}

func (h *history) flush() {
	if h.open {
		h.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUserMessage, ID: h.id, Text: h.prompt.String()})
		h.open = false
		h.prompt.Reset()
	}
}
