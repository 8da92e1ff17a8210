package agentrunner

import (
	"context"
	"slices"
	"sync"
	"time"
)

// This file finds a slot for each start, and makes room at the pool's limit.

// idlePoll is how often the first waiting start looks for an idle process.
const idlePoll = 50 * time.Millisecond

// admit gives l a slot, and reports whether it had to wait for one. The context
// must end with the pool's life.
func (p *Pool) admit(ctx context.Context, l *lease) (waited bool, err *Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, l)
	defer func() {
		p.waiting = slices.DeleteFunc(p.waiting, func(other *lease) bool { return other == l })
		p.noteChangeLocked()
	}()
	for ; ; waited = true {
		isFirst := p.waiting[0] == l
		switch {
		case p.life.Err() != nil:
			return waited, contextError(p.life)
		case ctx.Err() != nil:
			return waited, contextError(ctx)
		case p.placeLocked(l, isFirst):
			return waited, nil
		}
		changed := p.changed
		p.mu.Unlock()
		var nextLook <-chan time.Time
		if isFirst {
			p.makeRoom(ctx)
			nextLook = time.After(idlePoll)
		}
		select {
		case <-changed:
		case <-nextLook:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
}

// placeLocked puts l on a process that it can share, or else in a new slot, which
// is for the start that has waited longest. It reports whether it could.
func (p *Pool) placeLocked(l *lease, isFirst bool) bool {
	if i := slices.IndexFunc(p.slots, l.fitsLocked); i >= 0 {
		p.slots[i].addLocked(l)
		return true
	}
	if hasRoom := p.limit <= 0 || isFirst && len(p.slots) < p.limit; !hasRoom {
		return false
	}
	s := newSlot(p, l.key)
	p.slots = append(p.slots, s)
	s.addLocked(l)
	return true
}

// makeRoom ends the process that has been idle longest, if any is idle.
func (p *Pool) makeRoom(ctx context.Context) {
	s, runners := p.longestIdle()
	if s == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.retire()
		var sleeping sync.WaitGroup
		for _, r := range runners {
			sleeping.Go(r.sleepNow)
		}
		sleeping.Wait()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// longestIdle returns a slot whose runners can all sleep, one with none before any
// other. It returns nil if there is no such slot, or if one is about to be free.
func (p *Pool) longestIdle() (longest *slot, itsRunners []*Runner) {
	p.mu.Lock()
	if len(p.slots) < p.limit || slices.ContainsFunc(p.slots, func(s *slot) bool { return s.ending }) {
		p.mu.Unlock()
		return nil, nil
	}
	runners := map[*slot][]*Runner{}
	for _, s := range p.slots {
		runners[s] = s.runnersLocked()
	}
	p.mu.Unlock()

	var earliest time.Time
	for s, those := range runners {
		if since, idle := allIdleSince(those); idle && (longest == nil || since.Before(earliest)) {
			longest, earliest = s, since
		}
	}
	return longest, runners[longest]
}

// allIdleSince returns when the last of the runners became idle, if all are. A nil
// one stands for a request that is under way.
func allIdleSince(runners []*Runner) (latest time.Time, idle bool) {
	for _, r := range runners {
		if r == nil {
			return latest, false
		}
		since, idle := r.idleSince()
		if !idle {
			return latest, false
		}
		if since.After(latest) {
			latest = since
		}
	}
	return latest, true
}
