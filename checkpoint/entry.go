package checkpoint

import (
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
)

// An entry is what a checkpoint knows of one path. The zero value means that
// nothing is there.
type entry struct {
	kind kind
	mode fs.FileMode // of a file or a folder; only modeBits
	blob string      // Git's id of the contents
}

// kind is part of the stored format.
type kind string

const (
	absent  kind = ""
	file    kind = "file"
	link    kind = "link"
	folder  kind = "folder"
	ignored kind = "ignored" // Git ignores it, or it is a folder that cannot be read
	unsaved kind = "unsaved" // it is too large, cannot be read, or is a device or the like
)

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// describe returns the entry for what is on the disk, without its contents.
func describe(mode fs.FileMode) entry {
	switch {
	case mode.IsRegular():
		return entry{kind: file, mode: mode & modeBits}
	case mode.IsDir():
		return entry{kind: folder, mode: mode & modeBits}
	case mode&fs.ModeSymlink != 0:
		return entry{kind: link}
	}
	return entry{kind: unsaved}
}

func (e entry) hasContents() bool { return e.kind == file || e.kind == link }

// treePath returns where an entry is in a checkpoint's Git tree, such as
// "src=/main.go=file-644". Git's own trees have no place for a folder, a whole
// mode or something that was left out. In the name, Git compares those too.
func treePath(path string, e entry) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		names[i] = url.QueryEscape(name) + "="
	}
	return fmt.Sprintf("%s%s-%o", strings.Join(names, "/"), e.kind, uint32(e.mode))
}

// parseTreePath undoes treePath.
func parseTreePath(stored string) (path string, e entry, err error) {
	i := strings.LastIndexByte(stored, '=')
	kindName, octal, _ := strings.Cut(stored[i+1:], "-")
	mode, modeErr := strconv.ParseUint(octal, 8, 32)
	path, pathErr := url.QueryUnescape(strings.ReplaceAll(stored[:max(i, 0)], "=/", "/"))
	if modeErr != nil || pathErr != nil || !filepath.IsLocal(path) {
		return "", e, fmt.Errorf("the checkpoint store is damaged: it has an entry %q", stored)
	}
	return path, entry{kind: kind(kindName), mode: fs.FileMode(mode) & modeBits}, nil
}
