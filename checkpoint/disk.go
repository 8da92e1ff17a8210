package checkpoint

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A disk shows the saved folder as a scan would. It follows no link, and goes by
// the exact names in each folder, also where the system takes "A" for "a".
type disk struct {
	root    *os.Root
	folders map[string]map[string]fs.DirEntry // nil for a path that is no folder
	// failure is that of the first folder that could not be read, and so looks empty.
	failure error
}

func newDisk(root *os.Root) *disk {
	return &disk{root: root, folders: map[string]map[string]fs.DirEntry{}}
}

func (d *disk) lookUp(path string) fs.DirEntry {
	return d.list(parent(path))[path[strings.LastIndexByte(path, '/')+1:]]
}

func (d *disk) isFolder(path string) bool {
	if path == "" {
		return true
	}
	item := d.lookUp(path)
	return item != nil && item.IsDir()
}

// list returns what is in a folder, by name.
func (d *disk) list(path string) map[string]fs.DirEntry {
	byName, known := d.folders[path]
	if known || !d.isFolder(path) {
		return byName
	}
	items, err := os.ReadDir(filepath.Join(d.root.Name(), path))
	d.failure = cmp.Or(d.failure, err)
	byName = map[string]fs.DirEntry{}
	for _, item := range items {
		byName[item.Name()] = item
	}
	d.folders[path] = byName
	return byName
}

// inspect returns the entry that a checkpoint would get for a path.
func (d *disk) inspect(path string) (entry, error) {
	item := d.lookUp(path)
	if item == nil {
		return entry{}, nil
	}
	info, err := item.Info()
	if err != nil {
		return entry{}, err
	}
	e := describe(info.Mode())
	switch e.kind {
	case link:
		var target string
		if target, err = d.root.Readlink(path); err == nil {
			e.blob, err = blobID(strings.NewReader(target), int64(len(target)))
		}
	case file:
		var f *os.File
		if f, err = d.root.Open(path); err == nil {
			defer f.Close()
			e.blob, err = blobID(f, info.Size())
		}
	}
	return e, err
}

// blobID returns the id that Git gives to contents.
func blobID(contents io.Reader, size int64) (string, error) {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", size)
	_, err := io.Copy(hash, contents)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
