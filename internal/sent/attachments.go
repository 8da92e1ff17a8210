package sent

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
)

// Attachments are the host's files that a runner's model may have been referred to.
// They outlast a connection, so that the next can send them again.
//
// The zero value is ready to use. It is safe for concurrent use.
type Attachments struct {
	mu     sync.Mutex // guards the fields below
	key    string
	byName map[string]string // the host's path, by its [Name]
}

// Name returns a relative name for a file that keeps those with one base name apart,
// and does not tell their folders.
func Name(path string) string {
	digest := sha256.Sum256([]byte(path))
	return fmt.Sprintf("%x/%s", digest[:8], filepath.Base(path))
}

// Key returns what tells a's files from those of any other runner.
func (a *Attachments) Key() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.key == "" {
		a.key = rand.Text()
	}
	return a.key
}

// Add notes a file that has been sent.
func (a *Attachments) Add(path string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byName == nil {
		a.byName = map[string]string{}
	}
	a.byName[Name(path)] = path
}

// Forget drops the files with these names.
func (a *Attachments) Forget(names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range names {
		delete(a.byName, name)
	}
}

// Paths returns the files, sorted.
func (a *Attachments) Paths() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Values(a.byName))
}
