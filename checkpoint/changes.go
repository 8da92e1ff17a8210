package checkpoint

import (
	"bytes"
	"context"
	"io/fs"
	"strings"

	"github.com/agentrunner/agentrunner/internal/diff"
)

// maxDiffed is the size past which a file gets no diff.
const maxDiffed = 1 << 20

// A Change is what became of one file or link between two checkpoints.
type Change struct {
	// Path is relative to the folder, with slashes.
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
	// Diff is a unified diff; of a link, that of its target. It is empty for a file
	// that is binary, over 1 MiB or unsaved, and if only the mode has changed.
	Diff string `json:"diff,omitempty"`
	// OldMode and NewMode are zero where there is no file, or its contents are not saved.
	OldMode fs.FileMode `json:"oldMode,omitempty"`
	NewMode fs.FileMode `json:"newMode,omitempty"`
	// Unsaved means that a checkpoint lacks the file's contents, as it was too large
	// or could not be read, or seems to have been moved here from an ignored path.
	// [Store.Undo] leaves such a file as it is.
	Unsaved bool `json:"unsaved,omitempty"`
}

// Kind says what a [Change] is.
type Kind string

// The kinds of change. A file that was moved is deleted and added.
const (
	Added   Kind = "added"
	Changed Kind = "changed"
	Deleted Kind = "deleted"
)

// Changes returns the net changes from one checkpoint to another, sorted by path.
func (s *Store) Changes(ctx context.Context, before, after ID) (changes []Change, err error) {
	err = s.locked(ctx, func() error {
		differences, err := s.compare(ctx, before, after)
		if err != nil {
			return err
		}
		return s.withBlobs(ctx, func(blobs blobReader) error {
			for _, d := range differences {
				if !d.before.isFile() && !d.after.isFile() {
					continue
				}
				change, err := d.change(blobs)
				if err != nil {
					return err
				}
				changes = append(changes, change)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return changes, nil
}

func (e entry) isFile() bool { return e.hasContents() || e.kind == unsaved }

func (d difference) change(blobs blobReader) (Change, error) {
	c := Change{Path: d.path, Kind: Changed, OldMode: d.before.fileMode(), NewMode: d.after.fileMode(), Unsaved: d.isUnsaved()}
	oldLabel, newLabel := d.path, d.path
	if !d.before.isFile() {
		c.Kind, oldLabel = Added, diff.Null
	} else if !d.after.isFile() {
		c.Kind, newLabel = Deleted, diff.Null
	}
	if c.Unsaved {
		return c, nil
	}
	var texts []string
	for _, e := range []entry{d.before, d.after} {
		data, err := blobs.read(e)
		if err != nil || len(data) > maxDiffed || bytes.IndexByte(data, 0) >= 0 {
			return c, err
		}
		texts = append(texts, strings.ToValidUTF8(string(data), "\uFFFD"))
	}
	c.Diff = diff.Unified(oldLabel, newLabel, texts[0], texts[1])
	return c, nil
}

func (d difference) isUnsaved() bool {
	return d.before.kind == unsaved || d.after.kind == unsaved || d.movedIn
}

func (e entry) fileMode() fs.FileMode {
	switch e.kind {
	case file:
		return e.mode
	case link:
		return fs.ModeSymlink
	}
	return 0
}
