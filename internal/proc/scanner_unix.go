//go:build linux || darwin

package proc

import (
	"sync"
	"sync/atomic"
)

// A scanner reads the process table for any number of trees. Those that ask at the
// same time share one reading, which is most of the cost of ending them.
type scanner struct {
	elders elders // older than all the trees
	begun  atomic.Uint64

	mu    sync.Mutex // is held during a reading, and guards its result
	table []entry
	err   error
}

// processes returns a reading that began after the call. The caller must not change it.
func (s *scanner) processes() ([]entry, error) {
	before := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.begun.CompareAndSwap(before, before+1) { // else one has begun, and ended, meanwhile
		s.table, s.err = processes(s.elders)
	}
	return s.table, s.err
}
