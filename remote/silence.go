package remote

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner"
)

// Each side pings the other, and gives the connection up when it has been silent for maxSilence at most.
const (
	pingEvery  = 5 * time.Second
	maxSilence = 30 * time.Second
)

// A watchedReader tells a silent peer from a slow one, and from a reader that has paused.
type watchedReader struct {
	in io.Reader
	// steps counts the starts and the ends of reads, so it is odd while one waits.
	steps atomic.Uint64
}

func (r *watchedReader) Read(p []byte) (int, error) {
	r.steps.Add(1)
	defer r.steps.Add(1)
	return r.in.Read(p)
}

// fallsSilent calls ping regularly, which must not block. It returns true when one
// read has waited too long, and false when done closes.
func (r *watchedReader) fallsSilent(done <-chan struct{}, ping func()) bool {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	var (
		last   uint64
		silent time.Duration // at most
	)
	for silent < maxSilence {
		select {
		case <-done:
			return false
		case <-ticker.C:
		}
		ping()
		steps := r.steps.Load()
		if stillWaits := steps == last && steps%2 == 1; !stillWaits {
			last, silent = steps, 0
		}
		silent += pingEvery
	}
	return true
}

func errSilent(peer string) *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrCrashed, "the connection is lost: nothing has come from %s for about %v", peer, maxSilence)
}
