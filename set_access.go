package agentrunner

import (
	"context"
	"errors"
)

// SetAccess changes the access level, with no restart. It may be called during a
// turn, and from [Options.OnPermission].
//
// A lower level holds from the next tool call. An agent that cannot do that in
// mid-turn has its turn interrupted. A higher level holds by the next turn at the
// latest.
//
// A command that is already running is not judged again. It can end with an
// interrupted turn. An agent that must reopen the conversation to leave [AccessFull]
// also ends its commands in the background and restarts its MCP servers, at the next prompt.
//
// After [ErrCanceled], [ErrTimeout], [ErrCrashed] or [ErrProtocol], the new level
// still holds, and the running turn may be lost. After any other error, such as
// the agent's refusal, the earlier level stays.
func (r *Runner) SetAccess(ctx context.Context, level Access) error {
	c := r.conversation
	if err := level.check(); err != nil {
		return err
	}
	if err := require(c.info.ID, c.capabilities().needFor(level)); err != nil {
		return err
	}
	earlier, undo := c.permissions.choose(level)
	if r.isAsleep() { // the next process starts at the level
		return nil
	}

	// A turn that comes after these brings the agent to the level by itself.
	turns := r.runningTurns()
	err := r.share(ctx, (*connection).send, func(ctx context.Context, conn *connection) error {
		return conn.syncAccess(ctx, turns)
	})
	switch {
	case isRefusal(err):
		undo()
	case err != nil && level.rank() < earlier.rank():
		interruptAll(turns)
	}
	return err
}

// isAsleep reports whether the runner is open, has no process, and is starting none.
func (r *Runner) isAsleep() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.life.Err() == nil && r.state.atRest() && (r.conn == nil || !r.conn.process.alive())
}

// isRefusal reports whether the agent has said no, and so is as it was.
func isRefusal(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind != ErrCanceled && e.Kind != ErrTimeout && e.Kind != ErrCrashed && e.Kind != ErrProtocol
}

// agentAccess holds the level that the agent's own settings are at. Whoever has
// taken it out of the channel may change them.
type agentAccess chan Access

func newAgentAccess(level Access) agentAccess {
	a := make(agentAccess, 1)
	a <- level
	return a
}

// syncAccess brings the agent's settings to the level that is in force. It
// interrupts those turns, and the agent's own, that a lower level would not bind.
func (conn *connection) syncAccess(ctx context.Context, turns []*runningTurn) error {
	setter, ok := conn.agent.(AccessSetter)
	if !ok {
		return nil
	}
	var current Access
	select {
	case current = <-conn.access:
		defer func() { conn.access <- current }()
	case <-ctx.Done():
		return ctx.Err()
	}
	wanted := conn.host.Access()
	if wanted == current {
		return nil
	}
	bindsRunningTurn, err := setter.SetAccess(ctx, wanted)
	if err != nil {
		if !isRefusal(err) { // nobody knows which level it is at
			conn.process.stop(0)
		}
		return err
	}
	if wanted.rank() < current.rank() && !bindsRunningTurn {
		interruptAll(turns)
		if own := conn.host.conversation.ownTurn(); own != nil {
			own.stop(errInterrupted)
		}
	}
	current = wanted
	return nil
}
