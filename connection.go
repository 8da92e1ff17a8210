package agentrunner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/agentrunner/agentrunner/internal/sessionlock"
)

const (
	maxStarts  = 6
	startPause = 100 * time.Millisecond
)

// A connection joins a conversation to a process.
type connection struct {
	host    *Host
	process *process
	agent   Agent
	lock    *sessionlock.Lock // nil if the conversation is only read
	session Session           // as it was opened
	access  agentAccess
}

// close ends the process or leaves it, and waits for the adapter's goroutines.
func (conn *connection) close(grace time.Duration) {
	conn.process.stop(grace)
	if conn.agent != nil {
		_ = conn.agent.Close()
	}
	conn.host.conversation.cutOffOwnTurn(conn.process)
	conn.host.release()
	conn.lock.Release()
}

// closeHealthy is close for an agent that may take a while to save its session.
func (conn *connection) closeHealthy() { conn.close(conn.process.info.withFarGrace(exitGrace)) }

// A purpose says why a process is started.
type purpose int

const (
	toRead  purpose = iota // to ask it something
	toWrite                // to run the conversation's turns
)

// open starts a process and opens the conversation on it, where the last one left off.
func (c *conversation) open(ctx context.Context) (*connection, *Error) {
	conn, err := c.connect(ctx, toWrite, c.openOn)
	if err == nil || err.Kind != ErrSessionNotFound || !c.forgetUnstored() {
		return conn, err
	}
	c.notify(NoticeWarning, c.info.ID+" ended before it had stored this conversation's first turn, so the model does not know of that turn")
	return c.connect(ctx, toWrite, c.openOn)
}

func (c *conversation) openOn(ctx context.Context, conn *connection) error {
	if err := c.capabilities().check(&conn.host.Options); err != nil {
		return err
	}
	session, err := c.openSession(ctx, conn.agent)
	if err != nil {
		return err
	}
	conn.session = session
	if err := conn.hold(session.ID); err != nil {
		return err
	}
	if err := c.rewindNewFork(ctx, conn); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.lock = session, conn.lock
	return nil
}

// resumes reports whether the process goes on with a stored conversation.
func (conn *connection) resumes() bool {
	return conn.host.Options.SessionID != "" && !conn.host.Options.Fork
}

// hold locks the conversation against other runners.
func (conn *connection) hold(id string) error {
	switch err := conn.lock.Hold(id); {
	case err == nil:
		return nil
	case !errors.Is(err, sessionlock.ErrBusy):
		return Errorf(ErrProvider, "cannot lock the conversation: %w", err)
	case conn.resumes():
		return Errorf(ErrSessionBusy, "the conversation %s is open in another runner: close that one, or fork the conversation", id)
	}
	return nil // the id of a new conversation is busy only if the agent's ids repeat
}

// connect launches a process, shakes hands and runs first. No prompt has been sent,
// so a lost race for a lock is safe to retry. All attempts share the start timeout,
// which leaves out any wait for room in a pool.
func (c *conversation) connect(ctx context.Context, why purpose, first request) (*connection, *Error) {
	ctx, release := until(ctx, c.opts.Pool.lifetime())
	defer release()
	// A far side's own clock must run out first, as only it has the agent's stderr.
	timeLeft := c.info.withFarGrace(c.opts.StartTimeout)
	timedOut := causef(ErrTimeout, "%s did not start within %v", c.info.ID, c.opts.StartTimeout)
	for attempt := 1; ; attempt++ {
		conn, err := c.launch(ctx, why)
		if err != nil {
			return nil, err
		}
		deadline := time.Now().Add(timeLeft)
		starting, cancel := context.WithDeadlineCause(ctx, deadline, timedOut)
		if err = c.greet(starting, conn, first); err == nil {
			cancel()
			return conn, nil
		}
		mayRetry := attempt < maxStarts && starting.Err() == nil && !c.info.Remote && conn.process.lostRace(err)
		if mayRetry {
			c.opts.Logger.Info("the agent's state is locked; starting it again", "attempt", attempt)
			err = pauseAfter(starting, attempt)
		}
		cancel()
		if err != nil {
			return nil, err
		}
		timeLeft = time.Until(deadline)
	}
}

// pauseAfter waits for a random time that grows with each attempt.
func pauseAfter(ctx context.Context, attempt int) *Error {
	if closesWithin(ctx.Done(), startPause+rand.N(startPause<<attempt)) {
		return contextError(ctx)
	}
	return nil
}

