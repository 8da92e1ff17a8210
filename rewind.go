package agentrunner

import (
	"context"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/sent"
)

const (
	maxSentTurns = 4096
	maxSentText  = 200 // bytes
)

func (c *conversation) noteSent(t *runningTurn, p Prompt) {
	text := strings.TrimSpace(p.Text)
	turn := sent.Turn{Opening: strings.Clone(text[:min(len(text), maxSentText)]), Prompted: t.prompted, Answered: t.hasAnswered()}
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
		if !c.capabilities().Rewind {
			return unsupported(c.info.ID, "rewinding a conversation")
		}
		if c.ownTurn() != nil {
			return Errorf(ErrSessionBusy, "the agent is in a turn of its own: wait for its last event, or interrupt it")
		}
		return c.rewind(ctx, conn, n)
	})
}

func (c *conversation) rewind(ctx context.Context, conn *connection, n int) error {
	turns, given := sent.FromContext(ctx)
	if !given {
		c.mu.Lock()
		turns = c.sent
		c.mu.Unlock()
	}
	if err := conn.rewind(ctx, n, turns); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent, c.rewound = turns[:max(0, len(turns)-n)], c.rewound+max(0, n-len(turns))
	return nil
}

// rewind makes the agent forget the last n turns, which may go back further than turns.
func (conn *connection) rewind(ctx context.Context, n int, turns []sent.Turn) error {
	if far, isRelay := conn.agent.(relay); isRelay {
		return far.Rewind(ctx, n, turns)
	}
	agent, err := as[Rewinder](conn, true, "rewinding a conversation")
	if err != nil {
		return err
	}
	stored, err := agent.Prompts(ctx)
	if err != nil {
		return err
	}
	kept := stored
	for i := len(turns) - 1; i >= max(0, len(turns)-n); i-- {
		if !mayBeStored(turns[i], kept, turns[:i]) {
			continue
		}
		if kept, err = promptsBefore(turns[i], kept); err != nil {
			return err
		}
	}
	earlier := max(0, n-len(turns)) // turns from before this runner
	if earlier > len(kept) {
		return Errorf(ErrInvalidOptions, "cannot rewind %d turns: the conversation has %d to go back over", n, len(turns)+len(kept))
	}
	if first := len(kept) - earlier; first < len(stored) {
		return agent.Forget(ctx, stored[first].ID)
	}
	return nil
}

// rewindNewFork repeats the rewinds of a fork that has had to be made again, because
// its process ended before its first turn.
func (c *conversation) rewindNewFork(ctx context.Context, conn *connection) error {
	c.mu.Lock()
	n := c.rewound
	c.mu.Unlock()
	if !conn.host.Options.Fork || n == 0 {
		return nil
	}
	switch agent := conn.agent.(type) {
	case relay:
		return agent.Rewind(ctx, n, nil)
	case Rewinder:
		stored, err := agent.Prompts(ctx)
		if err != nil || len(stored) == 0 {
			return err
		}
		return agent.Forget(ctx, stored[max(0, len(stored)-n)].ID)
	}
	return nil
}

// mayBeStored reports whether the agent may have stored t. For a turn that got no answer,
// that takes a match besides those of the earlier turns with the same prompt.
func mayBeStored(t sent.Turn, stored []StoredPrompt, earlier []sent.Turn) bool {
	spare := 0
	for _, prompt := range stored {
		if beganWith(t, prompt) {
			spare++
		}
	}
	for _, other := range earlier {
		if other.Answered && other.Opening == t.Opening {
			spare--
		}
	}
	return t.Answered || t.Prompted && spare > 0
}

// promptsBefore returns the prompts before t, which is the last turn among them.
func promptsBefore(t sent.Turn, stored []StoredPrompt) ([]StoredPrompt, error) {
	for i, prompt := range slices.Backward(stored) {
		if beganWith(t, prompt) {
			return stored[:i], nil
		}
		if !t.Answered { // it can have no steers, so any match further back is another turn
			break
		}
	}
	if t.Answered {
		return nil, Errorf(ErrUnsupported, "cannot rewind over the turn %q: the agent has not stored where it begins, or has summarized it", oneLine(strings.ToValidUTF8(t.Opening, "")))
	}
	return stored, nil
}

func beganWith(t sent.Turn, prompt StoredPrompt) bool {
	text := strings.TrimSpace(asWritten(prompt.Text))
	if name, _, _ := strings.Cut(t.Opening, " "); strings.HasPrefix(name, "/") && text == name {
		return true // some agents store a command without its arguments
	}
	if len(t.Opening) == maxSentText {
		return strings.HasPrefix(text, t.Opening)
	}
	// Some agents store a prompt and the steers that came with it as one.
	return strings.HasPrefix(text+"\n", t.Opening+"\n")
}
