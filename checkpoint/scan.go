package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// minSize is what an entry counts for in Options.MaxSize, however small it is.
const minSize = 4 << 10

// A sighting is an entry as a scan found it. Its fields are exported for package gob.
type sighting struct {
	Path  string // relative to the saved folder, with slashes
	Kind  kind
	Mode  fs.FileMode
	Stamp stamp
}

// A stamp changes when a file does.
type stamp struct {
	Size, Modified, Changed int64
}

func (s sighting) treePath() string { return treePath(s.Path, entry{kind: s.Kind, mode: s.Mode}) }

// A scan finds all that is in the saved folder, and reads no file.
type scan struct {
	store *Store
	found []sighting
	size  int64
}

// A regionScan is the part of a scan that is in one region. Its paths are relative to that.
type regionScan struct {
	*scan
	region *region
	base   string // the region's path in the saved folder
	// undecided are folders with no wanted file in them, which may be ignored or empty.
	undecided []string
}

// scanRegion adds what is in the folder base.
func (s *scan) scanRegion(ctx context.Context, base string, items []os.DirEntry) error {
	region, err := s.store.openRegion(ctx, filepath.Join(s.store.dir, base))
	if err != nil {
		return err
	}
	r := &regionScan{scan: s, region: region, base: base}
	if err := r.addItems(ctx, "", items); err != nil {
		return err
	}
	for len(r.undecided) > 0 {
		folders := r.undecided
		r.undecided = nil
		isIgnored, err := r.region.ignoredFolders(ctx, folders)
		if err != nil {
			return err
		}
		for _, path := range folders {
			if isIgnored[path] {
				r.leaveOut(path)
			} else if err := r.addFolder(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *regionScan) addItems(ctx context.Context, dir string, items []os.DirEntry) (err error) {
	for _, item := range items {
		switch path := child(dir, item.Name()); {
		case item.Name() == ".git" || item.Name() == scratchName:
			r.leaveOut(path)
		case item.IsDir() && (r.region.holdsWanted[path] || r.region.wanted[path]):
			err = r.addFolder(ctx, path)
		case item.IsDir():
			r.undecided = append(r.undecided, path)
		case r.region.wanted[path] || describe(item.Type()).kind == unsaved: // Git lists no socket or device
			err = r.addFile(path, item)
		default:
			r.leaveOut(path)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *regionScan) addFolder(ctx context.Context, path string) error {
	onDisk := filepath.Join(r.region.dir, path)
	if onDisk == r.store.opts.StateDir {
		r.leaveOut(path)
		return nil
	}
	info, err := os.Lstat(onDisk)
	var items []os.DirEntry
	if err == nil {
		items, err = os.ReadDir(onDisk)
	}
	if err != nil {
		return r.skip(path, err)
	}
	if err := r.add(sighting{Path: child(r.base, path), Kind: folder, Mode: info.Mode() & modeBits}); err != nil {
		return err
	}
	isSubmodule := r.region.wanted[path] && !r.region.holdsWanted[path]
	if isSubmodule || slices.ContainsFunc(items, func(item os.DirEntry) bool { return item.Name() == ".git" }) {
		return r.scanRegion(ctx, child(r.base, path), items)
	}
	return r.addItems(ctx, path, items)
}

func (r *regionScan) addFile(path string, item os.DirEntry) error {
	info, err := item.Info()
	if err != nil {
		return r.skip(path, err)
	}
	e := describe(info.Mode())
	if info.Size() > r.store.opts.MaxFileSize && e.kind == file {
		e = entry{kind: unsaved}
	}
	return r.add(sighting{child(r.base, path), e.kind, e.mode, stamp{info.Size(), info.ModTime().UnixNano(), changeTime(info)}})
}

// skip deals with a path that cannot be looked at.
func (r *regionScan) skip(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		r.leaveOut(path)
	case !errors.Is(err, fs.ErrNotExist): // else it has just been deleted
		return err
	}
	return nil
}

// leaveOut notes that something is there, so that no undo takes it for new.
func (r *regionScan) leaveOut(path string) {
	r.found = append(r.found, sighting{Path: child(r.base, path), Kind: ignored})
}

func (s *scan) add(seen sighting) error {
	s.found = append(s.found, seen)
	size := int64(minSize)
	if seen.Kind == file {
		size = max(size, seen.Stamp.Size)
	}
	if s.size += size; s.size > s.store.opts.MaxSize {
		return fmt.Errorf("%s holds more than the %d MiB that a checkpoint may: name its bulk in a .gitignore file", s.store.dir, s.store.opts.MaxSize>>20)
	}
	return nil
}
