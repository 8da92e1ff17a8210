package serve

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// A turn is a session/prompt, from when it is read until it has been answered. A
// cancel that finds no prompt takes the place of one, so that it cannot hit the next.
type turn struct {
	canceled chan struct{} // closes at the client's cancel
	started  chan struct{} // closes when the runner has the turn
	flushes  chan flush
	done     chan struct{}
}

type inTurnKey struct{}

// InTurn reports whether the context of a [Translator.Permit] or Ask is that of a
// prompt's turn, and not of work in the background.
func InTurn(ctx context.Context) bool { return ctx.Value(inTurnKey{}) != nil }

func newTurn() *turn {
	return &turn{canceled: make(chan struct{}), started: make(chan struct{}), flushes: make(chan flush), done: make(chan struct{})}
}

func (c *Conversation) latestTurn() *turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.turn
}

// prompt accepts a session/prompt on the read loop, so that a cancel right behind
// it finds the turn. The turn starts at once, as the responder may never be run.
func (c *Conversation) prompt(params json.RawMessage) rpc.Responder {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.turn
	if earlier != nil && !isClosed(earlier.done) && !isClosed(earlier.canceled) {
		return Reply(nil, agentrunner.Errorf(agentrunner.ErrSessionBusy, "a turn is still running: wait for its end, or cancel it"))
	}
	t := newTurn()
	c.turn = t
	ctx, withdraw := context.WithCancel(c.life)
	var (
		reply any
		err   error
	)
	go func() {
		defer close(t.done)
		defer withdraw()
		if earlier != nil {
			<-earlier.done
		}
		reply, err = c.run(ctx, t, params)
	}()
	return func(request context.Context) (any, error) {
		defer context.AfterFunc(request, withdraw)()
		<-t.done
		return reply, err
	}
}

// cancel interrupts the prompt's turn, or else one that the agent has started.
func (c *Conversation) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil || isClosed(c.turn.done) {
		t := newTurn()
		c.turn = t
		go func() {
			defer close(t.done)
			_ = c.Runner.Interrupt(c.life)
		}()
	}
	if !isClosed(c.turn.canceled) {
		close(c.turn.canceled)
	}
}

// Steer is [agentrunner.Runner.Steer], also for a prompt that the runner does not have yet.
func (c *Conversation) Steer(ctx context.Context, text string) error {
	if t := c.latestTurn(); t != nil {
		select {
		case <-t.started:
		case <-t.done:
		case <-ctx.Done():
		}
	}
	return c.Runner.Steer(ctx, text)
}

func (c *Conversation) run(ctx context.Context, t *turn, params json.RawMessage) (any, error) {
	text, with, err := c.Translator.Prompt(ctx, params)
	if err != nil {
		return nil, err
	}
	events, err := c.Runner.Stream(context.WithValue(ctx, inTurnKey{}, true), text, with...)
	if err != nil {
		return nil, err
	}
	close(t.started)
	// Forwarding may be waiting for the client, so a cancel has a goroutine of its own.
	ended, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		select {
		case <-t.canceled:
			_ = c.Runner.Interrupt(ctx)
		case <-ended:
		}
	}()
	last := t.forward(events, c.Translator.Event)
	close(ended)
	<-watched
	if last.Type == agentrunner.EventError && isClosed(t.canceled) && c.life.Err() != nil {
		// The client closed the conversation, which the protocol counts as a cancel.
		last.Type, last.StopReason, last.Error = agentrunner.EventDone, agentrunner.StopInterrupted, nil
	}
	return c.Translator.Finish(last)
}

// A flush waits for the events that are ready, and for the start of a call if it names one.
type flush struct {
	callID string
	done   chan struct{}
}

// forward passes a turn's events to send, all but the last, which it returns.
func (t *turn) forward(events <-chan agentrunner.CodingAgentEvent, send func(agentrunner.CodingAgentEvent)) (last agentrunner.CodingAgentEvent) {
	started := map[string]bool{"": true}
	take := func(e agentrunner.CodingAgentEvent) {
		switch e.Type {
		case agentrunner.EventDone, agentrunner.EventError:
			last = e
			return
		case agentrunner.EventToolStart:
			started[e.ID] = true
		}
		send(e)
	}
	var waiting []flush
	for {
		select {
		case e, open := <-events:
			if !open {
				return last
			}
			take(e)
		case f := <-t.flushes:
			for range len(events) {
				take(<-events)
			}
			waiting = append(waiting, f)
		}
		waiting = slices.DeleteFunc(waiting, func(f flush) bool {
			if started[f.callID] {
				close(f.done)
			}
			return started[f.callID]
		})
	}
}

// flush waits until the events that are ready have been sent, and the start of the
// call with callID unless that is empty.
func (t *turn) flush(ctx context.Context, callID string) {
	f := flush{callID, make(chan struct{})}
	for flushes := t.flushes; ; flushes = nil {
		select {
		case flushes <- f:
		case <-f.done:
			return
		case <-t.done:
			return
		case <-ctx.Done():
			return
		}
	}
}
