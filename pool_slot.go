package agentrunner

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// A shared process that has no conversation is kept for the next, within bounds.
const (
	maxSpareTime = time.Minute
	maxSpares    = 4
)

// A slot is a pool's room for one process.
type slot struct {
	pool *Pool
	// key is equal for the launches that can share the process. It is empty, and
	// shared is nil, for a process that belongs to its one connection.
	key    string
	shared *sharedProcess
	freed  chan struct{} // closes when the process has ended and the pool has the room back

	// These are guarded by the pool's mu.
	leases     []*lease
	retired    bool // it takes nobody new, and ends when the last has left
	ending     bool
	spareAlarm *time.Timer       // set while it has no lease
	cached     map[string]string // of all the leases that it has had, as the process forgets none
}

// A lease is one connection's hold on a slot.
type lease struct {
	key     string
	runner  *Runner // nil for a single request
	session string  // the stored conversation that it opens, if any
	slot    *slot   // set when it is admitted

	// isIdle is for the neighbours, who cannot take the runner's lock to ask it.
	isIdle atomic.Bool

	exclusive string            // see [Sharing.Exclusive]
	cached    map[string]string // see [Sharing.Cached]
}

func newSlot(p *Pool, key string) *slot {
	s := &slot{pool: p, key: key, freed: make(chan struct{}), cached: map[string]string{}}
	if key != "" {
		s.shared = &sharedProcess{}
	}
	return s
}

// fitsLocked reports whether l can join the process in s. An agent cannot have a
// conversation open twice, as for a runner and for its history.
func (l *lease) fitsLocked(s *slot) bool {
	if l.key == "" || l.key != s.key || s.retired || s.shared.hasEnded() {
		return false
	}
	if l.exclusive != "" && slices.ContainsFunc(s.leases, func(other *lease) bool { return other.exclusive == l.exclusive }) {
		return false
	}
	for name, digest := range l.cached {
		if kept, has := s.cached[name]; has && kept != digest {
			return false
		}
	}
	opensIt := func(other *lease) bool { return other.session == l.session }
	return l.session == "" || !slices.ContainsFunc(s.leases, opensIt) && !s.shared.hasOpen(l.session)
}

func (s *slot) addLocked(l *lease) {
	s.stopSpareAlarmLocked()
	s.leases, l.slot = append(s.leases, l), s
	maps.Copy(s.cached, l.cached)
}

func (s *slot) runnersLocked() (runners []*Runner) {
	for _, l := range s.leases {
		runners = append(runners, l.runner)
	}
	return runners
}

// release gives up the lease, and ends a process that is of no further use. It
// may be called more than once, and on a nil lease.
func (l *lease) release() {
	if l == nil || l.slot == nil {
		return
	}
	s, p := l.slot, l.slot.pool
	p.mu.Lock()
	i := slices.Index(s.leases, l)
	if i < 0 {
		p.mu.Unlock()
		return
	}
	s.leases = slices.Delete(s.leases, i, i+1)
	isEmpty := len(s.leases) == 0
	if isEmpty && !s.keepAsSpareLocked() {
		s.retired = true
	}
	mustEnd := isEmpty && s.retired
	p.noteChangeLocked()
	p.mu.Unlock()
	if mustEnd {
		s.end(exitGrace)
	}
}

func (s *slot) keepAsSpareLocked() bool {
	spares := 0
	for _, other := range s.pool.slots {
		if other.spareAlarm != nil {
			spares++
		}
	}
	if s.retired || s.shared == nil || !s.shared.isRunning() || spares >= maxSpares {
		return false
	}
	s.spareAlarm = time.AfterFunc(maxSpareTime, s.endIfEmpty)
	return true
}

func (s *slot) stopSpareAlarmLocked() {
	if s.spareAlarm != nil {
		s.spareAlarm.Stop()
		s.spareAlarm = nil
	}
}

func (s *slot) endIfEmpty() {
	if s.retireIfOnly(nil) {
		s.end(exitGrace)
	}
}

// retireIfOnly retires a slot that has no lease but l, which may be nil, and reports
// whether it is such.
func (s *slot) retireIfOnly(l *lease) bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	hasOthers := slices.ContainsFunc(s.leases, func(other *lease) bool { return other != l })
	s.retired = s.retired || !hasOthers
	return !hasOthers
}

// retire has a shared process replaced: each of its runners moves to another once
// that cuts nothing off. Call it with no runner locked.
func (s *slot) retire() {
	if s.shared == nil {
		return
	}
	s.pool.mu.Lock()
	s.retired = true
	runners := s.runnersLocked()
	s.pool.mu.Unlock()
	for _, r := range runners {
		if r != nil {
			r.sleepSoon()
		}
	}
	s.endIfEmpty()
}

// mayMove reports whether l is on a retired process, and another can be had without
// waiting for a neighbour's work.
func (l *lease) mayMove() bool {
	s, p := l.slot, l.slot.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	hasRoom := p.limit <= 0 || len(p.slots) < p.limit
	isBusy := func(other *lease) bool { return other != l && !other.isIdle.Load() }
	return s.retired && (hasRoom || slices.ContainsFunc(p.slots, l.fitsLocked) || !slices.ContainsFunc(s.leases, isBusy))
}

func (s *slot) isRetired() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.retired
}

func (s *slot) leaseCount() int {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return len(s.leases)
}

// end ends a shared process, whoever is on it, and frees the slot. Further calls
// wait for the first.
func (s *slot) end(grace time.Duration) {
	p := s.pool
	p.mu.Lock()
	isFirst := !s.ending
	s.retired, s.ending = true, true
	s.stopSpareAlarmLocked()
	p.mu.Unlock()
	if !isFirst {
		<-s.freed
		return
	}
	if s.shared != nil {
		s.shared.stop(grace)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	p.noteChangeLocked()
	close(s.freed)
}
