package agentrunner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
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

// A Steer is text that the host has added to a running [Turn].
//
// For adapters.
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

// recountTimeout bounds the look at a conversation whose agent has crashed.
const recountTimeout = 15 * time.Second

// recountSteers settles which steers the model has, after a crash. An agent that
// is killed may have stored a steer and not yet said so, or the reverse, and only
// what is stored reaches the next turn. If that cannot be read, its word stands.
func (c *conversation) recountSteers(t *runningTurn, first Prompt) {
	steers := t.steering.close()
	if len(steers) == 0 || !c.capabilities().History {
		return
	}
	ctx, cancel := context.WithTimeout(t.ctx, recountTimeout)
	defer cancel()
	opts := c.opts
	opts.SessionID, opts.OnBackground, opts.OnRaw = c.sessionID(), nil, nil
	history, err := History(ctx, opts)
	if err != nil && !errors.Is(err, ErrSessionNotFound) {
		return
	}
	stored, found := userTextAfter(history, first.Text)
	if !found && first.Command { // it may be stored as what it expands to
		return
	}
	for _, s := range steers { // each must be whole lines, and uses them up
		before, after, has := strings.Cut("\n"+stored, "\n"+strings.TrimSpace(s.Text)+"\n")
		stored = before + "\n" + after
		s.delivered.Store(has)
	}
}

// userTextAfter returns all that the user said after the latest time that they sent prompt.
func userTextAfter(history []CodingAgentEvent, prompt string) (text string, found bool) {
	for _, e := range slices.Backward(history) {
		if e.Type != EventUserMessage {
			continue
		}
		// Some agents store a prompt and the steers that came with it as one.
		said, prompt := strings.TrimSpace(e.Text), strings.TrimSpace(prompt)
		if rest, ok := strings.CutPrefix(said+"\n", prompt+"\n"); ok {
			return rest + text, true
		}
		text = said + "\n" + text
	}
	return "", false
}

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

// texts returns the texts that the turn has been given.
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
	missed := undelivered(s.all)
	s.closed = s.closed || len(missed) == 0
	return missed
}

// close takes no more steers, and returns all that the turn was given.
func (s *steering) close() []*Steer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.all
}

func undelivered(steers []*Steer) []*Steer {
	return slices.DeleteFunc(slices.Clone(steers), func(s *Steer) bool { return s.delivered.Load() })
}

func steerTexts(steers []*Steer) (texts []string) {
	for _, s := range steers {
		texts = append(texts, s.Text)
	}
	return texts
}
