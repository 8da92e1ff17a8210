package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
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

func (s sighting) treePath() string { return treePath(s.Path, entry{kind: s.Kind, mode: s.Mode}) }

// A scan finds all that is in the saved folder, and reads no file.
type scan struct {
	store  *Store
	listed map[string]listing // ahead of time
	found  []sighting
	size   int64
}

// scan returns the last scan, and what is in the folder now.
func (s *Store) scan(ctx context.Context) (last cache, found []sighting, err error) {
	current := scan{store: s}
	var ahead sync.WaitGroup
	ahead.Go(func() {
		last = s.readCache(ctx)
		current.listed, current.found = s.listAhead(last.Found), make([]sighting, 0, len(last.Found))
	})
	top := s.listFolder("")
	region, err := s.openRegion(ctx, s.dir)
	ahead.Wait()
	if err = cmp.Or(top.err, err); err == nil {
		err = current.addRegion(ctx, region, "", top.items)
	}
	return last, current.found, err
}

// A regionScan is the part of a scan that is in one region. Its paths are relative to that.
type regionScan struct {
	*scan
	region *region
	base   string // the region's path in the saved folder
	// undecided are folders with no wanted file in them, which may be ignored or empty.
	undecided map[string]item
}

func (s *scan) addRegion(ctx context.Context, region *region, base string, items []item) error {
	r := &regionScan{scan: s, region: region, base: base, undecided: map[string]item{}}
	if err := r.addItems(ctx, "", items); err != nil {
		return err
	}
	for len(r.undecided) > 0 {
		folders := r.undecided
		r.undecided = map[string]item{}
		isIgnored, err := region.ignoredFolders(ctx, slices.Collect(maps.Keys(folders)))
		if err != nil && r.leaveOutChanged(folders) { // Git refuses a path that now leads through a link
			r.undecided = folders
			continue
		}
		if err != nil {
			return err
		}
		for path, it := range folders {
			if isIgnored[path] {
				r.leaveOut(path)
			} else if err := r.addFolder(ctx, path, it); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveOutChanged takes out of folders those that have just changed, and reports whether any had.
func (r *regionScan) leaveOutChanged(folders map[string]item) bool {
	all := len(folders)
	for path, it := range folders {
		if r.store.hasChanged(child(r.base, path), folder, it.stamp) {
			r.leaveOut(path)
			delete(folders, path)
		}
	}
	return len(folders) < all
}

func (r *regionScan) addItems(ctx context.Context, dir string, items []item) (err error) {
	for _, it := range items {
		switch path := child(dir, it.name); {
		case it.name == ".git" || it.name == scratchName:
			r.leaveOut(path)
		case it.mode.IsDir() && (r.region.holdsWanted[path] || r.region.wanted[path]):
			err = r.addFolder(ctx, path, it)
		case it.mode.IsDir():
			r.undecided[path] = it
		case r.region.wanted[path] || describe(it.mode).kind == unsaved: // Git lists no socket or device
			err = r.add(path, it)
		default:
			r.leaveOut(path)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *regionScan) addFolder(ctx context.Context, path string, it item) error {
	fullPath, onDisk := child(r.base, path), filepath.Join(r.region.dir, path)
	contents, isListed := r.listed[fullPath]
	if !isListed {
		contents = r.store.listFolder(fullPath)
	}
	switch {
	case errors.Is(contents.err, fs.ErrNotExist): // it has just been deleted
		return nil
	case errors.Is(contents.err, fs.ErrPermission), onDisk == r.store.opts.StateDir,
		contents.err != nil && r.store.hasChanged(fullPath, folder, it.stamp):
		r.leaveOut(path)
		return nil
	}
	earlier := len(r.found)
	if err := cmp.Or(contents.err, r.add(path, it)); err != nil {
		return err
	}
	isSubmodule := r.region.wanted[path] && !r.region.holdsWanted[path]
	if !isSubmodule && !slices.ContainsFunc(contents.items, func(it item) bool { return it.name == ".git" }) {
		return r.addItems(ctx, path, contents.items)
	}
	nested, err := r.store.openRegion(ctx, onDisk)
	if err == nil {
		err = r.addRegion(ctx, nested, fullPath, contents.items)
	}
	if isTooLarge := r.size > r.store.opts.MaxSize; err != nil && !isTooLarge && r.store.hasChanged(fullPath, folder, it.stamp) {
		r.found = r.found[:earlier]
		r.leaveOut(path)
		return nil
	}
	return err
}

func (r *regionScan) add(path string, it item) error {
	e, limits, size := describe(it.mode), &r.store.opts, int64(minSize)
	switch {
	case e.kind == folder:
		it.stamp = stamp{} // what is in it has stamps of its own
	case e.kind == file && it.stamp.Size > limits.MaxFileSize:
		e = entry{kind: unsaved}
	case e.kind == file:
		size = max(size, it.stamp.Size)
	}
	r.found = append(r.found, sighting{child(r.base, path), e.kind, e.mode, it.stamp})
	if r.size += size; r.size > limits.MaxSize {
		return fmt.Errorf("%s holds more than the %d MiB that a checkpoint may: name its bulk in a .gitignore file", r.store.dir, limits.MaxSize>>20)
	}
	return nil
}

// leaveOut notes that something is there, so that no undo takes it for new.
func (r *regionScan) leaveOut(path string) {
	r.found = append(r.found, sighting{Path: child(r.base, path), Kind: ignored})
}
