package agentrunner

import (
	"context"
	"encoding/json"
	"os"
	"sync"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/redact"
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
	r, err := newRunner(opts)
	if err != nil {
		return nil, err
	}
	r.once = true
	if _, err = newPrompt(prompt, with, r.info.ID, r.can); err == nil {
		err = r.start(ctx)
	}
	var events <-chan CodingAgentEvent
	if err == nil {
		events, err = r.Stream(ctx, prompt, with...)
	}
	if err != nil {
		_ = r.Close()
	}
	return events, err
}

// Result is the outcome of a turn. Its fields mean the same as in
// [CodingAgentEvent].
type Result struct {
	Output      string          `json:"output"`
	SessionID   string          `json:"sessionId"`
	StopReason  StopReason      `json:"stopReason,omitempty"`
	Usage       Usage           `json:"usage,omitzero"`
	Structured  json.RawMessage `json:"structured,omitempty"`
	Undelivered []string        `json:"undelivered,omitempty"`
	// Denials are the permission events of the tool calls that were denied.
	Denials []CodingAgentEvent `json:"denials,omitempty"`
	// Notices are the turn's notice events.
	Notices []CodingAgentEvent `json:"notices,omitempty"`
}

func collect(events <-chan CodingAgentEvent, err error) (Result, error) {
	var result Result
	if err != nil {
		return result, err
	}
	for e := range events {
		switch e.Type {
		case EventPermission:
			if !*e.Allowed {
				result.Denials = append(result.Denials, e)
			}
		case EventNotice:
			if len(result.Notices) < maxHeldNotices {
				result.Notices = append(result.Notices, e)
			}
		case EventDone, EventError:
			result.Output, result.SessionID, result.StopReason = e.Output, e.SessionID, e.StopReason
			result.Structured, result.Undelivered = e.Structured, e.Undelivered
			if e.Usage != nil {
				result.Usage = *e.Usage
			}
			if e.Error != nil {
				err = e.Error
			}
		}
	}
	return result, err
}

// A Runner holds one conversation with an agent whose process stays warm
// between turns. If the process dies, the next turn starts another and resumes.
//
// Its methods are safe for concurrent use, also from inside the loop that reads
// a turn's events.
type Runner struct {
	opts         Options
	info         ProviderInfo
	env          []string
	home         string
	schema       *outputSchema
	permissions  *permissions
	secrets      redact.Set
	background   *Turn
	lockMessages []string
	once         bool // the runner closes itself after one turn

	// life ends when the runner is closed.
	life context.Context
	end  context.CancelCauseFunc
	// slot is held by whoever starts, prompts, configures or ends the process.
	slot chan struct{}

	mu            sync.Mutex
	link          *link
	can           Capabilities
	conversation  conversation
	model, effort string
	turn          *Turn              // the latest, until it has settled
	speaking      *Turn              // the turn that has the agent's attention
	notices       []CodingAgentEvent // for the next turn
}

// NewRunner starts an agent and opens its conversation. The context covers the
// start only. The caller must call [Runner.Close].
func NewRunner(ctx context.Context, opts Options) (*Runner, error) {
	r, err := newRunner(opts)
	if err != nil {
		return nil, err
	}
	if err := r.start(ctx); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// nestingMarker is left by a Claude Code that runs the host, and makes some
// agents that are built on it refuse to start.
const nestingMarker = "CLAUDECODE"

// newRunner returns a runner that has no process yet.
func newRunner(opts Options) (*Runner, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	schema, err := compileSchema(opts.OutputSchema)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		opts: opts, info: opts.Provider.Info(), can: opts.Provider.Capabilities(), schema: schema,
		env:   environ.SpareLoopback(environ.Merge(os.Environ(), append([]string{nestingMarker}, opts.Env...))),
		model: opts.Model, effort: opts.Effort,
		slot: make(chan struct{}, 1),
	}
	if r.home, _ = environ.Get(r.env, "HOME"); r.home == "" {
		r.home, _ = environ.Get(r.env, "USERPROFILE")
	}
	r.permissions = newPermissions(&r.opts, r.home)
	for _, s := range opts.MCPServers {
		r.secrets.AddServer(s.Args, s.Env, s.URL, s.Headers)
	}
	r.life, r.end = context.WithCancelCause(context.Background())
	r.background = r.newBackground()
	return r, nil
}

// newBackground returns the endless turn that feeds Options.OnBackground.
func (r *Runner) newBackground() *Turn {
	out := &outbox{}
	if r.opts.OnBackground != nil {
		out = newOutbox(func() bool { return true })
		go func() {
			for e := range out.ch {
				func() {
					defer survive(r.opts.Logger)
					r.opts.OnBackground(e)
				}()
			}
		}()
	}
	t := r.newTurn(r.life, out)
	t.seq.forgetful = true
	return t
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
	p, err := newPrompt(prompt, with, r.info.ID, r.Capabilities())
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkIdle(ctx); err != nil {
		return nil, err
	}
	t := r.newTurn(ctx, newOutbox(func() bool { return ctx.Err() != nil || !r.once && r.life.Err() != nil }))
	t.steering.queue = make(chan *Steer, maxWaitingSteers)
	r.turn = t
	go r.play(t, p)
	return t.out.ch, nil
}

// checkIdle reports why the runner cannot take work. A turn that is stopping
// does not count: the new work waits for it. The caller holds r.mu.
func (r *Runner) checkIdle(ctx context.Context) error {
	switch {
	case r.life.Err() != nil:
		return contextError(r.life)
	case ctx.Err() != nil:
		return contextError(ctx)
	case r.turn != nil && r.turn.ctx.Err() == nil:
		return Errorf(ErrSessionBusy, "a turn is still running: wait for its last event, or interrupt it")
	}
	return nil
}

func (r *Runner) currentTurn() *Turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.turn
}

// Interrupt stops the running turn and its command, and waits until the agent
// has stopped. The turn ends with [EventDone] and [StopInterrupted]. With no
// turn running it does nothing. If ctx ends first, the interrupt still holds.
func (r *Runner) Interrupt(ctx context.Context) error {
	t := r.currentTurn()
	if t == nil {
		return nil
	}
	t.stop(errInterrupted)
	select {
	case <-t.settled:
		return nil
	case <-ctx.Done():
		return contextError(ctx)
	}
}

// SessionID returns the id that resumes this conversation. Most agents store
// nothing before the first turn, so there is nothing to resume until then.
func (r *Runner) SessionID() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.conversation.ID
}

// Capabilities returns what the running agent can do.
func (r *Runner) Capabilities() Capabilities {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.can
}

// Close cancels the running turn, and ends the agent and all that it started.
// When it returns, another process can resume the conversation. It may be called
// more than once.
func (r *Runner) Close() error {
	r.end(causef(ErrCanceled, "the runner was closed"))
	r.background.out.release()
	r.slot <- struct{}{}
	defer func() { <-r.slot }()
	r.disconnect(exitGrace)
	r.background.seal()
	r.background.out.close()
	return nil
}

// acquire takes the slot, unless ctx ends while another holds it.
func (r *Runner) acquire(ctx context.Context) (release func(), ok bool) {
	select {
	case r.slot <- struct{}{}:
	default:
		select {
		case r.slot <- struct{}{}:
		case <-ctx.Done():
			return func() {}, false
		}
	}
	undo := r.background.out.release()
	return func() { undo(); <-r.slot }, true
}
