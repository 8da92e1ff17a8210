package agentrunner

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/redact"
	"github.com/agentrunner/agentrunner/internal/sent"
	"github.com/agentrunner/agentrunner/internal/sessionlock"
)

// maxNotices is how many notices are kept for a later turn, or for a Result.
const maxNotices = 64

// A conversation is all that outlasts an agent's process: the options, what the
// host has allowed, and the session to come back to.
type conversation struct {
	opts        Options
	info        ProviderInfo
	env         []string
	home        string
	schema      *outputSchema
	permissions *permissions
	secrets     redact.Set
	background  *background
	runner      *Runner // nil for a single request
	activity    activityClock
	attachments sent.Attachments // that a relay has sent
	// turnExpected is when it last did what a turn often follows: a start, or work in the background.
	turnExpected activityClock

	mu            sync.Mutex // guards the fields below
	can           Capabilities
	session       Session
	lock          *sessionlock.Lock // of the latest process
	announced     string            // the id in the last session event
	stored        storage
	model, effort string
	account       Account            // as last reported
	active        *runningTurn       // the host's turn that the agent is working on
	own           *ownTurn           // a turn that the agent has started, until it ends
	sent          []sent.Turn        // for Rewind, oldest first
	rewound       int                // how many turns from before this runner it has dropped
	notices       []CodingAgentEvent // for the next turn
}

// storage says how much of a session the agent can be expected to have stored.
type storage int

const (
	storedNothing storage = iota // no prompt has been sent
	storedPerhaps                // some agents store nothing until they finish a prompt
	storedSurely                 // the agent has answered a prompt to its end
)

// newConversation checks the options. The caller must close the background.
func newConversation(opts Options) (*conversation, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	schema, err := compileSchema(opts.OutputSchema)
	if err != nil {
		return nil, err
	}
	c := &conversation{
		opts: opts, info: opts.Provider.Info(), can: opts.Provider.Capabilities(), schema: schema,
		env: environ.ForAgent(opts.Env), model: opts.Model, effort: opts.Effort,
	}
	c.home = homeIn(c.env)
	for _, s := range opts.MCPServers {
		c.secrets.AddServer(s.Args, s.Env, s.URL, s.Headers)
	}
	c.permissions = newPermissions(&c.opts)
	if c.info.Remote {
		c.secrets.AddEnv(opts.Env)
	} else {
		c.permissions.scope = newScope(&c.opts, c.env, c.home)
	}
	c.background = newBackground(c)
	return c, nil
}

func homeIn(env []string) string {
	return environ.Home(func(key string) string {
		value, _ := environ.Get(env, key)
		return value
	})
}

func (c *conversation) sessionID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.ID
}

func (c *conversation) capabilities() Capabilities {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.can
}

func (c *conversation) setCapabilities(can Capabilities) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.can = can
}

// newSequencer returns one that leaves a remote agent's paths as they are.
func (c *conversation) newSequencer(send func(CodingAgentEvent)) sequencer {
	if c.info.Remote {
		return newSequencer("", "", send)
	}
	return newSequencer(c.opts.Dir, c.home, send)
}

func (c *conversation) activeTurn() *runningTurn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.active
}

// setActiveTurn makes t the turn that gets the process's notices, and opens it
// with what is due. With nil, there is no such turn.
func (c *conversation) setActiveTurn(t *runningTurn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.active = t
	if t == nil {
		return
	}
	c.announceLocked()
	for _, notice := range c.notices {
		t.record(notice)
	}
	c.notices = nil
}

// announceLocked sends a session event if the id is new. A far side sends its own.
func (c *conversation) announceLocked() {
	if c.active == nil || c.info.Remote || c.announced == c.session.ID {
		return
	}
	c.announced = c.session.ID
	c.active.record(CodingAgentEvent{
		Type: EventSession, SessionID: c.session.ID, Provider: c.info.ID, Cwd: c.opts.Dir,
		Timestamp: time.Now().UTC(), Model: c.session.Model, AgentVersion: c.session.AgentVersion,
	})
}

// setSessionID follows an agent that has changed its session's id.
func (c *conversation) setSessionID(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id != "" && id != c.session.ID {
		c.session.ID = id
		_ = c.lock.Hold(id) // nobody else knows the id yet, and there is no way to refuse it
		c.announceLocked()
	}
}

// notify gives a notice to the active turn, or else keeps it for the next.
func (c *conversation) notify(code NoticeCode, text string) {
	notice := CodingAgentEvent{Type: EventNotice, Code: code, Text: text}
	c.mu.Lock()
	defer c.mu.Unlock()
	alreadyKept := slices.ContainsFunc(c.notices, func(e CodingAgentEvent) bool { return e.Text == text })
	if c.active != nil {
		c.active.record(notice)
	} else if !alreadyKept && len(c.notices) < maxNotices {
		c.notices = append(c.notices, notice)
	}
}

func (c *conversation) markStored(s storage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored = max(c.stored, s)
}

// resumable reports whether the agent has stored something to come back to.
func (c *conversation) resumable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.can.Resume && (c.stored == storedSurely || c.session.ID == c.opts.SessionID)
}

// forgetUnstored gives up a session that may never have been stored, so that the
// next process starts as the first did. It reports whether the session is such.
func (c *conversation) forgetUnstored() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasStoredBefore := c.session.ID == c.opts.SessionID
	if c.stored != storedPerhaps || wasStoredBefore {
		return false
	}
	c.stored, c.sent = storedNothing, nil
	return true
}

// errorForHost returns err with what to do about it, and with no secrets.
func (c *conversation) errorForHost(err *Error) *Error {
	e := *err
	e.Message, e.Stderr = c.secrets.Redact(e.Message), c.secrets.Redact(e.Stderr)
	if e.Kind == ErrAuth && c.info.Login != "" && !strings.Contains(e.Message, c.info.Login) {
		e.Message += "; check the API key, or sign in with: " + c.info.Login
	}
	if e.Kind == ErrRateLimited && e.ResetsAt.IsZero() {
		e.ResetsAt = c.nextUsable()
	}
	return &e
}
