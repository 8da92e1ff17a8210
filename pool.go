package agentrunner

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/agentrunner/agentrunner/internal/proc"
)

// PoolOptions configure a [Pool].
type PoolOptions struct {
	// MaxProcesses limits how many agent processes run at once. At the limit, the one
	// that has been idle longest is ended, and its runners sleep. If none is idle, a
	// start waits until its context ends. Zero or less is no limit.
	MaxProcesses int
}

// A Pool holds agent processes for all that names it in [Options.Pool]. Conversations
// share a process where the agent can keep them apart, which saves its memory and
// the time of its start. Any provider works in a pool, and one pool can hold several.
//
// It is safe for concurrent use.
type Pool struct {
	limit    int
	watchdog proc.Watchdog // of all its processes
	// life ends when Close is called.
	life context.Context
	end  context.CancelCauseFunc

	mu      sync.Mutex    // guards the fields below, and those of each slot that say so
	changed chan struct{} // is closed and replaced when a waiting start may get on
	runners map[*Runner]bool
	slots   []*slot  // one for each process, the oldest first
	waiting []*lease // the starts that wait for a slot, the earliest first
}

// NewPool returns a pool that has no process yet. The caller must call [Pool.Close].
func NewPool(opts PoolOptions) *Pool {
	p := &Pool{limit: opts.MaxProcesses, changed: make(chan struct{}), runners: map[*Runner]bool{}}
	p.life, p.end = context.WithCancelCause(context.Background())
	return p
}

// Close closes the pool's runners, cancels its other calls, and waits until its
// processes have ended. Later calls with the pool fail with [ErrCanceled]. It may
// be called more than once.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.end(causef(ErrCanceled, "the pool was closed"))
	runners, slots := slices.Collect(maps.Keys(p.runners)), slices.Clone(p.slots)
	p.mu.Unlock()

	var closing sync.WaitGroup
	for _, r := range runners {
		closing.Go(func() { _ = r.Close() })
	}
	for _, s := range slots {
		closing.Go(func() {
			s.retire()
			<-s.freed
		})
	}
	closing.Wait()
	return nil
}

// lifetime returns a context that ends when the pool is closed. A nil pool never is.
func (p *Pool) lifetime() context.Context {
	if p == nil {
		return context.Background()
	}
	return p.life
}

// add has the pool close r, if nobody has by then. A nil pool does nothing.
func (p *Pool) add(r *Runner) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.runners[r] = true
	}
}

func (p *Pool) remove(r *Runner) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.runners, r)
	}
}

func (p *Pool) noteChangeLocked() {
	close(p.changed)
	p.changed = make(chan struct{})
}