// launch starts the process that the provider describes, or joins one in the pool.
func (c *conversation) launch(ctx context.Context, why purpose) (*connection, *Error) {
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	conn, err := c.prepare(why)
	if err == nil && c.opts.Pool != nil && !conn.process.launch.InProcess {
		conn, err = c.enterPool(ctx, conn, why)
	}
	if err != nil {
		return nil, err
	}
	h, p := conn.host, conn.process
	if !p.launch.InProcess {
		if err := p.spawn(h); err != nil {
			conn.close(0)
			return nil, launchError(err)
		}
		c.secrets.AddEnv(p.command.Env)
		go func() { // an agent that has died blocks nobody
			p.awaitEnd()
			conn.lock.Release()
		}()
	}
	c.permissions.setProcess(cmp.Or(h.privateParent, h.privateDir), p.launch.ReadsByShell)
	return conn, nil
}

// prepare returns a connection whose process is ready to be started.
func (c *conversation) prepare(why purpose) (*connection, *Error) {
	h := c.newHost()
	p := &process{info: c.info, tap: newTap(&c.opts, &c.secrets), began: time.Now()}
	h.process = p
	conn := &connection{host: h, process: p, access: newAgentAccess(h.Options.Access)}
	var err error
	if p.launch, err = c.opts.Provider.Launch(h); err == nil && !p.launch.InProcess {
		err = cmp.Or(conn.lockFor(why), p.configure(h))
	}
	if err != nil {
		conn.close(0)
		return nil, launchError(err)
	}
	return conn, nil
}

// lockFor takes the lock ahead of the process, since some agents read the
// conversation as they start.
func (conn *connection) lockFor(why purpose) error {
	c := conn.host.conversation
	if why == toWrite && c.capabilities().Resume && conn.process.launch.Carrier == nil {
		conn.lock = sessionlock.New(c.home)
	}
	if !conn.resumes() {
		return nil
	}
	return conn.hold(conn.host.Options.SessionID)
}

// enterPool returns a connection that has a lease, or else closes conn. After a wait
// it prepares another, as the project may no longer be what the provider has checked.
func (c *conversation) enterPool(ctx context.Context, conn *connection, why purpose) (*connection, *Error) {
	for {
		l := &lease{key: sharingKey(conn.host, conn.process), runner: c.runner}
		if conn.resumes() {
			l.session = conn.host.Options.SessionID
		}
		if sharing := conn.process.launch.Sharing; sharing != nil {
			l.exclusive, l.cached = sharing.Exclusive, sharing.Cached
		}
		waited, err := c.opts.Pool.admit(ctx, l)
		if err == nil && waited {
			conn.close(0)
			if conn, err = c.prepare(why); err != nil {
				l.release()
				return nil, err
			}
		}
		switch {
		case err != nil:
			conn.close(0)
			return nil, err
		case !waited || l.isFor(conn):
			conn.process.lease = l
			return conn, nil
		}
		l.release()
	}
}

// isFor reports whether a lease still holds for a connection that was prepared after it.
func (l *lease) isFor(conn *connection) bool {
	if l.key != sharingKey(conn.host, conn.process) {
		return false
	}
	sharing := conn.process.launch.Sharing
	return l.key == "" || l.exclusive == sharing.Exclusive && maps.Equal(l.cached, sharing.Cached)
}

// greet does the handshake and runs first. It closes conn if either fails.
func (c *conversation) greet(ctx context.Context, conn *connection, first request) (failure *Error) {
	p, spawned := conn.process, time.Now()
	// Ending the process frees a handshake that is stuck in its own clean-up.
	defer context.AfterFunc(ctx, func() { p.stop(failGrace) })()
	agent, err := p.launch.Connect(ctx, p.pipes())
	greeted := time.Now()
	if err == nil {
		conn.agent = agent
		if p.tenancy != nil {
			p.tenancy.greeted(agent)
		}
		if n, ok := agent.(Negotiator); ok {
			c.setCapabilities(n.Capabilities())
		}
		err = first(ctx, conn)
	}
	switch {
	case ctx.Err() != nil:
		if failure = contextError(ctx); failure.Kind == ErrTimeout && conn.agent == nil {
			p.retire() // or overlapping starts would keep alive one that never answers
		}
		conn.close(failGrace)
		failure.Stderr = p.stderr()
	case err != nil:
		failure, _ = p.explain(err)
		conn.close(failGrace)
		p.addVersion(ctx, failure)
	default:
		if p.tenancy != nil {
			p.tenancy.opened.Store(true)
		}
		c.opts.Logger.Info("agent started", "pid", p.pid(),
			"spawn", spawned.Sub(p.began), "handshake", greeted.Sub(spawned), "session", time.Since(greeted))
	}
	return failure
}
