package remote

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/agentrunner/agentrunner"
)

// hostAttachments are the files that a runner's model may have been referred to. They
// outlast a connection, so that the next can send them again.
type hostAttachments struct {
	runnerKey string

	mu     sync.Mutex        // guards byName
	byName map[string]string // the host's path, by attachmentName
}

// attachmentsByRunner holds the *hostAttachments of each runner until that is collected.
var attachmentsByRunner sync.Map

// attachmentsOf knows a runner by its background turn, which all its hosts have in common.
func attachmentsOf(h *agentrunner.Host) *hostAttachments {
	runner := weak.Make(h.Background)
	found, isKnown := attachmentsByRunner.LoadOrStore(runner, &hostAttachments{runnerKey: rand.Text(), byName: map[string]string{}})
	if !isKnown {
		runtime.AddCleanup(h.Background, attachmentsByRunner.Delete, any(runner))
	}
	return found.(*hostAttachments)
}

// attachmentName keeps files with one base name apart, and does not tell their folders.
func attachmentName(file string) string {
	digest := sha256.Sum256([]byte(file))
	return fmt.Sprintf("%x/%s", digest[:8], filepath.Base(file))
}

func (h *hostAttachments) add(files []agentrunner.File) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, file := range files {
		h.byName[attachmentName(file.Path)] = file.Path
	}
}

func (h *hostAttachments) forget(names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range names {
		delete(h.byName, name)
	}
}

func (h *hostAttachments) paths() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Values(h.byName))
}
