package mux

import (
	"slices"
	"time"
)

// An agent can speak of a conversation before the reply that names it, and of a
// subagent before the message that says whose it is. It also speaks of those that
// have been closed, so the wait for an owner is bounded.
const (
	maxHeldTime  = 30 * time.Second
	maxHeldCount = 4096
	maxHeldSize  = 8 << 20
)

// heldMessages are those that wait for an owner, the oldest first.
type heldMessages struct {
	list   []heldMessage
	size   int
	expiry *time.Timer
}

type heldMessage struct {
	delivery
	until time.Time
}

func (r *Router) holdLocked(d delivery) {
	r.held.list = append(r.held.list, heldMessage{d, time.Now().Add(maxHeldTime)})
	r.held.size += len(d.line)
	r.expireLocked()
}

// expireLocked gives up what is past a bound, and sets the timer for the rest.
func (r *Router) expireLocked() {
	h := &r.held
	for len(h.list) > 0 && (len(h.list) > maxHeldCount || h.size > maxHeldSize || !time.Now().Before(h.list[0].until)) {
		r.giveUp(h.list[0].delivery)
		h.size -= len(h.list[0].line)
		h.list[0], h.list = heldMessage{}, h.list[1:]
	}
	if len(h.list) == 0 || h.expiry != nil {
		return
	}
	h.expiry = time.AfterFunc(time.Until(h.list[0].until), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		h.expiry = nil
		r.expireLocked()
	})
}

func (r *Router) giveUp(d delivery) {
	if d.requestID != "" {
		r.refuse(d.requestID)
	}
}

// take removes and returns the messages that are wanted.
func (h *heldMessages) take(wanted func(delivery) bool) (taken []delivery) {
	h.list = slices.DeleteFunc(h.list, func(m heldMessage) bool {
		if !wanted(m.delivery) {
			return false
		}
		taken = append(taken, m.delivery)
		h.size -= len(m.line)
		return true
	})
	return taken
}

func (h *heldMessages) clear() {
	if h.expiry != nil {
		h.expiry.Stop()
	}
	*h = heldMessages{}
}
