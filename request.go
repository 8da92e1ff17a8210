package agentrunner

import "context"

// A request is anything that is asked of a connected agent and is not a turn.
type request func(context.Context, *connection) error

// send waits for a state in which it may, and then runs req.
func (r *Runner) send(ctx context.Context, may func(state) bool, req request) error {
	ctx, cancel := until(ctx, r.life)
	defer cancel()

	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.awaitLocked(ctx, may)
	if err == nil && r.state == stateRunning {
		err = r.sendAsGuestLocked(ctx, (*connection).send, req)
	} else if err == nil {
		err = r.sendAsOwnerLocked(ctx, req)
	}
	if err != nil {
		return r.conversation.errorForHost(err)
	}
	return nil
}

// share runs a request that changes nothing of the runner's. It does not take the
// runner, so a turn can run or start meanwhile.
func (r *Runner) share(ctx context.Context, via sender, req request) error {
	ctx, cancel := until(ctx, r.life)
	defer cancel()

	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.awaitLocked(ctx, state.atRestOrRunning)
	if err == nil && r.state.atRest() {
		_, err = r.acquireLocked(ctx, stateIdle)
	}
	if err == nil {
		err = r.sendAsGuestLocked(ctx, via, req)
	}
	if err != nil {
		return r.conversation.errorForHost(err)
	}
	return nil
}

// until returns a context that also ends with life.
func until(ctx, life context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// sendAsGuestLocked leaves a process that has failed to the runner's next owner.
// It unlocks while it waits.
func (r *Runner) sendAsGuestLocked(ctx context.Context, via sender, req request) *Error {
	conn := r.conn
	r.guests++
	r.setBackPressureLocked()
	r.mu.Unlock()
	err, _ := via(conn, ctx, req)
	r.mu.Lock()
	r.guests--
	r.conversation.activity.touch()
	r.setBackPressureLocked()
	return err
}

// sendAsOwnerLocked takes a runner that is at rest. It unlocks while it waits.
func (r *Runner) sendAsOwnerLocked(ctx context.Context, req request) *Error {
	conn, err := r.acquireLocked(ctx, stateServing)
	if err != nil {
		return err
	}
	r.mu.Unlock()
	err, usable := conn.send(ctx, req)
	if !usable {
		r.disconnect(failGrace)
	}
	r.mu.Lock()
	r.releaseLocked()
	return err
}

// A sender is connection.send or connection.sendUntimed.
type sender func(*connection, context.Context, request) (failure *Error, usable bool)

// send runs a request for no longer than a start may take.
func (conn *connection) send(ctx context.Context, req request) (failure *Error, usable bool) {
	c := conn.host.conversation
	ctx, cancel := context.WithTimeoutCause(ctx, c.opts.StartTimeout,
		causef(ErrTimeout, "%s did not answer within %v", c.info.ID, c.opts.StartTimeout))
	defer cancel()
	return conn.sendUntimed(ctx, req)
}

// sendUntimed runs a request. After one that was cut off, the agent's state is
// unknown and so not usable.
func (conn *connection) sendUntimed(ctx context.Context, req request) (failure *Error, usable bool) {
	switch err := req(ctx, conn); {
	case err == nil:
		return nil, true
	case ctx.Err() != nil:
		return contextError(ctx), false
	default:
		return conn.process.explain(err)
	}
}

// sendOnce starts a process for one request, and does not open the conversation.
func (c *conversation) sendOnce(ctx context.Context, req request) error {
	conn, err := c.connect(ctx, toRead, req)
	if err != nil {
		return c.errorForHost(err)
	}
	conn.closeHealthy()
	return nil
}

// as returns the agent as the optional interface T, if its provider claims that.
func as[T any](conn *connection, claimed bool, what string) (T, error) {
	agent, ok := conn.agent.(T)
	if !ok || !claimed {
		return agent, unsupported(conn.host.conversation.info.ID, what)
	}
	return agent, nil
}
