package main

import (
	"context"
	"slices"
	"time"

	"github.com/agentrunner/agentrunner/transcript"
)

// A poll says which conversation a tab shows, and how much of it the tab has.
type poll struct {
	Chat     string `json:"chat"`
	Revision int64  `json:"revision"`
	Reviews  uint   `json:"reviews"`
}

// A state is what a tab needs to draw the page.
type state struct {
	Dir    string    `json:"dir"`
	Offers []*offer  `json:"offers"`
	Chats  []summary `json:"chats,omitempty"` // the latest first
	Chat   *view     `json:"chat,omitempty"`
}

type summary struct {
	ID     string `json:"id"`
	Agent  string `json:"agent"`
	Title  string `json:"title"`
	Status string `json:"status"`

	updated time.Time
}

// A view is a conversation. Of its transcript and reviews, it has what the tab lacks.
type view struct {
	summary
	settings
	Transcript transcript.Snapshot `json:"transcript"`
	// Markup has the agent's Markdown as HTML, by the key of its item.
	Markup   map[int]string `json:"markup"`
	Reviews  []*review      `json:"reviews,omitempty"`
	Waiting  []*request     `json:"waiting,omitempty"`
	Busy     bool           `json:"busy"` // it takes no prompt
	CanSteer bool           `json:"canSteer"`
}

func (d *daemon) state(_ context.Context, p poll) (state, error) {
	s := state{Dir: d.folder.dir, Offers: d.offers}
	for _, c := range d.allChats() {
		c.locked(func() {
			if c.id == p.Chat {
				s.Chat = c.viewLocked(p)
			}
			s.Chats = append(s.Chats, c.summaryLocked())
		})
	}
	slices.SortStableFunc(s.Chats, func(a, b summary) int { return b.updated.Compare(a.updated) })
	if s.Chat != nil {
		for _, turn := range s.Chat.Transcript.Turns {
			renderItems(turn.Items, s.Chat.Markup)
		}
	}
	return s, nil
}

func (c *chat) summaryLocked() summary {
	s := summary{ID: c.id, Agent: c.agent.ID, Title: c.info.Title, Status: "Ready", updated: c.info.UpdatedAt}
	switch {
	case len(c.waiting) > 0:
		s.Status = "Waiting for you"
	case c.activity != "":
		s.Status = c.activity
	case c.ownTurn != nil:
		s.Status = "Working"
	}
	return s
}

func (c *chat) viewLocked(p poll) *view {
	c.readHistoryLocked()
	return &view{
		summary: c.summaryLocked(), settings: c.settings, Transcript: c.log.Since(p.Revision), Markup: map[int]string{},
		Reviews: c.reviews[min(p.Reviews, uint(len(c.reviews))):], Waiting: slices.Clone(c.waiting),
		Busy: c.activity != "", CanSteer: c.activity == "Working" && c.runner.Capabilities().Steer,
	}
}
