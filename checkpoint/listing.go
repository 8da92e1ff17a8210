package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// A listing is what is in one folder.
type listing struct {
	items []item
	err   error
}

type item struct {
	name  string
	mode  fs.FileMode
	stamp stamp
}

// A stamp changes when a file does. Its fields are exported for package gob.
type stamp struct {
	Size, Modified, Changed int64
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), changeTime(info)}
}

// hasChanged reports whether a path is no longer as the scan has just found it. A
// failure to read such a path leaves it out, and does not fail the checkpoint.
func (s *Store) hasChanged(path string, was kind, stamped stamp) bool {
	info, err := os.Lstat(filepath.Join(s.dir, path))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	}
	return describe(info.Mode()).kind != was || stampOf(info) != stamped
}

func (s *Store) listFolder(path string) listing {
	// With the slash, a pipe that has taken the folder's place is an error and not a wait.
	dir, err := os.Open(filepath.Join(s.dir, path) + string(filepath.Separator))
	if err != nil {
		return listing{err: err}
	}
	defer dir.Close()
	infos, err := dir.Readdir(0)
	items := make([]item, len(infos))
	for i, info := range infos {
		items[i] = item{info.Name(), info.Mode(), stampOf(info)}
	}
	return listing{items, err}
}

// listAhead lists, on all cores, the folders that the last scan found. That is most
// of a scan's work, and need not wait for Git to say what is ignored.
func (s *Store) listAhead(last []sighting) map[string]listing {
	var folders []string
	for _, seen := range last {
		if seen.Kind == folder {
			folders = append(folders, seen.Path)
		}
	}
	listings := make([]listing, len(folders))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(folders)); i = taken.Add(1) - 1 {
				listings[i] = s.listFolder(folders[i])
			}
		})
	}
	workers.Wait()
	byPath := make(map[string]listing, len(folders))
	for i, path := range folders {
		byPath[path] = listings[i]
	}
	return byPath
}
