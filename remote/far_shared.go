package remote

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	lockFile = "lock"
	// maxJoins is how often a shared folder is tried, as it may be on its way out.
	maxJoins = 3
)

// A sharedFolder is a connection's hold on a folder that has the same path for several
// connections. The last of them removes it.
type sharedFolder struct {
	dir  string
	lock *flock.Flock
}

// holdFolder calls create if there is no dir. It returns nil if the folder is another
// user's, or if isUsable refuses it and another connection holds it.
func holdFolder(dir string, create func() error, isUsable func() bool) *sharedFolder {
	for range maxJoins {
		if _, err := os.Lstat(dir); err != nil {
			if err := create(); err != nil {
				continue // another connection may have been quicker
			}
		}
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || !isOnlyOurs(info) {
			continue
		}
		s := &sharedFolder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
		if s.lock.RLock() == nil && s.holdsFolder() && isUsable() {
			return s
		}
		s.release()
	}
	return nil
}

// holdsFolder reports whether the lock is still that of the folder which has the name.
func (s *sharedFolder) holdsFolder() bool {
	held, heldErr := s.lock.Stat()
	named, namedErr := os.Stat(s.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// release removes the folder if no other connection holds it. It frees the name first,
// so that nobody joins what is half removed.
func (s *sharedFolder) release() {
	_ = s.lock.Unlock()
	defer func() { _ = s.lock.Unlock() }()
	if isLast, _ := s.lock.TryLock(); !isLast || !s.holdsFolder() {
		return
	}
	bin, err := os.MkdirTemp("", "agentrunner-bin-")
	if err != nil {
		return
	}
	defer os.RemoveAll(bin)
	if os.Rename(s.dir, filepath.Join(bin, "folder")) != nil {
		// Windows moves no folder with an open file, which also protects a newcomer.
		_ = s.lock.Unlock()
		_ = os.Rename(s.dir, filepath.Join(bin, "folder"))
	}
}
