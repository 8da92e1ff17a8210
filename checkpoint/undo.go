package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A ConflictError means that an undo has changed nothing, since it would have
// destroyed later work.
type ConflictError struct {
	// Paths are the files that have changed again, as in [Change].
	Paths []string
}

func (e *ConflictError) Error() string {
	const shown = 10
	var names []string
	for _, path := range e.Paths[:min(len(e.Paths), shown)] {
		names = append(names, strconv.Quote(path))
	}
	if len(e.Paths) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(e.Paths)-shown))
	}
	return "nothing was undone, because of later changes to " + strings.Join(names, ", ")
}

// Undo takes back the changes from one checkpoint to another: contents, modes, links
// and folders. It keeps later changes to other files, and all that was not saved.
// If a file has changed again since, it fails with a [*ConflictError].
//
// With the ids swapped, it takes back the undo. After an undo that was killed or
// failed halfway, either call still works. Once it has begun to change files, the
// end of ctx does not stop it.
func (s *Store) Undo(ctx context.Context, before, after ID) error {
	return s.locked(ctx, func() error {
		differences, err := s.compare(ctx, before, after)
		if err != nil {
			return err
		}
		root, err := os.OpenRoot(s.dir)
		if err != nil {
			return err
		}
		defer root.Close()
		steps, err := planUndo(newDisk(root), differences)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		return s.withBlobs(context.WithoutCancel(ctx), func(blobs blobReader) error {
			if err := checkContents(blobs, steps); err != nil {
				_ = os.Remove(s.cachePath()) // so that the next Save stores every file again
				return fmt.Errorf("nothing was undone: %w", err)
			}
			if err := restore(root, blobs, steps); err != nil {
				return fmt.Errorf("the undo stopped halfway, and can be run again or taken back: %w", err)
			}
			return nil
		})
	})
}

// checkContents makes sure that the store has what the steps put back, and what they remove.
func checkContents(blobs blobReader, steps []step) error {
	for _, st := range steps {
		for _, e := range []entry{st.before, st.now} {
			if _, err := blobs.read(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// A step brings one path from what is there now to what was there before.
type step struct {
	difference
	now entry
}

// planUndo returns the steps in the order of the differences, or a [*ConflictError].
func planUndo(d *disk, differences []difference) ([]step, error) {
	var steps []step
	byPath, leftAlone := map[string]step{}, map[string]bool{}
	for _, diff := range differences {
		if leftAlone[diff.path] = diff.isUnsaved() || leftAlone[parent(diff.path)]; leftAlone[diff.path] {
			continue
		}
		now, err := d.inspect(diff.path)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step{diff, now})
		byPath[diff.path] = step{diff, now}
	}
	var conflicts []string
	for _, st := range steps {
		if !st.isAsLeft() || !st.hasRoom(d, byPath) {
			conflicts = append(conflicts, st.path)
		}
	}
	if len(conflicts) > 0 {
		return nil, &ConflictError{conflicts}
	}
	return steps, d.failure
}

// isAsLeft reports whether the path is as one of the checkpoints has it, or as an
// undo leaves it on the way between them.
func (st step) isAsLeft() bool {
	return st.now.matches(st.after) || st.now.matches(st.before) || st.now.kind == absent && st.swapsFolderAndFile()
}

// swapsFolderAndFile reports whether the step takes a removal and then a creation.
func (st step) swapsFolderAndFile() bool {
	return st.before.kind == folder && st.after.hasContents() || st.after.kind == folder && st.before.hasContents()
}

// matches leaves out the owner's rights on a folder, which an undo grants itself while it works.
func (e entry) matches(saved entry) bool {
	if e.kind == folder && saved.kind == folder {
		return e.mode|ownerRights == saved.mode|ownerRights
	}
	return e == saved
}

// hasRoom reports whether what the step puts back will have a folder to be in, and
// no folder in its way.
func (st step) hasRoom(d *disk, steps map[string]step) bool {
	if st.before.kind == absent {
		return true
	}
	if above := parent(st.path); steps[above].before.kind != folder && !d.isFolder(above) {
		return false
	}
	return st.before.kind == folder || willBeGone(d, steps, st.path)
}

// willBeGone reports whether the steps remove all that is below a path.
func willBeGone(d *disk, steps map[string]step, path string) bool {
	for name := range d.list(path) {
		_, removed := steps[child(path, name)]
		goes := name == scratchName || removed && willBeGone(d, steps, child(path, name))
		if !goes {
			return false
		}
	}
	return true
}
