package acp

import (
	"context"
	"encoding/json"
	"io"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// A Conversation is one runner's connection to its agent, as a [Dialect] sees it.
//
// Its methods that take a context are for the dialect's calls. Session is for
// any function, and the rest are only for the dialect's hooks.
type Conversation struct {
	Host   *agentrunner.Host
	Client *Client
	// Handshake is set from [Dialect.Initialized] on.
	Handshake Handshake

	dialect Dialect
	session atomic.Pointer[Session]

	// mutex guards the rest. It is a channel so that a turn can give up on it
	// while the read loop, which holds it, waits for a slow consumer.
	mutex chan struct{}
	// turn is nil between turns.
	turn *turn
	// prompted is false until the first turn. What comes before that is a
	// replay or a banner, and is dropped unless history takes it.
	prompted bool
	history  *history
	tools    map[string]*Tool
	ended    map[string]bool // calls whose further updates are dropped
	// instructed means that the model has had the <system> block.
	instructed bool
	// cancelled means that the last turn was.
	cancelled bool
	cost      adapter.CostMeter
	// silence is how long after lastHeard the next prompt may be sent.
	silence   time.Duration
	lastHeard time.Time
}

func newConversation(h *agentrunner.Host, d Dialect, conn io.ReadWriteCloser) *Conversation {
	c := &Conversation{
		Host: h, dialect: d, mutex: make(chan struct{}, 1),
		tools: map[string]*Tool{}, ended: map[string]bool{},
		cost: adapter.CostMeter{Resumed: h.Options.SessionID != ""},
	}
	c.session.Store(&Session{})
	c.lock()
	defer c.unlock()
	c.Client = NewClient(conn, Handler{Update: c.updated, Request: c.requested, Notification: c.notified, Logger: h.Options.Logger})
	return c
}

func (c *Conversation) lock()   { c.mutex <- struct{}{} }
func (c *Conversation) unlock() { <-c.mutex }

func (c *Conversation) lockUnless(ctx context.Context) error {
	select {
	case c.mutex <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Session returns the conversation's id and present settings. The id is empty
// until it is open.
func (c *Conversation) Session() Session { return *c.session.Load() }

func (c *Conversation) changeSession(change func(*Session)) {
	for {
		old := c.session.Load()
		next := *old
		if change(&next); c.session.CompareAndSwap(old, &next) {
			return
		}
	}
}

// Turn returns the running turn, or else the host's background. A [Responder]
// must use the turn of the time when its request came.
func (c *Conversation) Turn() *agentrunner.Turn {
	if c.turn == nil {
		return c.Host.Background
	}
	return c.turn.Turn
}

// Replaying reports whether no prompt has been sent yet, so that the agent's
// updates are a stored conversation or a banner.
func (c *Conversation) Replaying() bool { return !c.prompted }

// Emit sends an event where the agent's own would go now: to the turn, to the
// background, to a history that is being read, or nowhere during a replay.
func (c *Conversation) Emit(e agentrunner.CodingAgentEvent) {
	if e.Code == agentrunner.NoticeCompaction {
		c.instructed = false
	}
	switch {
	case c.history != nil:
		c.history.add(e)
	case c.prompted:
		c.Turn().Emit(e)
	case e.Type == agentrunner.EventNotice:
		c.Host.Notify(e.Code, e.Text)
	}
}

// foreign reports whether a message is about some other conversation.
func (c *Conversation) foreign(sessionID string) bool {
	own := c.session.Load().ID
	return sessionID != own && sessionID != "" && own != ""
}

// strayLocked reports whether a request must not be put to the host: it is foreign, or
// it trails a cancelled turn.
func (c *Conversation) strayLocked(sessionID string) bool {
	return c.foreign(sessionID) || c.turn == nil && c.cancelled
}

func (c *Conversation) updated(u *Update) {
	c.lock()
	defer c.unlock()
	if (c.dialect.Update == nil || c.dialect.Update(c, u)) && !c.foreign(u.SessionID) {
		c.Apply(u)
	}
}

func (c *Conversation) notified(method string, params json.RawMessage) {
	c.lock()
	defer c.unlock()
	if c.dialect.Extension != nil {
		c.dialect.Extension(c, method, params)
	}
}

func (c *Conversation) requested(method string, params json.RawMessage) Responder {
	c.lock()
	defer c.unlock()
	if method == methodPermission {
		return c.permission(new(jsonl.Decode[PermissionRequest](params)))
	}
	var respond Responder
	if c.dialect.Extension != nil {
		respond = c.dialect.Extension(c, method, params)
	}
	if respond == nil && method == methodElicit {
		respond = c.elicitation(params)
	}
	return respond
}
