package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// scratchName is where a file is written before it takes its place in one step.
// The name is fixed, so that the next undo finds what a killed one has left.
const scratchName = ".agentrunner-undo"

const ownerRights = 0o700

// A restorer carries out the steps of an undo.
type restorer struct {
	root  *os.Root
	blobs blobReader
	// modes has the mode that each folder which we work in gets at the end.
	modes map[string]fs.FileMode
}

func restore(root *os.Root, blobs blobReader, steps []step) (err error) {
	r := restorer{root: root, blobs: blobs, modes: map[string]fs.FileMode{}}
	defer func() { err = cmp.Or(err, r.setFolderModes()) }()
	// What was a folder at the check can be entered with no link on the way.
	for _, st := range steps {
		if st.now.kind != absent {
			err = cmp.Or(err, r.enter(parent(st.path)))
		}
		if st.now.kind == folder {
			err = cmp.Or(err, r.enter(st.path))
		}
	}
	if err != nil {
		return err
	}
	for _, st := range slices.Backward(steps) {
		if err := r.clear(st); err != nil {
			return err
		}
	}
	for _, st := range steps {
		if err := r.putBack(st); err != nil {
			return err
		}
	}
	return nil
}

// enter makes a folder writable until the end, and removes a scratch file from it.
func (r restorer) enter(path string) error {
	if _, entered := r.modes[path]; entered {
		return nil
	}
	name := cmp.Or(path, ".")
	info, err := r.root.Lstat(name)
	if err != nil {
		return err
	}
	r.modes[path] = info.Mode() & modeBits
	if info.Mode()&ownerRights != ownerRights {
		if err := r.root.Chmod(name, r.modes[path]|ownerRights); err != nil {
			return err
		}
	}
	if err := r.root.Remove(child(path, scratchName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// clear removes what is at a path, unless putBack can replace or keep it.
func (r restorer) clear(st step) error {
	isFolder := st.now.kind == folder
	if st.now.kind == absent || st.before.kind != absent && isFolder == (st.before.kind == folder) {
		return nil
	}
	err := r.root.Remove(st.path)
	if holdsOtherFiles := isFolder && errors.Is(err, fs.ErrExist); holdsOtherFiles && st.before.kind == absent {
		return nil
	}
	if err == nil {
		delete(r.modes, st.path)
	}
	return err
}

func (r restorer) putBack(st step) error {
	if st.before.kind == absent {
		return nil
	}
	if err := r.enter(parent(st.path)); err != nil {
		return err
	}
	switch {
	case st.before.kind == folder && st.now.kind == folder:
		r.modes[st.path] = st.before.mode
		return nil
	case st.now == st.before:
		return nil
	}
	scratch := child(parent(st.path), scratchName)
	err := r.create(scratch, st.before)
	if err == nil {
		err = r.root.Rename(scratch, st.path)
	}
	if err != nil {
		_ = r.root.Remove(scratch)
	} else if st.before.kind == folder {
		r.modes[st.path] = st.before.mode
	}
	return err
}

func (r restorer) create(path string, e entry) error {
	data, err := r.blobs.read(e)
	if err != nil {
		return err
	}
	mode := e.mode
	switch e.kind {
	case link:
		return r.root.Symlink(string(data), path)
	case folder:
		mode |= ownerRights
		err = r.root.Mkdir(path, ownerRights)
	default:
		err = r.root.WriteFile(path, data, 0o600)
	}
	if err != nil {
		return err
	}
	return r.root.Chmod(path, mode) // the umask would narrow it
}

// setFolderModes goes from the inside out, since a mode may lock us out.
func (r restorer) setFolderModes() (err error) {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(r.modes))) {
		name := cmp.Or(path, ".")
		if info, statErr := r.root.Lstat(name); statErr != nil || info.Mode()&modeBits != r.modes[path] {
			err = cmp.Or(err, r.root.Chmod(name, r.modes[path]))
		}
	}
	return err
}
