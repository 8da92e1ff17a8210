package main

import (
	"context"
	"errors"
	"time"

	"github.com/agentrunner/agentrunner"
)

// send begins a turn. The turn belongs to the daemon, so it outlives the request.
func (c *chat) send(_ context.Context, p prompt) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readHistoryLocked()
	stopped, release, err := c.occupyLocked("Starting")
	if err != nil {
		return err
	}
	c.log.AddPrompt(p.Text)
	c.info.UpdatedAt = time.Now()
	review := &review{Turn: c.lastTurnLocked()}
	c.daemon.work.Go(func() {
		defer release()
		if err := c.play(stopped, review, p.Text); err != nil {
			c.log.Add(failure(err))
		}
	})
	return nil
}

// lastTurnLocked returns the key of the turn that has just begun.
func (c *chat) lastTurnLocked() int {
	turns := c.log.Snapshot().Turns
	return turns[len(turns)-1].Key
}

// play runs a turn between two checkpoints. An error means that it did not begin.
func (c *chat) play(stopped context.Context, review *review, text string) error {
	runner, err := c.start(stopped)
	if err != nil {
		return err
	}
	c.daemon.folder.begin(stopped, review)
	defer c.finishReview(review)
	if stopped.Err() != nil {
		return agentrunner.Errorf(agentrunner.ErrCanceled, "stopped before the turn began")
	}
	events, err := runner.Stream(c.daemon.life, text)
	if err != nil {
		return err
	}
	c.locked(func() { c.activity, c.remembered = "Working", append(c.remembered, review.Turn) })
	defer context.AfterFunc(stopped, func() { interrupt(runner) })()
	for e := range events {
		c.locked(func() { c.log.Add(e) }) // so that the end cannot overtake a steer
	}
	return nil
}

// interrupt does not wait: the turn's last event says when it is over.
func interrupt(runner *agentrunner.Runner) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = runner.Interrupt(ended)
}

// failure shows an error from before a turn in the same way as one within it.
func failure(err error) agentrunner.CodingAgentEvent {
	if errors.Is(err, agentrunner.ErrCanceled) {
		return agentrunner.CodingAgentEvent{Type: agentrunner.EventDone, StopReason: agentrunner.StopInterrupted}
	}
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventError}
	if !errors.As(err, &e.Error) {
		e.Error = agentrunner.Errorf(agentrunner.ErrProvider, "%v", err)
	}
	return e
}

// onBackground follows a turn that the agent starts by itself, as it does one of the user's.
func (c *chat) onBackground(e agentrunner.CodingAgentEvent) {
	c.mu.Lock()
	c.log.AddBackground(e)
	own := c.ownTurn
	begins, ends := e.Code == agentrunner.NoticeOwnTurn, e.Type == agentrunner.EventDone || e.Type == agentrunner.EventError
	if begins {
		own = &review{Turn: c.lastTurnLocked()}
		c.ownTurn, c.remembered = own, append(c.remembered, notRewound)
	}
	c.mu.Unlock()

	if begins {
		c.daemon.folder.begin(c.daemon.life, own)
	} else if ends && own != nil {
		c.finishReview(own)
		c.locked(func() { c.ownTurn = nil })
	}
}

func (c *chat) steer(ctx context.Context, p prompt) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runner == nil {
		return errors.New("the agent has not started yet")
	}
	err := c.runner.Steer(ctx, p.Text)
	if err == nil {
		c.log.AddSteer(p.Text)
	}
	return err
}

func (c *chat) stopWork(context.Context, struct{}) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil {
		c.stop()
	}
	if c.ownTurn != nil && c.runner != nil {
		interrupt(c.runner)
	}
	return nil
}
