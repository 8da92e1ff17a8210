package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// An ID names a checkpoint of one [Store]. It can be kept as text, and ids sort by time.
type ID string

// ErrNotFound means that a store has no checkpoint with an id, as after [Store.Prune].
var ErrNotFound = errors.New("there is no such checkpoint")

const (
	refPrefix  = "refs/checkpoints/"
	timeLayout = "20060102T150405.000000000Z"
)

var idForm = regexp.MustCompile(`^[0-9T]+\.[0-9]+Z-[A-Z2-7]+$`)

func newID(t time.Time) ID { return ID(t.UTC().Format(timeLayout) + "-" + rand.Text()[:6]) }

// Time returns when the checkpoint was saved, or zero if id is none.
func (id ID) Time() time.Time {
	text, _, _ := strings.Cut(string(id), "-")
	t, _ := time.Parse(timeLayout, text)
	return t
}

func (id ID) ref() string { return refPrefix + string(id) }

func (s *Store) treeOf(ctx context.Context, id ID) (string, error) {
	if idForm.MatchString(string(id)) { // else Git might read it as an expression
		tree, err := output(s.inStore(ctx, "rev-parse", "--quiet", "--verify", id.ref()+"^{tree}"))
		if !foundNothing(err) {
			return strings.TrimSpace(tree), err
		}
	}
	return "", fmt.Errorf("%w in %s: %q", ErrNotFound, s.dir, id)
}

// List returns the checkpoints, the oldest first.
func (s *Store) List(ctx context.Context) (ids []ID, err error) {
	err = s.locked(ctx, func() error {
		ids, err = s.listLocked(ctx)
		return err
	})
	return ids, err
}

func (s *Store) listLocked(ctx context.Context) (ids []ID, err error) {
	out, err := output(s.inStore(ctx, "for-each-ref", "--format=%(refname)", refPrefix))
	for ref := range strings.FieldsSeq(out) {
		ids = append(ids, ID(strings.TrimPrefix(ref, refPrefix)))
	}
	return ids, err
}

// Prune deletes the checkpoints that were saved before a time, and the contents
// that only they hold.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	return s.locked(ctx, func() error {
		ids, err := s.listLocked(ctx)
		var deletions strings.Builder
		for _, id := range ids {
			if id.Time().Before(before) {
				fmt.Fprintln(&deletions, "delete", id.ref())
			}
		}
		if err != nil || deletions.Len() == 0 {
			return err
		}
		s.removeGitLocks()
		update := s.inStore(ctx, "update-ref", "--stdin")
		update.Stdin = strings.NewReader(deletions.String())
		if _, err := output(update); err != nil {
			return err
		}
		// Unlike gc, these take no lock that could outlive a kill.
		if _, err := output(s.inStore(ctx, "repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index")); err != nil {
			return err
		}
		_, err = output(s.inStore(ctx, "prune", "--expire=now"))
		return err
	})
}

// removeGitLocks clears what a Prune that was killed has left. It needs the store's lock.
func (s *Store) removeGitLocks() {
	_ = os.Remove(filepath.Join(s.gitDir(), "packed-refs.lock"))
	refs := filepath.Join(s.gitDir(), refPrefix)
	items, _ := os.ReadDir(refs)
	for _, item := range items {
		if strings.HasSuffix(item.Name(), ".lock") {
			_ = os.Remove(filepath.Join(refs, item.Name()))
		}
	}
}
