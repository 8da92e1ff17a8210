package agentrunner

import "sync"

// An ownTurn is a turn that the agent has started by itself. It does not take the
// runner, since the agent decides what becomes of a prompt that arrives meanwhile.
type ownTurn struct {
	*runningTurn
	process *process
	ended   sync.Once
}

// BeginTurn reports a turn that the agent has started by itself, as when a command
// in the background has finished. Its events go to [Options.OnBackground].
//
// The adapter treats t as it would in [Agent.Prompt], and calls end with what that
// would return. When t.Interrupted() closes it must stop the agent, or the process
// is ended. A turn that is still open ends when the next begins.
func (h *Host) BeginTurn() (t *Turn, end func(Outcome, error)) {
	c := h.conversation
	own := &ownTurn{runningTurn: newRunningTurn(c.background.ctx, c, c.background.out), process: h.process}
	own.unasked = true
	c.mu.Lock()
	previous := c.own
	c.own = own
	c.mu.Unlock()
	if previous != nil {
		previous.end(Outcome{}, nil)
	}
	own.record(CodingAgentEvent{Type: EventNotice, Code: NoticeOwnTurn, Text: "the agent has started a turn of its own"})
	go own.supervise()
	return own.Turn, func(outcome Outcome, err error) {
		var failure *Error
		if err != nil {
			failure = asError(err, ErrCrashed)
		}
		own.end(outcome, failure)
	}
}

func (c *conversation) ownTurn() *ownTurn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.own
}

// supervise ends the turn if its adapter does not.
func (t *ownTurn) supervise() {
	if t.watch(t.settled, t.process.exited()) {
		return
	}
	// The agent's answer to a stop must be read, however far behind the handler is.
	defer t.out.suspendBlocking()()
	grace := t.process.info.withFarGrace(stopGrace)
	if !t.process.alive() {
		grace = failGrace // for its last lines
	}
	if !closesWithin(t.settled, grace) {
		t.process.stop(failGrace)
		t.cutOff()
	}
}

// cutOffOwnTurn ends the turn of a process that has ended, if it had one.
func (c *conversation) cutOffOwnTurn(p *process) {
	if t := c.ownTurn(); t != nil && t.process == p {
		t.cutOff()
	}
}

func (t *ownTurn) cutOff() {
	var failure *Error
	if !t.Stopped() { // else the reason for the stop is the turn's end
		failure = Errorf(ErrCrashed, "%s ended during a turn of its own", t.conversation.info.ID)
	}
	t.end(Outcome{}, failure)
}

func (t *ownTurn) end(outcome Outcome, failure *Error) {
	t.ended.Do(func() {
		c := t.conversation
		last := c.terminalEvent(t.runningTurn, nil, outcome, failure)
		c.activity.touch()
		c.turnExpected.touch()
		c.mu.Lock()
		if c.own == t {
			c.own = nil
		}
		c.mu.Unlock()
		t.out.push(last)
		close(t.settled)
	})
}
