package remote

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Agents store the path of a skill in the conversation, so it must be the same on the
// next connection. A skill is therefore moved to a folder named after its contents,
// which connections share, and which the last of them removes.

const (
	// A shared folder holds these two.
	skillsFolder, lockFile = "skill", "lock"
	// maxJoins is how often a shared folder is tried, as it may be on its way out.
	maxJoins = 3
)

// A sharedSkill is a connection's hold on a shared folder.
type sharedSkill struct {
	dir  string
	lock *flock.Flock
}

// shareSkill takes a private folder that holds skillsFolder. It returns nil, and leaves the
// folder as it is, if the shared one is another user's, or has been changed while in use.
func shareSkill(private string) (*sharedSkill, error) {
	digest, err := digestOf(private)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("agentrunner-skill-%x", digest[:12]))
	for range maxJoins {
		if _, err := os.Lstat(dir); err != nil {
			if err := publish(private, dir); err != nil {
				continue // another connection may have been quicker
			}
		}
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || !isOnlyOurs(info) {
			continue
		}
		s := &sharedSkill{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
		if s.join(digest) {
			return s, nil
		}
		s.release()
	}
	return nil, nil
}

// publish copies private to dir, which appears whole or not at all.
func publish(private, dir string) error {
	draft, err := os.MkdirTemp("", "agentrunner-draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, os.DirFS(private)); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// join reports whether it holds a folder that has the skill.
func (s *sharedSkill) join(want [sha256.Size]byte) bool {
	if s.lock.RLock() != nil || !s.holdsFolder() {
		return false
	}
	digest, err := digestOf(s.dir)
	return err == nil && digest == want
}

// holdsFolder reports whether the lock is still that of the folder which has the name.
func (s *sharedSkill) holdsFolder() bool {
	held, heldErr := s.lock.Stat()
	named, namedErr := os.Stat(s.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// release removes the folder if no other connection holds it. It frees the name first,
// so that nobody joins what is half removed.
func (s *sharedSkill) release() {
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
	if os.Rename(s.dir, filepath.Join(bin, skillsFolder)) != nil {
		// Windows moves no folder with an open file, which also protects a newcomer.
		_ = s.lock.Unlock()
		_ = os.Rename(s.dir, filepath.Join(bin, skillsFolder))
	}
}

// digestOf covers the user, and the files in dir's skillsFolder.
func digestOf(dir string) (digest [sha256.Size]byte, err error) {
	hash, files := sha256.New(), os.DirFS(dir)
	fmt.Fprintln(hash, os.Getuid())
	err = fs.WalkDir(files, skillsFolder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		fmt.Fprintf(hash, "%q %t %d\n", name, isExecutable(info), info.Size())
		_, err = io.Copy(hash, file)
		return err
	})
	hash.Sum(digest[:0])
	return digest, err
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }
