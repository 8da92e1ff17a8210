package acp

import (
	"context"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// clientCapabilities offer no files and no terminals: the agent uses its own.
type clientCapabilities struct {
	Elicitation struct {
		Form *struct{} `json:"form"`
	} `json:"elicitation,omitzero"`
	// Session asks for updates that an agent would otherwise send as answer text.
	Session struct {
		Notices    struct{} `json:"notices"`
		Compaction struct{} `json:"compaction"`
	} `json:"session"`
	Meta any `json:"_meta,omitempty"`
}

func (d *Dialect) offer(h *agentrunner.Host) clientCapabilities {
	offer := clientCapabilities{Meta: d.ClientMeta}
	if h.Options.OnQuestion != nil {
		offer.Elicitation.Form = &struct{}{}
	}
	return offer
}

func (c *Conversation) greet(ctx context.Context) error {
	handshake, err := c.Client.initialize(ctx, c.dialect.offer(c.Host), c.dialect.InitializeMeta)
	if err != nil {
		return c.explain("initialize", err)
	}
	provider, dialect, err := c.recognize(handshake)
	if err != nil {
		return err
	}
	if err := c.lockUnless(ctx); err != nil {
		return err
	}
	c.Handshake, c.provider, c.dialect = handshake, provider, dialect
	if c.needsBriefing() {
		c.briefing.instructions = c.Host.Instructions()
	}
	c.unlock()
	if c.dialect.Initialized == nil {
		return nil
	}
	return c.explain("the set-up", c.dialect.Initialized(ctx, c))
}

// recognize returns what holds from the handshake on.
func (c *Conversation) recognize(handshake Handshake) (Provider, Dialect, error) {
	if c.provider.Recognize == nil {
		return c.provider, c.dialect, nil
	}
	known, err := c.provider.Recognize(c.Host, handshake)
	if known == nil || err != nil {
		return c.provider, c.dialect, err
	}
	d, err := known.newDialect(c.Host)
	return *known, d, err
}

// needsBriefing reports whether the host's instructions must go with a prompt.
func (c *Conversation) needsBriefing() bool {
	return !c.dialect.OwnInstructions && c.Handshake.Capabilities.Session.SystemPrompt == nil
}

func (a agent) Open(ctx context.Context) (agentrunner.Session, error) {
	c, o := a.Conversation, &a.Host.Options
	if err := a.provider.checkAccess(o.Access); err != nil {
		return agentrunner.Session{}, err
	}
	// Only a replay shows which instructions the model has been given.
	needsReplay := c.needsBriefing() && c.Handshake.Capabilities.LoadSession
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
	c.expectCommands()
	if err == nil {
		_, err = c.SetAccess(ctx, o.Access)
	}
	if err == nil && c.dialect.Opened != nil {
		err = c.explain("the set-up", c.dialect.Opened(ctx, c))
	}
	if err == nil {
		err = a.Configure(ctx, o.Model, o.Effort)
	}
	s := c.Session()
	nativePlan := c.provider.PlanMode != "" || c.dialect.OwnPlan
	return agentrunner.Session{ID: s.ID, Model: s.model(), AgentVersion: c.Handshake.Agent.Version, NativePlan: nativePlan}, err
}

func (c *Conversation) open(ctx context.Context, method string) error {
	o := &c.Host.Options
	req := SessionRequest{Dir: o.Dir, Meta: c.dialect.SessionMeta}
	if method != methodNew {
		req.ID = o.SessionID
	}
	if !c.dialect.OwnMCP {
		req.MCPServers = mcpServers(c.Host)
	}
	if !c.dialect.OwnInstructions && !c.needsBriefing() {
		req.SystemPrompt = c.Host.Instructions()
	}
	if c.dialect.Opening != nil {
		if err := c.dialect.Opening(ctx, c, &req); err != nil {
			return c.explain("the set-up", err)
		}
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
	if err = c.explain(method, err); method != methodNew {
		return c.explainMissing(ctx, err)
	}
	return err
}

// checkFolder refuses a conversation whose tools would run outside the folder
// that the access level is about.
func (c *Conversation) checkFolder(ctx context.Context) error {
	o := &c.Host.Options
	if !c.dialect.Anchored || o.SessionID == "" {
		return nil
	}
	dir, err := c.storedDir(ctx)
	if dir != "" && !project.SameFolder(dir, o.Dir) {
		return agentrunner.Errorf(agentrunner.ErrInvalidOptions, "the conversation %s works in %s, not in %s: resume it there", o.SessionID, dir, o.Dir)
	}
	return c.explain("session/list", err)
}

// storedDir returns the folder of the conversation in the host's options, or "".
func (c *Conversation) storedDir(ctx context.Context) (string, error) {
	if c.dialect.StoredDir != nil {
		if dir := c.dialect.StoredDir(); dir != "" {
			return dir, nil
		}
	}
	sessions, err := c.Client.ListSessions(ctx, "")
	for _, s := range sessions {
		if s.ID == c.Host.Options.SessionID {
			return s.Dir, err
		}
	}
	return "", err
}

func inFolder(s agentrunner.SessionInfo, dir string) bool {
	return s.Dir == "" || project.SameFolder(s.Dir, dir)
}
