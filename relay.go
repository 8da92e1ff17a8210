package agentrunner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/sent"
)

// This file is for a provider with [ProviderInfo.Remote], whose agent has a second
// runner beside it. That one resolves paths, judges calls, words the prompt, enforces
// the limits and restarts the agent. This one keeps what must outlast the connection:
// the session, the model, the level, the remembered approvals, and the lists of turns
// and attachments.
//
// The far side is that second runner's program, the relay is the adapter that talks to
// it, and the carrier is the command, such as ssh, that joins the two.

// A far side may hold a conversation for a while after it has lost its connection.
const (
	farLockWait  = 40 * time.Second
	farLockPause = 500 * time.Millisecond
)

// farGrace is how long a far side may take to end an agent whose own grace has run out.
const farGrace = 5 * time.Second

// withFarGrace returns how long to wait for what the agent itself gets grace for.
func (info ProviderInfo) withFarGrace(grace time.Duration) time.Duration {
	if info.Remote {
		return grace + farGrace
	}
	return grace
}

// A relay is the [Agent] of a remote provider. Its Open may be called again after
// an [ErrSessionBusy].
type relay interface {
	// UseAttachments gives it the runner's list, before Open.
	UseAttachments(*sent.Attachments)
	// FarCapabilities are those of the agent that Open has started.
	FarCapabilities() Capabilities
	// Asleep reports whether the far side was last known to have no process.
	Asleep() bool
	// Rewind is [Runner.Rewind] for a runner that has sent turns.
	Rewind(ctx context.Context, n int, turns []sent.Turn) error
}

// openSession is [Agent.Open]. A relay that connects again waits until the far side
// of its earlier connection has let go of the conversation. A far side's runner hands
// out its [sent.Reads] here.
func (c *conversation) openSession(ctx context.Context, agent Agent) (Session, error) {
	if reads, isWanted := sent.ReadsFrom(ctx); isWanted {
		*reads = sent.Reads{Allow: c.permissions.allowReads, IsAllowed: c.permissions.isAgentFile}
	}
	far, isRelay := agent.(relay)
	if !isRelay {
		return agent.Open(ctx)
	}
	far.UseAttachments(&c.attachments)
	connectsAgain, began := c.sessionID() != "", time.Now()
	session, err := agent.Open(ctx)
	for errors.Is(err, ErrSessionBusy) && connectsAgain && time.Since(began) < farLockWait && !closesWithin(ctx.Done(), farLockPause) {
		session, err = agent.Open(ctx)
	}
	if err == nil {
		c.setCapabilities(far.FarCapabilities())
	}
	return session, err
}

// isAgentFile reports whether allowReads was given the file at an absolute path.
func (p *permissions) isAgentFile(file string) bool {
	real := paths.Real(file)
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.scope.AgentFiles, real)
}

// hasAgent reports whether the agent's process lives, here or on the far side.
func (conn *connection) hasAgent() bool {
	far, isRelay := conn.agent.(relay)
	return conn.process.alive() && (!isRelay || !far.Asleep())
}

// followFarSession takes a session event from a relay. One that describes the
// session goes to the active turn, unless an earlier connection has sent it.
func (c *conversation) followFarSession(e CodingAgentEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.SessionID == "" {
		return
	}
	c.session.ID = e.SessionID
	if e.Provider != "" && c.active != nil && c.announced != e.SessionID {
		c.announced = e.SessionID
		c.active.record(e)
	}
}

// permitFar is [Turn.Permit] for a request that the far side has judged, and left to
// the host. The far side reports the decision, and has resolved the links in req.Dir.
func (t *Turn) permitFar(ctx context.Context, req PermissionRequest) Decision {
	permissions, key := t.conversation.permissions, newApprovalKey(req)
	switch {
	case permissions.remembers(key):
		return Decision{Allow: true, Reason: reasonRemembered}
	case permissions.ask == nil:
		return Decision{Reason: "there is nobody to ask"}
	}
	d, err := consult(ctx, t, permissions.ask, req)
	if err != nil {
		return Decision{Reason: err.Error()}
	}
	// The far side refuses a call if the level was lowered while the host decided.
	if d.Allow && d.Remember && permissions.level() != AccessReadOnly {
		permissions.remember(key)
	}
	return Decision{Allow: d.Allow, Reason: d.Reason}
}
