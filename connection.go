package agentrunner

import (
	"context"
	"errors"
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

// close ends the process, and waits for the adapter's goroutines.
func (conn *connection) close(grace time.Duration) {
	conn.process.stop(grace)
	if conn.agent != nil {
		_ = conn.agent.Close()
	}
	conn.host.conversation.cutOffOwnTurn(conn.process)
	conn.host.release()
	conn.lock.Release()
}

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
	session, err := conn.agent.Open(ctx)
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

// connect launches a process, shakes hands and runs first, within the start
// timeout. No prompt has been sent, so a lost race for a lock is safe to retry.
func (c *conversation) connect(ctx context.Context, why purpose, first request) (*connection, *Error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.opts.StartTimeout,
		causef(ErrTimeout, "%s did not start within %v", c.info.ID, c.opts.StartTimeout))
	defer cancel()
	for attempt := 1; ctx.Err() == nil; attempt++ {
		conn, err := c.launch(why)
		if err != nil {
			return nil, err
		}
		if err = c.greet(ctx, conn, first); err == nil {
			return conn, nil
		}
		if attempt == maxStarts || ctx.Err() != nil || !conn.process.lostRace(err) {
			return nil, err
		}
		c.opts.Logger.Info("the agent's state is locked; starting it again", "attempt", attempt)
		select {
		case <-ctx.Done():
		case <-time.After(startPause + rand.N(startPause<<attempt)):
		}
	}
	return nil, contextError(ctx)
}

// launch starts the process that the provider describes.
func (c *conversation) launch(why purpose) (*connection, *Error) {
	h := c.newHost()
	p := &process{info: c.info, tap: newTap(&c.opts, &c.secrets), began: time.Now()}
	h.process = p
	conn := &connection{host: h, process: p, access: newAgentAccess(h.Options.Access)}
	var err error
	if p.launch, err = c.opts.Provider.Launch(h); err == nil && !p.launch.InProcess {
		err = c.spawn(conn, why)
	}
	if err != nil {
		conn.close(0)
		return nil, launchError(err)
	}
	c.permissions.setProcess(h.privateDir, p.launch.ReadsByShell)
	return conn, nil
}

// spawn takes the lock first, since some agents read the conversation as they start.
func (c *conversation) spawn(conn *connection, why purpose) error {
	if why == toWrite && c.capabilities().Resume && conn.process.launch.Carrier == nil {
		conn.lock = sessionlock.New(c.home)
	}
	if conn.resumes() {
		if err := conn.hold(conn.host.Options.SessionID); err != nil {
			return err
		}
	}
	if err := conn.process.spawn(conn.host); err != nil {
		return err
	}
	c.secrets.AddEnv(conn.process.command.Env)
	go func() { // an agent that has died blocks nobody
		<-conn.process.exited()
		conn.lock.Release()
	}()
	return nil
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
		if n, ok := agent.(Negotiator); ok {
			can := n.Capabilities()
			c.mu.Lock()
			c.can = can
			c.mu.Unlock()
		}
		err = first(ctx, conn)
	}
	switch {
	case ctx.Err() != nil:
		conn.close(failGrace)
		failure = contextError(ctx)
		failure.Stderr = p.stderr()
	case err != nil:
		failure, _ = p.explain(err)
		conn.close(failGrace)
		p.addVersion(ctx, failure)
	default:
		c.opts.Logger.Info("agent started", "pid", p.pid(),
			"spawn", spawned.Sub(p.began), "handshake", greeted.Sub(spawned), "session", time.Since(greeted))
	}
	return failure
}
