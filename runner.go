package agentrunner

import (
	"context"
	"sync"
	"time"
)

// Run starts an agent, gives it one prompt, waits for the answer and ends the
// agent. After an error, the result still holds the output so far.
func Run(ctx context.Context, prompt string, opts Options, with ...PromptOption) (Result, error) {
	return collect(Stream(ctx, prompt, opts, with...))
}

// Stream starts an agent, gives it one prompt, and returns the turn's events.
// An error means that the agent did not start; a later failure is an
// [EventError]. The agent has ended by the time the last event arrives.
//
// Read the channel until it closes, or cancel ctx and walk away.
func Stream(ctx context.Context, prompt string, opts Options, with ...PromptOption) (<-chan CodingAgentEvent, error) {
	r, err := newRunner(opts, true)
	if err != nil {
		return nil, err
	}
	p, err := r.newPrompt(prompt, with)
	if err == nil {
		r.conversation.permissions.setPlanning(p.Plan) // so that it starts at that level
		err = r.start(ctx)
	}
	var events <-chan CodingAgentEvent
	if err == nil {
		events, err = r.stream(ctx, p)
	}
	if err != nil {
		_ = r.Close()
	}
	return events, err
}

// A Runner holds one conversation with an agent whose process stays warm
// between turns. If the process dies, the next turn starts another and resumes.
//
// Its methods are safe for concurrent use, also from inside the loop that reads
// a turn's events.
type Runner struct {
	conversation *conversation
	oneTurn      bool // the runner closes itself after its first turn

	// life ends when the runner or its pool is closed.
	life context.Context
	end  context.CancelCauseFunc

	mu         sync.Mutex // guards the fields below
	state      state
	changed    chan struct{} // is closed and replaced at each change of state
	conn       *connection   // nil while there is no process
	turn       *runningTurn  // the latest that was accepted, until it has settled
	guests     int           // requests that use the connection without owning the runner
	sleepAlarm *time.Timer   // set while it is idle, if it is to sleep
}

// NewRunner starts an agent and opens its conversation. The context covers the
// start only. The caller must call [Runner.Close].
func NewRunner(ctx context.Context, opts Options) (*Runner, error) {
	r, err := newRunner(opts, false)
	if err != nil {
		return nil, err
	}
	if err := r.start(ctx); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// newRunner returns a runner that has no process yet.
func newRunner(opts Options, oneTurn bool) (*Runner, error) {
	c, err := newConversation(opts)
	if err != nil {
		return nil, err
	}
	r := &Runner{conversation: c, oneTurn: oneTurn, state: stateAsleep, changed: make(chan struct{})}
	r.life, r.end = context.WithCancelCause(opts.Pool.lifetime())
	c.runner = r
	opts.Pool.add(r)
	return r, nil
}

func (r *Runner) start(ctx context.Context) error {
	if _, err := r.acquire(ctx, stateIdle); err != nil {
		return r.conversation.errorForHost(err)
	}
	return nil
}

// Run gives the agent a prompt and waits for the answer. After an error, the
// result still holds the output so far.
func (r *Runner) Run(ctx context.Context, prompt string, with ...PromptOption) (Result, error) {
	return collect(r.Stream(ctx, prompt, with...))
}

// Stream gives the agent a prompt and returns the turn's events. While another
// turn runs it fails with [ErrSessionBusy].
//
// A slow reader loses nothing: deltas that wait are merged. Ending ctx stops the
// agent and its running command, and ends the turn with [ErrCanceled] or
// [ErrTimeout]; the caller may then read on or walk away.
func (r *Runner) Stream(ctx context.Context, prompt string, with ...PromptOption) (<-chan CodingAgentEvent, error) {
	p, err := r.newPrompt(prompt, with)
	if err != nil {
		return nil, err
	}
	return r.stream(ctx, p)
}

func (r *Runner) stream(ctx context.Context, p Prompt) (<-chan CodingAgentEvent, error) {
	if err := r.Capabilities().checkPrompt(r.conversation.info.ID, p); err != nil { // the handshake may have changed them
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkFreeLocked(ctx); err != nil {
		return nil, err
	}
	mayHaveLeft := func() bool {
		closedByHost := r.life.Err() != nil && !r.oneTurn
		return ctx.Err() != nil || closedByHost
	}
	t := newRunningTurn(ctx, r.conversation, newOutbox(mayHaveLeft))
	r.turn = t
	go r.runTurn(t, p)
	return t.out.ch, nil
}

func (r *Runner) checkFree(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.checkFreeLocked(ctx)
}

// checkFreeLocked reports why the runner cannot take work. A turn that is
// stopping does not count: the new work waits for it.
func (r *Runner) checkFreeLocked(ctx context.Context) error {
	switch {
	case r.life.Err() != nil:
		return contextError(r.life)
	case ctx.Err() != nil:
		return contextError(ctx)
	case r.turn != nil && !r.turn.Stopped():
		return Errorf(ErrSessionBusy, "a turn is still running: wait for its last event, or interrupt it")
	}
	return nil
}

func (r *Runner) latestTurn() *runningTurn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.turn
}

// Interrupt stops the running turn and its command, also a turn that the agent
// has started by itself, and waits until the agent has stopped. The turn ends with
// [EventDone] and [StopInterrupted]. With no turn running it does nothing. If ctx
// ends first, the interrupt still holds.
func (r *Runner) Interrupt(ctx context.Context) error {
	turns := r.runningTurns()
	interruptAll(turns)
	for _, t := range turns {
		select {
		case <-t.settled:
		case <-ctx.Done():
			return contextError(ctx)
		}
	}
	return nil
}

// runningTurns returns the host's turn and the agent's own, as far as they run.
func (r *Runner) runningTurns() (turns []*runningTurn) {
	if t := r.latestTurn(); t != nil {
		turns = append(turns, t)
	}
	if t := r.conversation.ownTurn(); t != nil {
		turns = append(turns, t.runningTurn)
	}
	return turns
}

func interruptAll(turns []*runningTurn) {
	for _, t := range turns {
		t.stop(errInterrupted)
	}
}

// SessionID returns the id that resumes this conversation. Most agents store
// nothing before the first turn, so there is nothing to resume until then.
func (r *Runner) SessionID() string { return r.conversation.sessionID() }

// Capabilities returns what the running agent can do.
func (r *Runner) Capabilities() Capabilities { return r.conversation.capabilities() }

// Close cancels the running turn, and ends the agent and all that it started.
// When it returns, another process can resume the conversation, and
// [Options.OnBackground] is not called again. It may be called more than once.
func (r *Runner) Close() error {
	r.end(causef(ErrCanceled, "the runner was closed"))
	r.conversation.background.cancel(context.Cause(r.life))
	r.shutDown()
	r.conversation.opts.Pool.remove(r)
	return nil
}
