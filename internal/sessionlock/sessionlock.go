// Package sessionlock keeps two runners, in any processes, from writing to one
// conversation. The system frees the lock of a holder that dies.
package sessionlock

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// ErrBusy means that another holds the conversation.
var ErrBusy = errors.New("the conversation is held by another")

// A Lock holds at most one conversation. It is safe for concurrent use, and a
// nil Lock holds nothing and never fails.
type Lock struct {
	home string

	mu       sync.Mutex // guards the fields below
	id       string
	file     *flock.Flock
	released bool
}

// New returns a lock for the conversations of an agent with the given home folder.
func New(home string) *Lock { return &Lock{home: home} }

// Hold takes the conversation id, and lets go of the one held before. After
// Release it does nothing.
func (l *Lock) Hold(id string) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if id = strings.ToLower(id); l.released || id == l.id {
		return nil
	}
	var failures []error
	for _, dir := range folders(l.home) {
		switch file, err := acquire(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(id)))); {
		case errors.Is(err, ErrBusy):
			return err
		case err != nil:
			failures = append(failures, err)
		default:
			release(l.file)
			l.id, l.file = id, file
			return nil
		}
	}
	return errors.Join(failures...)
}

// Release lets go for good. It may be called more than once.
func (l *Lock) Release() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	release(l.file)
	l.file, l.released = nil, true
}

// folders returns the places for locks, the best first. Every host must find the
// same one, so variables such as XDG_STATE_HOME, which an app started from a dock
// lacks, do not count. A container or a service may have no home that can be
// written to.
func folders(home string) (dirs []string) {
	if _, err := os.Stat(home); err == nil {
		dirs = append(dirs, filepath.Join(home, ".local", "state", "agentrunner", "locks"))
	}
	return append(dirs, filepath.Join(os.TempDir(), fmt.Sprintf("agentrunner-locks-%d", os.Getuid())))
}

func acquire(dir, name string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, name)
	for {
		file := flock.New(path)
		locked, err := file.TryLock()
		if err != nil {
			return nil, err
		}
		if !locked {
			return nil, ErrBusy
		}
		held, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, file.Unlock())
		}
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return file, nil
		}
		// The last holder removed the file after we had opened it.
		_ = file.Unlock()
	}
}

// release removes the file while nobody else can be holding it: under the lock,
// or on Windows, which removes no file that anyone has open, after it.
func release(file *flock.Flock) {
	switch {
	case file == nil:
	case runtime.GOOS == "windows":
		_ = file.Unlock()
		_ = os.Remove(file.Path())
	default:
		_ = os.Remove(file.Path())
		_ = file.Unlock()
	}
}
