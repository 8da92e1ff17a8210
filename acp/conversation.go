package acp

import (
	"context"
	"encoding/json"
	"io"
	"sync"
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

	provider Provider
	dialect  Dialect
	session  atomic.Pointer[Session]
	commands commandList
	// subscription is the label of the account, once it has been read.
	subscription atomic.Pointer[string]
	// mode holds one value. Whoever has taken it out may change the agent's mode.
	mode chan modeState
	// followers are the goroutines of the agent's own turns.
	followers sync.WaitGroup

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
	// refused has the inputs of those that were denied.
	refused map[string]json.RawMessage
	// replay shows briefing the prompts of a resumed conversation.
	replay   history
	briefing briefing
	// cancelled is the last turn, if it was, and cutOff the calls that it left running.
	cancelled *turn
	cutOff    map[string]bool
	// unapproved are the changes that have not been audited yet.
	unapproved []change
	cost       adapter.CostMeter
	// silence is how long after lastHeard the next prompt may be sent.
	silence   time.Duration
	lastHeard time.Time
}

func newConversation(h *agentrunner.Host, p Provider, d Dialect, conn io.ReadWriteCloser) *Conversation {
	c := &Conversation{
		Host: h, provider: p, dialect: d, mutex: make(chan struct{}, 1), mode: make(chan modeState, 1),
		tools: map[string]*Tool{}, ended: map[string]bool{}, refused: map[string]json.RawMessage{}, cutOff: map[string]bool{},
		cost: adapter.CostMeter{Resumed: h.Options.SessionID != ""},
	}
	c.replay.emit = c.briefing.replayed
	c.session.Store(&Session{})
	c.commands.arrived = make(chan struct{})
	c.mode <- modeState{level: h.Options.Access}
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

// TurnFor returns the turn that decides a request about a tool call, whose id may
// be empty. That is [Conversation.Turn], unless the request trails a cancelled
// turn: it is then that turn, which denies it without asking the host.
func (c *Conversation) TurnFor(callID string) *agentrunner.Turn {
	if c.trailsLocked(callID) {
		return c.cancelled.Turn
	}
	return c.Turn()
}

// trailsLocked reports whether a request belongs to a turn that was cancelled.
func (c *Conversation) trailsLocked(callID string) bool {
	return c.cancelled != nil && (c.turn == nil || c.cutOff[callID])
}

// Replaying reports whether no prompt has been sent yet, so that the agent's
// updates are a stored conversation or a banner.
func (c *Conversation) Replaying() bool { return !c.prompted }

// ReadsHistory reports whether the replay is one that the host has asked for.
func (c *Conversation) ReadsHistory() bool { return c.history != nil }

// Emit sends an event where the agent's own would go now: to the turn, to the
// background, to a history that is being read, or nowhere during a replay.
func (c *Conversation) Emit(e agentrunner.CodingAgentEvent) {
	if e.Code == agentrunner.NoticeCompaction {
		c.briefing.delivered = false
	}
	switch {
	case c.history != nil:
		c.history.add(e)
	case c.prompted, e.Type == agentrunner.EventLimits:
		c.Turn().Emit(e)
	case e.Type == agentrunner.EventNotice:
		c.Host.Notify(e.Code, e.Text)
	default:
		c.replay.add(e)
	}
}

// foreign reports whether a message is about some other conversation.
func (c *Conversation) foreign(sessionID string) bool {
	own := c.session.Load().ID
	return sessionID != own && sessionID != "" && own != ""
}

// strayLocked reports whether a request must not be put to the host: it is foreign, or
// it trails a cancelled turn.
func (c *Conversation) strayLocked(sessionID, callID string) bool {
	return c.foreign(sessionID) || c.trailsLocked(callID)
}

func (c *Conversation) updated(u *Update) {
	c.lock()
	if (c.dialect.Update == nil || c.dialect.Update(c, u)) && !c.foreign(u.SessionID) {
		c.Apply(u)
	}
	turn, changes := c.Turn(), c.unapproved
	c.unapproved = nil
	c.unlock()
	for _, change := range changes {
		c.audit(turn, change)
	}
}

func (c *Conversation) notified(method string, params json.RawMessage) {
	c.lock()
	defer c.unlock()
	if c.dialect.Extension != nil {
		c.dialect.Extension(c, method, params)
	}
	if method == methodQuotaUpdate && c.dialect.Account == nil && c.history == nil {
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventLimits, Account: new(c.account(jsonl.Decode[quotaStatus](params)))})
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
