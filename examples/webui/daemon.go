package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner"
)

// A daemon has the conversations of one folder.
type daemon struct {
	offers []*offer
	folder *folder
	// life ends when the daemon stops, and work is all that outlives a request.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu    sync.Mutex // guards chats
	chats []*chat
}

func newDaemon(ctx context.Context, dir string, offers []*offer) *daemon {
	d := &daemon{offers: offers, folder: &folder{dir: dir}}
	d.life, d.end = context.WithCancel(ctx)
	d.work.Go(d.findStoredChats)
	return d
}

// findStoredChats asks one agent at a time. They keep the conversations, so the daemon stores none.
func (d *daemon) findStoredChats() {
	for _, agent := range d.offers {
		if agent.provider == nil || agent.Reason != "" || !agent.provider.Capabilities().ListSessions {
			continue
		}
		sessions, err := agentrunner.ListSessions(d.life, agentrunner.Options{Provider: agent.provider, Dir: d.folder.dir})
		if err != nil && d.life.Err() == nil {
			log.Printf("cannot list the conversations of %s: %q", agent.Name, err)
		}
		d.mu.Lock()
		for _, stored := range sessions {
			if !slices.ContainsFunc(d.chats, func(c *chat) bool { return c.sessionID() == stored.ID }) {
				d.chats = append(d.chats, newChat(d, agent.ID+"-"+stored.ID, agent, stored))
			}
		}
		d.mu.Unlock()
	}
}

func (d *daemon) allChats() []*chat {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.chats)
}

func (d *daemon) chat(id string) (*chat, error) {
	for _, c := range d.allChats() {
		if c.id == id {
			return c, nil
		}
	}
	return nil, errors.New("this conversation is not here")
}

// A choice names an agent.
type choice struct {
	Agent string `json:"agent"`
}

func (d *daemon) offer(c choice) (*offer, error) {
	i := slices.IndexFunc(d.offers, func(o *offer) bool { return o.ID == c.Agent })
	if i < 0 {
		return nil, fmt.Errorf("there is no agent %q here", c.Agent)
	}
	return d.offers[i], nil
}

func (d *daemon) models(ctx context.Context, c choice) ([]agentrunner.Model, error) {
	agent, err := d.offer(c)
	if err != nil {
		return nil, err
	}
	return agent.listModels(ctx, d.folder.dir)
}

// An opening is the first prompt of a conversation, with what was chosen for it.
type opening struct {
	choice
	settings
	prompt
}

// begin starts a conversation, and returns its id.
func (d *daemon) begin(ctx context.Context, o opening) (string, error) {
	agent, err := d.offer(o.choice)
	if err != nil {
		return "", err
	}
	c := newChat(d, rand.Text(), agent, agentrunner.SessionInfo{Title: fmt.Sprintf("%.100s", o.Text)})
	c.settings = o.settings
	if err := c.send(ctx, o.prompt); err != nil {
		return "", err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.chats = append(d.chats, c)
	return c.id, nil
}

// close follows the last request.
func (d *daemon) close() {
	d.end()
	d.work.Wait()
	var closing sync.WaitGroup
	for _, c := range d.allChats() {
		if c.runner != nil {
			closing.Go(func() { _ = c.runner.Close() })
		}
	}
	closing.Wait()
}
