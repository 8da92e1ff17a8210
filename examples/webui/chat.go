package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/transcript"
)

// A chat is the daemon's one conversation. Every open tab shows it.
type chat struct {
	dir    string
	offers []offer
	turns  sync.WaitGroup

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced on each change
	log      *transcript.Transcript
	settings settings
	runner   *agentrunner.Runner // nil until an agent has started
	stop     context.CancelFunc  // nil unless a turn is running
	waiting  []*request
	closed   bool
}

// settings are chosen with the first prompt, and hold for the conversation.
type settings struct {
	Agent  string             `json:"agent"`
	Access agentrunner.Access `json:"access"`
}

var errBusy = errors.New("the agent is still working")

func newChat(dir string, offers []offer) *chat {
	return &chat{dir: dir, offers: offers, changed: make(chan struct{}), log: new(transcript.Transcript)}
}

// update runs change under the lock, and wakes the tabs.
func (c *chat) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

type prompt struct {
	settings
	Text string `json:"text"`
}

// send begins a turn. The turn belongs to the daemon, so it outlives the request.
func (c *chat) send(_ context.Context, p prompt) (err error) {
	i := slices.IndexFunc(c.offers, func(o offer) bool { return o.ID == p.Agent })
	if i < 0 {
		return fmt.Errorf("there is no agent %q here", p.Agent)
	}
	c.update(func() {
		switch {
		case c.stop != nil || c.closed:
			err = errBusy
		case c.runner != nil && c.settings != p.settings:
			err = errors.New("start a new conversation to change the agent or its access")
		default:
			stopped, stop := context.WithCancel(context.Background())
			c.stop, c.settings = stop, p.settings
			c.log.AddPrompt(p.Text)
			runner, log := c.runner, c.log
			c.turns.Go(func() {
				defer stop()
				defer c.update(func() { c.stop = nil })
				c.play(stopped, runner, log, c.offers[i], p)
			})
		}
	})
	return err
}

// play runs one turn into log, and starts the agent first if runner is nil.
func (c *chat) play(stopped context.Context, runner *agentrunner.Runner, log *transcript.Transcript, agent offer, p prompt) {
	record := func(e agentrunner.CodingAgentEvent) { c.update(func() { log.Add(e) }) }
	if runner == nil {
		var err error
		runner, err = agentrunner.NewRunner(stopped, agentrunner.Options{
			Provider: agent.newProvider(), Dir: c.dir, Access: p.Access,
			OnPermission: c.onPermission, OnQuestion: c.onQuestion, OnBackground: record,
		})
		if err != nil {
			record(failure(err))
			return
		}
		c.update(func() { c.runner = runner })
	}
	events, err := runner.Stream(context.Background(), p.Text)
	if err != nil {
		record(failure(err))
		return
	}
	for stop := stopped.Done(); ; {
		select {
		case e, ok := <-events:
			if !ok {
				return
			}
			record(e)
		case <-stop:
			stop = nil
			_ = runner.Interrupt(stopped) // it holds, though the ended context spares us the wait
		}
	}
}

// failure shows an error from before a turn in the same way as one within it.
func failure(err error) agentrunner.CodingAgentEvent {
	e := agentrunner.CodingAgentEvent{Type: agentrunner.EventError}
	if !errors.As(err, &e.Error) {
		e.Error = agentrunner.Errorf(agentrunner.ErrProvider, "%v", err)
	}
	return e
}

func (c *chat) steer(ctx context.Context, p prompt) (err error) {
	c.update(func() {
		if c.runner == nil {
			err = errors.New("the agent has not started yet")
		} else if err = c.runner.Steer(ctx, p.Text); err == nil {
			c.log.AddSteer(p.Text)
		}
	})
	return err
}

func (c *chat) interrupt(context.Context, struct{}) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil {
		c.stop()
	}
	return nil
}

// reset ends the conversation and its agent.
func (c *chat) reset(context.Context, struct{}) (err error) {
	var old *agentrunner.Runner
	c.update(func() {
		if c.stop != nil {
			err = errBusy
			return
		}
		old, c.runner, c.log = c.runner, nil, new(transcript.Transcript)
	})
	if old != nil {
		return old.Close()
	}
	return err
}

func (c *chat) close() {
	c.update(func() { c.closed = true })
	_ = c.interrupt(context.Background(), struct{}{})
	c.turns.Wait()
	_ = c.reset(context.Background(), struct{}{})
}

// A state is what a tab needs to draw the page.
type state struct {
	settings
	// Fresh means that Transcript is whole. Otherwise it holds only what changed.
	Fresh      bool                `json:"fresh"`
	Transcript transcript.Snapshot `json:"transcript"`
	Dir        string              `json:"dir"`
	Offers     []offer             `json:"offers"`
	Started    bool                `json:"started"`
	Busy       bool                `json:"busy"`
	CanSteer   bool                `json:"canSteer"`
	Waiting    []*request          `json:"waiting,omitempty"`

	log *transcript.Transcript
}

// after returns the state for a tab that has seen last, or nothing if that is
// the zero value, and a channel that closes when there is a newer one.
func (c *chat) after(last state) (state, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := last.log != c.log
	if fresh {
		last = state{}
	}
	return state{
		settings: c.settings, Fresh: fresh, Transcript: c.log.Since(last.Transcript.Revision), log: c.log,
		Dir: c.dir, Offers: c.offers, Waiting: slices.Clone(c.waiting),
		Started: c.runner != nil, Busy: c.stop != nil, CanSteer: c.runner != nil && c.runner.Capabilities().Steer,
	}, c.changed
}
