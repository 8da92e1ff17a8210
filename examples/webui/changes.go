package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner/checkpoint"
)

const (
	keepCheckpoints = 7 * 24 * time.Hour // on the disk
	// A turn can change more than a page can show.
	maxShownFiles = 500
	maxShownDiffs = 4 << 20 // bytes
)

// A review is what a turn did to the folder, with what the user has done about that.
type review struct {
	Turn    int                 `json:"turn"`              // its key in the transcript
	Files   int                 `json:"files"`             // how many have changed
	Changes []checkpoint.Change `json:"changes,omitempty"` // the first of them
	// Problem is why the changes are not known.
	Problem string `json:"problem,omitempty"`
	// Overlaps means that another turn ran meanwhile, whose changes cannot be told apart.
	Overlaps  bool `json:"overlaps,omitempty"`
	Undone    bool `json:"undone,omitempty"`
	Forgotten bool `json:"forgotten,omitempty"` // by the model

	before, after checkpoint.ID
}

// A folder takes the checkpoints of all conversations.
type folder struct {
	dir string

	mu      sync.Mutex // guards the fields below and the running reviews, and is held while files are read or written
	store   *checkpoint.Store
	running []*review
}

func (f *folder) saveLocked(ctx context.Context) (checkpoint.ID, error) {
	if f.store == nil {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		// A place of its own, so that it prunes no other program's checkpoints.
		store, err := checkpoint.Open(ctx, f.dir, checkpoint.Options{StateDir: filepath.Join(cache, "agentrunner-webui")})
		if err != nil {
			return "", err
		}
		if err := store.Prune(ctx, time.Now().Add(-keepCheckpoints)); err != nil {
			return "", err
		}
		f.store = store
	}
	return f.store.Save(ctx)
}

// begin saves the folder before a turn.
func (f *folder) begin(ctx context.Context, r *review) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, other := range f.running {
		r.Overlaps, other.Overlaps = true, true
	}
	f.running = append(f.running, r)
	var err error
	if r.before, err = f.saveLocked(ctx); err != nil && ctx.Err() == nil {
		r.Problem = err.Error()
	}
}

// finish saves the folder after the turn, and compares.
func (f *folder) finish(ctx context.Context, r *review) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running = slices.DeleteFunc(f.running, func(other *review) bool { return other == r })
	if r.before == "" {
		return
	}
	var err error
	if r.after, err = f.saveLocked(ctx); err == nil {
		r.Changes, err = f.store.Changes(ctx, r.before, r.after)
	}
	if err != nil {
		r.Problem = err.Error()
	}
	r.Files, r.Changes = len(r.Changes), slices.Clone(r.Changes[:min(len(r.Changes), maxShownFiles)])
	size := 0
	for i, change := range r.Changes {
		if size += len(change.Diff); size > maxShownDiffs {
			r.Changes[i].Diff = ""
		}
	}
}

// toggle takes a turn's changes back, or puts them back if they are undone.
func (f *folder) toggle(ctx context.Context, r review) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case len(f.running) > 0:
		return errors.New("an agent is working in this folder: wait for it, or stop it")
	case r.Undone:
		return f.store.Undo(ctx, r.after, r.before)
	}
	return f.store.Undo(ctx, r.before, r.after)
}

func (c *chat) finishReview(r *review) {
	c.daemon.folder.finish(c.daemon.life, r)
	c.locked(func() { c.reviews = append(c.reviews, r) })
}

// An undoing says what the user wants of a turn, so that two clicks are not a round trip.
type undoing struct {
	Turn   int  `json:"turn"`
	Undone bool `json:"undone"`
}

// undo adds a new review of the turn, so that a tab need only fetch the latest ones.
func (c *chat) undo(_ context.Context, wanted undoing) error {
	var r review
	c.mu.Lock()
	for _, earlier := range c.reviews {
		if earlier.Turn == wanted.Turn {
			r = *earlier
		}
	}
	isLatest := len(c.remembered) > 0 && c.remembered[len(c.remembered)-1] == r.Turn
	ctx, release, err := c.occupyLocked("Undoing")
	c.mu.Unlock()
	if err != nil {
		return err
	}
	defer release()
	if len(r.Changes) == 0 || r.Undone == wanted.Undone {
		return errors.New("there is nothing to undo in that turn")
	}
	if err := c.daemon.folder.toggle(ctx, r); err != nil {
		return err
	}
	r.Undone = wanted.Undone
	// If the agent cannot forget, the page says that it remembers.
	forgets := r.Undone && isLatest && c.currentRunner().Rewind(ctx, 1) == nil
	c.locked(func() {
		if forgets {
			r.Forgotten, c.remembered = true, c.remembered[:len(c.remembered)-1]
		}
		c.reviews = append(c.reviews, &r)
	})
	return nil
}
