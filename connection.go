package agentrunner

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	maxStarts  = 6
	startPause = 100 * time.Millisecond
)

// A connection joins a conversation to a process.
type connection struct {
	host         *Host
	process      *process
	agent        Agent
	nativeSchema bool
}

// close ends the process, and waits for the adapter's goroutines.
func (conn *connection) close(grace time.Duration) {
	conn.process.stop(grace)
	if conn.agent != nil {
		_ = conn.agent.Close()
	}
	conn.host.release()
}

// open starts a process and opens the conversation on it, where the last one left off.
func (c *conversation) open(ctx context.Context) (*connection, *Error) {
	conn, err := c.connect(ctx, c.openOn)
	if err == nil || err.Kind != ErrSessionNotFound || !c.forgetUnstored() {
		return conn, err
	}
	if conn, err = c.connect(ctx, c.openOn); err == nil {
		c.notify(NoticeWarning, c.info.ID+" ended before it had stored this conversation's first turn, so the model does not know of that turn")
	}
	return conn, err
}

func (c *conversation) openOn(ctx context.Context, conn *connection) error {
	if err := c.capabilities().check(&conn.host.Options); err != nil {
		return err
	}
	session, err := conn.agent.Open(ctx)
	if err != nil {
		return err
	}
	conn.nativeSchema = session.NativeSchema
	c.mu.Lock()
	c.session = session
	c.mu.Unlock()
	return nil
}

// connect launches a process, shakes hands and runs first, within the start
// timeout. No prompt has been sent, so a lost race for a lock is safe to retry.
func (c *conversation) connect(ctx context.Context, first request) (*connection, *Error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.opts.StartTimeout,
		causef(ErrTimeout, "%s did not start within %v", c.info.ID, c.opts.StartTimeout))
	defer cancel()
	for attempt := 1; ctx.Err() == nil; attempt++ {
		conn, err := c.launch(c.newHost())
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
func (c *conversation) launch(h *Host) (*connection, *Error) {
	p := &process{info: c.info, tap: newTap(&c.opts, &c.secrets), began: time.Now()}
	var err error
	p.launch, err = c.opts.Provider.Launch(h)
	if err == nil && !p.launch.InProcess {
		err = p.spawn(h)
		c.secrets.AddEnv(p.command.Env)
	}
	if err != nil {
		h.release()
		return nil, launchError(err)
	}
	c.permissions.setProcess(h.privateDir, p.launch.ReadsByShell)
	return &connection{host: h, process: p}, nil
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
