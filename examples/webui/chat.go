package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/transcript"
)

// sleepAfter is how long an idle conversation keeps its agent's process.
const sleepAfter = 10 * time.Minute

// notRewound stands for a turn of the agent's own, which a rewind would drop with the one before it.
const notRewound = -1

// A chat is one conversation. Any number of tabs can show it.
type chat struct {
	daemon *daemon
	id     string
	agent  *offer
	log    transcript.Transcript
	// tuning is held while the runner is brought to the settings. It comes before mu.
	tuning sync.Mutex

	mu       sync.Mutex // guards the fields below
	info     agentrunner.SessionInfo
	settings settings
	runner   *agentrunner.Runner // nil until an agent has started
	unread   bool                // it is stored, and its history has not been asked for
	activity string              // what keeps it from taking a prompt, if anything does
	stop     context.CancelFunc  // stops that
	ownTurn  *review             // set while the agent is in a turn of its own
	waiting  []*request
	reviews  []*review
	// remembered has the keys of the turns that this runner's model knows, the latest last.
	remembered []int
}

type settings struct {
	Access agentrunner.Access `json:"access"`
	Model  string             `json:"model"`
}

type prompt struct {
	Text string `json:"text"`
}

func newChat(d *daemon, id string, agent *offer, info agentrunner.SessionInfo) *chat {
	return &chat{daemon: d, id: id, agent: agent, info: info, unread: info.ID != "", settings: settings{Access: agentrunner.AccessAsk}}
}

func (c *chat) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *chat) currentRunner() *agentrunner.Runner {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runner
}

func (c *chat) sessionID() string {
	if runner := c.currentRunner(); runner != nil {
		return runner.SessionID()
	}
	return c.info.ID
}

// occupyLocked takes the conversation for one activity. Stop ends the context.
func (c *chat) occupyLocked(activity string) (_ context.Context, release func(), _ error) {
	if c.activity != "" {
		return nil, nil, errors.New("the agent is still working")
	}
	ctx, stop := context.WithCancel(c.daemon.life)
	c.activity, c.stop = activity, stop
	return ctx, func() {
		stop()
		c.locked(func() { c.activity, c.stop = "", nil })
	}, nil
}

// readHistoryLocked starts to load a stored conversation, the first time.
func (c *chat) readHistoryLocked() {
	if !c.unread {
		return
	}
	c.unread = false
	_, release, _ := c.occupyLocked("Opening") // nothing else can have begun
	opts := agentrunner.Options{Provider: c.agent.provider, Dir: c.daemon.folder.dir, SessionID: c.info.ID}
	c.daemon.work.Go(func() {
		defer release()
		events, err := agentrunner.History(c.daemon.life, opts)
		if c.log.Add(events...); err != nil {
			c.log.Add(failure(err))
		}
		c.log.End()
	})
}

// configure changes the access level, also in mid-turn, or the model.
func (c *chat) configure(ctx context.Context, wanted settings) (err error) {
	c.tuning.Lock()
	defer c.tuning.Unlock()
	ctx = context.WithoutCancel(ctx) // the page must not show another level than the one that holds
	if runner := c.currentRunner(); runner != nil && wanted.Access != "" {
		err = runner.SetAccess(ctx, wanted.Access)
	} else if runner != nil {
		err = runner.SetModel(ctx, wanted.Model)
	}
	if err != nil {
		return err
	}
	c.locked(func() {
		if wanted.Access != "" {
			c.settings.Access = wanted.Access
		} else {
			c.settings.Model = wanted.Model
		}
	})
	return nil
}

// start returns the runner, and starts the agent if this is the first turn.
func (c *chat) start(ctx context.Context) (*agentrunner.Runner, error) {
	c.tuning.Lock()
	defer c.tuning.Unlock()
	if runner := c.currentRunner(); runner != nil {
		return runner, nil
	}
	opts := agentrunner.Options{
		Provider: c.agent.newProvider(), Dir: c.daemon.folder.dir, SessionID: c.info.ID,
		Access: c.settings.Access, Model: c.settings.Model, SleepAfter: sleepAfter,
		OnPermission: c.onPermission, OnQuestion: c.onQuestion, OnBackground: c.onBackground,
	}
	if !opts.Provider.Capabilities().Resume {
		opts.SleepAfter = 0
	}
	runner, err := agentrunner.NewRunner(ctx, opts)
	c.locked(func() { c.runner = runner })
	return runner, err
}
