package checkpoint

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Save records the folder as it is now. It reads only the files that have changed
// since the last checkpoint.
func (s *Store) Save(ctx context.Context) (id ID, err error) {
	err = s.locked(ctx, func() error {
		began := time.Now()
		last, found, err := s.scan(ctx)
		if err != nil {
			return err
		}
		next := cache{ID: newID(began), Began: began, Found: found}
		if err := s.commit(ctx, last, &next); err != nil {
			return err
		}
		s.writeCache(next)
		id = next.ID
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("cannot save a checkpoint: %w", err)
	}
	return id, nil
}

// commit stores the checkpoint next, as the tree of last with what has changed.
func (s *Store) commit(ctx context.Context, last cache, next *cache) error {
	// With --done, input that is cut off makes no checkpoint.
	cmd := s.inStore(ctx, "fast-import", "--quiet", "--done")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return explain(cmd, err)
	}
	w := bufio.NewWriter(stdin) // it keeps its first error, and Git then says why
	fmt.Fprintf(w, "commit %s\ncommitter agentrunner <> %d +0000\ndata 0\n", next.ID.ref(), next.Began.Unix())
	if last.tree != "" {
		fmt.Fprintf(w, "M 040000 %s \"\"\n", last.tree)
	}
	if err = s.writeChanges(ctx, w, last, next.Found); err == nil {
		fmt.Fprintln(w, "done")
	}
	_ = w.Flush()
	_ = stdin.Close()
	return cmp.Or(err, explain(cmd, cmd.Wait()))
}

// writeChanges tells Git how found differs from last. It corrects found for the
// files that turn out to be unreadable.
func (s *Store) writeChanges(ctx context.Context, w io.Writer, last cache, found []sighting) error {
	gone := make(map[string]*sighting, len(last.Found))
	for i, old := range last.Found {
		gone[old.Path] = &last.Found[i]
	}
	for i := range found {
		seen := &found[i]
		old := gone[seen.Path]
		delete(gone, seen.Path)
		if old != nil && *old == *seen && last.canTrust(old.Stamp) {
			continue
		}
		data, err := s.contents(seen)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if old != nil {
			fmt.Fprintf(w, "D %s\n", old.treePath())
		}
		if seen.Kind != absent {
			fmt.Fprintf(w, "M 644 inline %s\ndata %d\n%s\n", seen.treePath(), len(data), data)
		}
	}
	for _, old := range gone {
		fmt.Fprintf(w, "D %s\n", old.treePath())
	}
	return nil
}

// contents returns what is stored for an entry, and changes its kind if it cannot be saved.
func (s *Store) contents(seen *sighting) (data []byte, err error) {
	switch path := filepath.Join(s.dir, seen.Path); seen.Kind {
	case file:
		data, err = readUpTo(path, s.opts.MaxFileSize+1)
	case link:
		var target string
		target, err = os.Readlink(path)
		data = []byte(target)
	}
	hasGrown := seen.Kind == file && int64(len(data)) > s.opts.MaxFileSize
	switch {
	case errors.Is(err, fs.ErrNotExist):
		seen.Kind = absent
	case errors.Is(err, fs.ErrPermission), hasGrown:
		seen.Kind, seen.Mode = unsaved, 0
	case err != nil && s.hasChanged(seen.Path, seen.Kind, seen.Stamp):
		seen.Kind, seen.Mode = ignored, 0
	case err != nil:
		return nil, err
	}
	if seen.Kind == unsaved { // enough to tell that it has changed
		return fmt.Appendf(nil, "%d %d\n", seen.Stamp.Size, seen.Stamp.Modified), nil
	}
	return data, nil
}

func readUpTo(path string, limit int64) ([]byte, error) {
	// Without the flag, this would wait on a pipe that has taken the file's place.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fmt.Errorf("%s is no longer a file", path))
	}
	return io.ReadAll(io.LimitReader(f, limit))
}
