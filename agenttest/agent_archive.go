package agenttest

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
)

// An archive holds the conversations of an [Agent].
type archive struct {
	mu   sync.Mutex // guards the maps and all that they lead to
	byID map[string]*stored
	// runners counts, by id, those that have a conversation open.
	runners map[string]int
}

type stored struct {
	agentrunner.SessionInfo
	events  []agentrunner.CodingAgentEvent
	deleted bool
}

// open returns the id of the conversation that o starts, resumes or forks. A test
// may resume an id that it has made up, but not one that it has deleted.
func (a *archive) open(o *agentrunner.Options) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var c stored
	if earlier := a.byID[o.SessionID]; earlier != nil {
		c = *earlier
	}
	if c.deleted {
		return "", notFound(o.SessionID)
	}
	c.ID, c.Dir, c.events = o.SessionID, o.Dir, slices.Clone(c.events)
	if o.SessionID == "" || o.Fork {
		c.ID = "scripted-" + rand.Text()
	}
	if a.byID == nil {
		a.byID, a.runners = map[string]*stored{}, map[string]int{}
	}
	a.byID[c.ID] = &c
	a.runners[c.ID]++
	return c.ID, nil
}

// close undoes an open.
func (a *archive) close(id string) {
	_ = a.use(id, func(*stored) { a.runners[id]-- })
}

func (a *archive) delete(id string) (busy error) {
	missing := a.use(id, func(c *stored) {
		if a.runners[id] > 0 {
			busy = agentrunner.Errorf(agentrunner.ErrSessionBusy, "the conversation %s is open in a runner: close that first", id)
		} else {
			*c = stored{deleted: true}
		}
	})
	return cmp.Or(missing, busy)
}

func notFound(id string) error {
	return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "the scripted agent has no conversation %q", id)
}

// use calls f with a conversation, under the lock.
func (a *archive) use(id string, f func(*stored)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.byID[id]
	if c == nil || c.deleted {
		return notFound(id)
	}
	f(c)
	return nil
}

// add stores an event, unless the conversation has been deleted.
func (a *archive) add(id string, e agentrunner.CodingAgentEvent) {
	e.Timestamp = time.Now()
	_ = a.use(id, func(c *stored) {
		if e.Type == agentrunner.EventUserMessage {
			e.ID, c.Title = rand.Text(), cmp.Or(c.Title, e.Text)
		}
		c.events, c.UpdatedAt = append(c.events, e), e.Timestamp
	})
}

// list leaves out a conversation that has had no prompt, as real agents do.
func (a *archive) list(dir string) (sessions []agentrunner.SessionInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.byID {
		if c.Dir == dir && !c.UpdatedAt.IsZero() {
			sessions = append(sessions, c.SessionInfo)
		}
	}
	return sessions
}

func (a *archive) prompts(id string) (prompts []agentrunner.StoredPrompt) {
	_ = a.use(id, func(c *stored) {
		for _, e := range c.events {
			if e.Type == agentrunner.EventUserMessage {
				prompts = append(prompts, agentrunner.StoredPrompt{ID: e.ID, Text: e.Text})
			}
		}
	})
	return prompts
}

func (a *archive) forget(id, promptID string) {
	_ = a.use(id, func(c *stored) {
		if i := slices.IndexFunc(c.events, func(e agentrunner.CodingAgentEvent) bool { return e.ID == promptID }); i >= 0 {
			c.events = c.events[:i]
		}
	})
}
