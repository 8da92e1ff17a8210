package acp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
)

// The list of commands follows the opening of a conversation, and an agent that
// has none says nothing. These are how long after the opening it may still come.
const (
	unknownCommandsWait = 3 * time.Second
	knownCommandsWait   = 15 * time.Second // for a provider that claims commands
)

// A commandList is the latest that the agent has sent.
type commandList struct {
	latest  atomic.Pointer[[]agentrunner.Command]
	first   sync.Once
	arrived chan struct{}
	// due is set before the conversation is in use.
	due time.Time
}

func (l *commandList) set(available []AvailableCommand) {
	commands := make([]agentrunner.Command, len(available))
	for i, c := range available {
		commands[i] = agentrunner.Command{Name: c.Name, Description: c.Description, Hint: c.Input.Hint}
	}
	l.latest.Store(&commands)
	l.first.Do(func() { close(l.arrived) })
}

func (c *Conversation) expectCommands() {
	wait := unknownCommandsWait
	if c.provider.Can != nil {
		wait = knownCommandsWait
	}
	c.commands.due = time.Now().Add(wait)
}

func (a agent) Commands(ctx context.Context) ([]agentrunner.Command, error) {
	if a.dialect.Commands == nil {
		return a.Conversation.Commands(ctx)
	}
	commands, err := a.dialect.Commands(ctx, a.Conversation)
	return commands, a.explain("listing commands", err)
}

// Commands returns the agent's latest list of commands. It waits for the first.
func (c *Conversation) Commands(ctx context.Context) ([]agentrunner.Command, error) {
	select {
	case <-c.commands.arrived:
	case <-time.After(time.Until(c.commands.due)):
	case <-c.Client.Done():
		return nil, errClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if latest := c.commands.latest.Load(); latest != nil {
		return append([]agentrunner.Command(nil), *latest...), nil
	}
	return nil, nil
}
