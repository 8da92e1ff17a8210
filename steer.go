package agentrunner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrNotDelivered is returned by [Runner.Steer] when no turn can take the text.
var ErrNotDelivered = errors.New("agentrunner: not delivered: no running turn can take the text")

const maxWaitingSteers = 64

// Steer adds text to the running turn without stopping it, and returns at once.
// The model sees the text at the agent's next chance, usually after the running
// tool, and the turn does not complete before it has. If the turn is stopped or
// fails first, its last event lists the text in Undelivered.
func (r *Runner) Steer(ctx context.Context, text string) error {
	if !r.Capabilities().Steer {
		return unsupported(r.conversation.info.ID, "steering")
	}
	if err := checkText("steering text", text); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return contextError(ctx)
	}
	if t := r.latestTurn(); t == nil || t.Stopped() || !t.steering.add(text) {
		return ErrNotDelivered
	}
	return nil
}

// A Steer is text that the host has added to a running [Turn]. It is for adapters.
type Steer struct {
	// Text must reach the model as it is, like that of a [Prompt].
	Text      string
	delivered atomic.Bool
}

// Delivered records that the text has reached the model.
func (s *Steer) Delivered() { s.delivered.Store(true) }

// Steers returns the texts that the host adds to this turn. [Agent.Prompt]
// passes each to the agent and calls Delivered when the agent has taken it in.
// One that is not delivered when Prompt returns must be gone from the agent's
// queue: it is sent as a further prompt of this turn, or reported to the host.
func (t *Turn) Steers() <-chan *Steer { return t.steers }

// steering keeps track of one turn's steers.
type steering struct {
	queue chan *Steer

	mu     sync.Mutex // guards the fields below
	all    []*Steer
	closed bool
}

func (s *steering) add(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.queue) == cap(s.queue) {
		return false
	}
	steer := &Steer{Text: text}
	s.all = append(s.all, steer)
	s.queue <- steer
	return true
}

// texts returns the texts that the running prompt has been given.
func (s *steering) texts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return steerTexts(s.all)
}

// missed returns the steers that the last prompt ended without. If there are
// none the turn is about to end, and takes no more.
func (s *steering) missed() []*Steer {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		select {
		case <-s.queue:
		default:
		}
	}
	s.all = slices.DeleteFunc(s.all, func(steer *Steer) bool { return steer.delivered.Load() })
	s.closed = s.closed || len(s.all) == 0
	return slices.Clone(s.all)
}

// close returns the texts that were never delivered.
func (s *steering) close() []string {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return steerTexts(s.missed())
}

func steerTexts(steers []*Steer) (texts []string) {
	for _, s := range steers {
		texts = append(texts, s.Text)
	}
	return texts
}
