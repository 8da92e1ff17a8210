package agentrunner

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/mux"
	"github.com/agentrunner/agentrunner/internal/proc"
	"github.com/agentrunner/agentrunner/internal/redact"
)

// The default of Sharing.MaxMemory.
const (
	maxBaseMemory            = 900 << 20
	maxMemoryForConversation = 16 << 20
)

// A sharedProcess is an agent that holds several conversations. The first to
// arrive starts it.
type sharedProcess struct {
	router  atomic.Pointer[mux.Router] // nil until it has started
	secrets redact.Set                 // of all that have been on it, since its stderr is everyone's

	starting sync.Mutex // guards the fields below, which are fixed once router is set
	stopped  bool
	child    *proc.Process
	config   proc.Config
	sharing  Sharing
	meter    func() proc.Meter // finds the agent's own process at the first call
}

// sharingKey returns what is equal for the launches that can share a process, or "".
func sharingKey(h *Host, p *process) string {
	sharing := p.launch.Sharing
	if sharing == nil || !h.MayShare() {
		return ""
	}
	config, folder := p.config, ""
	if p.needsFolder {
		folder = config.Dir
	}
	// An update of the agent must reach new conversations.
	var built time.Time
	if program, err := os.Stat(config.Path); err == nil {
		built = program.ModTime()
	}
	key := fmt.Sprintf("%q %q %d %q %q %q %t %q", p.info.ID, config.Path, built.UnixNano(), config.Args,
		slices.Sorted(slices.Values(config.Env)), folder, h.Options.TrustProject, sharing.Key)
	if h.privateDir == "" {
		return key
	}
	// The folder's own name is the same in a path, a URL and JSON.
	return strings.ReplaceAll(key, filepath.Base(h.privateDir), "private")
}

// pathVariable matches an entry of the environment that names a file or a folder.
var pathVariable = regexp.MustCompile(`^(?:\w+_)?(?:HOME|DIR|FILE|CONFIG|PATH)=(.+)`)

// startsInFolder reports whether a shared process needs the conversation's folder. A wrapper
// may confine the agent to it, and the host's arguments or variables may be paths from it.
func startsInFolder(h *Host, sharing *Sharing) bool {
	o := &h.Options
	isPathFromFolder := func(entry string) bool {
		m := pathVariable.FindStringSubmatch(entry)
		if m == nil || filepath.IsAbs(m[1]) {
			return false
		}
		_, err := os.Lstat(filepath.Join(o.Dir, m[1]))
		return err == nil
	}
	return sharing.InFolder || len(o.Wrapper)+len(o.Args)+len(o.ExtraArgs) > 0 || slices.ContainsFunc(h.env, isPathFromFolder)
}

// start starts the process as p describes it, unless it has been. It takes the
// private folder of h, and calls ended when the connection to it has.
func (s *sharedProcess) start(h *Host, p *process, ended func()) error {
	s.starting.Lock()
	defer s.starting.Unlock()
	switch {
	case s.child != nil:
		return nil
	case s.stopped:
		return Errorf(ErrCanceled, "the pool was closed")
	}
	config, sharing := p.config, *p.launch.Sharing
	empty, err := h.makeFolder("empty")
	if err != nil {
		return err
	}
	if !p.needsFolder {
		config.Dir = empty
	}
	config.Env, config.PrivateDir = environ.Merge(config.Env, sharing.Env), h.privateDir
	if s.child, err = p.start(config); err != nil {
		return err
	}
	h.privateDir, s.config, s.sharing = "", config, sharing
	s.meter = sync.OnceValue(s.child.MemoryMeter)
	s.secrets.AddEnv(config.Env)
	router := mux.NewRouter(childPipes{s.child}, sharing.Subjects)
	s.router.Store(router)
	go func() {
		<-router.Done()
		ended()
	}()
	return nil
}

type childPipes struct{ *proc.Process }

// Close leaves the process to [sharedProcess.stop].
func (childPipes) Close() error { return nil }

func (s *sharedProcess) isRunning() bool { return s.router.Load() != nil && !s.hasEnded() }

func (s *sharedProcess) hasEnded() bool {
	router := s.router.Load()
	return router != nil && isClosed(router.Done())
}

// hasOpen reports whether a connection owns the conversation with an id.
func (s *sharedProcess) hasOpen(id string) bool {
	router := s.router.Load()
	return router != nil && router.HasOwner(id)
}

// isLarge reports whether the process has outgrown what its conversations need.
func (s *sharedProcess) isLarge(conversations int) bool {
	limit := maxBaseMemory + maxMemoryForConversation*int64(conversations)
	if s.sharing.MaxMemory != nil {
		limit = s.sharing.MaxMemory(conversations)
	}
	size, known := s.meter().Resident()
	return known && size > limit
}

func (s *sharedProcess) stop(grace time.Duration) {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.stopped = true
	if s.child == nil {
		return
	}
	s.child.Stop(grace)
	s.router.Load().Close()
	if common, ok := s.sharing.Common.(io.Closer); ok {
		_ = common.Close()
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
