package agentrunner

import (
	"context"
	"slices"
	"strings"
)

const (
	maxSentTurns = 4096
	maxSentText  = 200 // bytes
)

// A sentTurn is what it takes to find one of the host's turns among the stored
// prompts. Counting them would not do: a turn may have stored none, or several.
type sentTurn struct {
	opening  string // the start of the prompt
	prompted bool   // else it failed before the agent got it
	answered bool   // so it has surely been stored
}

func (c *conversation) noteSent(t *runningTurn, p Prompt) {
	text := strings.TrimSpace(p.Text)
	turn := sentTurn{opening: strings.Clone(text[:min(len(text), maxSentText)]), prompted: t.prompted, answered: t.hasAnswered()}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.can.Rewind {
		c.sent = append(c.sent[max(0, len(c.sent)-maxSentTurns):], turn)
	}
}

// Rewind makes the model forget the last n turns, for good: a resume and [History]
// lack them too. It changes no file. While a turn runs it fails with
// [ErrSessionBusy], and after any error nothing is forgotten.
//
// Each turn that has had its last event counts, also one that failed. With it go
// its steers, and any turns that the agent started after it.
//
// An agent that must reopen the conversation for this ends its
// commands in the background and restarts its MCP servers.
func (r *Runner) Rewind(ctx context.Context, n int) error {
	c := r.conversation
	if n < 1 {
		return Errorf(ErrInvalidOptions, "cannot rewind %d turns: give 1 or more", n)
	}
	if err := r.checkFree(ctx); err != nil {
		return err
	}
	return r.send(ctx, state.atRest, func(ctx context.Context, conn *connection) error {
		rewinder, err := as[Rewinder](conn, c.capabilities().Rewind, "rewinding a conversation")
		if err != nil {
			return err
		}
		if c.ownTurn() != nil {
			return Errorf(ErrSessionBusy, "the agent is in a turn of its own: wait for its last event, or interrupt it")
		}
		return c.rewind(ctx, rewinder, n)
	})
}

func (c *conversation) rewind(ctx context.Context, agent Rewinder, n int) error {
	stored, err := agent.Prompts(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	sent := c.sent
	c.mu.Unlock()
	sentAndKept := max(0, len(sent)-n)

	kept := stored
	for i := len(sent) - 1; i >= sentAndKept; i-- {
		if !sent[i].mayBeIn(kept, sent[:i]) {
			continue
		}
		if kept, err = sent[i].cutFrom(kept); err != nil {
			return err
		}
	}
	earlier := max(0, n-len(sent)) // turns from before this runner
	if earlier > len(kept) {
		return Errorf(ErrInvalidOptions, "cannot rewind %d turns: the conversation has %d to go back over", n, len(sent)+len(kept))
	}
	if first := len(kept) - earlier; first < len(stored) {
		if err := agent.Forget(ctx, stored[first].ID); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent, c.rewound = sent[:sentAndKept], c.rewound+earlier
	return nil
}

// rewindNewFork repeats the rewinds of a fork that has had to be made again, because
// its process ended before its first turn.
func (c *conversation) rewindNewFork(ctx context.Context, conn *connection) error {
	c.mu.Lock()
	n := c.rewound
	c.mu.Unlock()
	agent, canRewind := conn.agent.(Rewinder)
	if !conn.host.Options.Fork || n == 0 || !canRewind {
		return nil
	}
	stored, err := agent.Prompts(ctx)
	if err != nil || len(stored) == 0 {
		return err
	}
	return agent.Forget(ctx, stored[max(0, len(stored)-n)].ID)
}

// mayBeIn reports whether the agent may have stored t. For a turn that got no answer,
// that takes a match besides those of the earlier turns with the same prompt.
func (t sentTurn) mayBeIn(stored []StoredPrompt, earlier []sentTurn) bool {
	spare := 0
	for _, prompt := range stored {
		if t.began(prompt) {
			spare++
		}
	}
	for _, other := range earlier {
		if other.answered && other.opening == t.opening {
			spare--
		}
	}
	return t.answered || t.prompted && spare > 0
}

// cutFrom returns the prompts before t, which is the last turn among them.
func (t sentTurn) cutFrom(stored []StoredPrompt) ([]StoredPrompt, error) {
	for i, prompt := range slices.Backward(stored) {
		if t.began(prompt) {
			return stored[:i], nil
		}
		if !t.answered { // it can have no steers, so any match further back is another turn
			break
		}
	}
	if t.answered {
		return nil, Errorf(ErrUnsupported, "cannot rewind over the turn %q: the agent has not stored where it begins, or has summarized it", oneLine(strings.ToValidUTF8(t.opening, "")))
	}
	return stored, nil
}

func (t sentTurn) began(prompt StoredPrompt) bool {
	text := strings.TrimSpace(asWritten(prompt.Text))
	if name, _, _ := strings.Cut(t.opening, " "); strings.HasPrefix(name, "/") && text == name {
		return true // some agents store a command without its arguments
	}
	if len(t.opening) == maxSentText {
		return strings.HasPrefix(text, t.opening)
	}
	// Some agents store a prompt and the steers that came with it as one.
	return strings.HasPrefix(text+"\n", t.opening+"\n")
}
