//go:build linux || darwin

package proc

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// descendantWait is how long descendants have between SIGTERM and SIGKILL:
	// enough to remove a lock file.
	descendantWait = 300 * time.Millisecond
	// retryWait is how long a failed look at the process table is tried again,
	// as when the host is out of descriptors.
	retryWait = 100 * time.Millisecond
	// reapEvery is how often a host that adopts orphans looks for their zombies.
	reapEvery = 2 * time.Second
)

// markPrefix starts the name of a launch's environment variable. Each launch
// has a name of its own, so that nested launches add up.
const markPrefix = "AGENTRUNNER_TREE_"

// A mark is a number that is unique to one launch and that its descendants
// inherit. All marks have the same count of digits.
type mark uint64

func newMark() mark             { return mark(1<<62 | rand.Uint64N(1<<62)) }
func (m mark) String() string   { return strconv.FormatUint(uint64(m), 10) }
func (m mark) variable() string { return markPrefix + m.String() + "=1" }

// entry is a row of the process table. A pid may be reused; with its start
// time it names one process.
type entry struct {
	pid, parent, session int
	start                uint64
	zombie               bool
}

// verify returns nil if e's pid still names the same process.
func (e entry) verify() error {
	now, err := inspect(e.pid)
	if err == nil && now.start != e.start {
		return syscall.ESRCH
	}
	return err
}

// running is false only if e is known to have exited.
func (e entry) running() bool {
	now, err := inspect(e.pid)
	if err != nil {
		return !outOfSight(err)
	}
	return now.start == e.start && !now.zombie
}

// outOfSight reports whether err says that a process is gone, or is not the
// host's to look at. Any other error says nothing about the process.
func outOfSight(err error) bool {
	return errors.Is(err, syscall.ESRCH) || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
}

// retry calls f until it succeeds or limit has passed.
func retry(limit time.Duration, f func() error) (err error) {
	poll(limit, func() bool {
		err = f()
		return err == nil
	})
	return err
}

// tree tracks the descendants of one process. A process belongs to it if it
// carries the mark, if its parent belongs, or if its session was founded by
// one that belongs. watchdog.sh follows the same rules.
type tree struct {
	root    entry
	mark    mark
	scanner *scanner
	whole   mark // of the tree that this one is a group in, if it is

	mu       sync.Mutex // guards the fields below
	ended    bool
	members  map[int]uint64 // pid to start time, as of the last scan
	sessions map[int]uint64 // session to its founder's start time
	aliases  []string       // variables that count as the mark, beside that of the whole
}

func newTree(root entry, m mark, s *scanner) *tree {
	return &tree{
		root:     root,
		mark:     m,
		scanner:  s,
		members:  map[int]uint64{root.pid: root.start},
		sessions: map[int]uint64{root.pid: root.start},
	}
}

// note remembers the present members, for when their parents are gone, and
// reaps the adopted zombies among them.
func (t *tree) note() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		// The marks of the living are slow to read, and will still be there at the end.
		_, _ = t.scanLocked(entry.awaitsHost)
	}
}

// reapOrphans reaps the members that the host adopts, until stop is closed.
// It polls because a handler for SIGCHLD would be the whole host's.
func (t *tree) reapOrphans(every time.Duration, stop <-chan struct{}) {
	for !await(stop, every) {
		if hasZombieChild() {
			t.note()
		}
	}
}

// awaitsHost reports whether e is a zombie that only the host can reap.
func (e entry) awaitsHost() bool { return e.zombie && e.parent == os.Getpid() }

// end asks the members to exit, then kills until a scan finds none. After an
// error, members may be alive.
func (t *tree) end() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	reached, err := t.signalLocked(syscall.SIGTERM)
	if err != nil || len(reached) == 0 {
		return err
	}
	// To watch those that are known is cheaper than a scan, which is needed
	// only once they are gone: they may have left others to tidy up.
	poll(descendantWait, func() bool {
		if !slices.ContainsFunc(reached, entry.running) {
			reached, err = t.aliveLocked()
		}
		return len(reached) == 0
	})
	if err != nil || len(reached) == 0 {
		return err
	}
	// Only the waits count against killWait: a busy machine makes scans slow,
	// and that is no reason to give up.
	for left := killWait; left > 0; {
		if reached, err = t.signalLocked(syscall.SIGKILL); err != nil || len(reached) == 0 {
			return err
		}
		began := time.Now()
		time.Sleep(time.Millisecond)
		poll(killWait/10, func() bool { return !slices.ContainsFunc(reached, entry.running) })
		left -= min(time.Since(began), killWait/10)
	}
	return nil
}

// signalLocked signals the live members, and returns those that the host may signal.
func (t *tree) signalLocked(sig syscall.Signal) (reached []entry, err error) {
	alive, err := t.aliveLocked()
	if err != nil {
		return nil, err
	}
	for _, e := range alive {
		var answer error
		poll(retryWait, func() bool {
			answer = signal(e, sig)
			return answer == nil || outOfSight(answer)
		})
		if answer != nil && !outOfSight(answer) {
			return nil, answer
		}
		// One that has just exited counts, because it may have left a child.
		if !errors.Is(answer, os.ErrPermission) {
			reached = append(reached, e)
		}
	}
	return reached, nil
}

// aliveLocked returns the live members.
func (t *tree) aliveLocked() ([]entry, error) {
	all := func(entry) bool { return true }
	if alive, err := t.scanLocked(all); err != nil || len(alive) > 0 {
		return alive, err
	}
	// A process that forks and exits between the listing and its own
	// inspection hides its child from that scan, but not from the next.
	return t.scanLocked(all)
}

// scanLocked reads the process table, with the marks of the processes that
// readMark selects. It reaps the members that the host has adopted, and returns
// the live ones. After an error the tree is as it was.
func (t *tree) scanLocked(readMark func(entry) bool) (alive []entry, err error) {
	var table []entry
	if err := retry(retryWait, func() (err error) {
		table, err = t.scanner.processes()
		return err
	}); err != nil {
		return nil, err
	}
	marked := make(map[int]bool)
	for _, e := range table {
		if e.start < t.root.start || !readMark(e) {
			continue
		}
		if err := retry(retryWait, func() (err error) {
			marked[e.pid], err = t.isMarkedLocked(e.pid)
			return err
		}); err != nil {
			return nil, err
		}
	}
	for _, e := range t.updateLocked(table, marked) {
		// The root is the one member that the host started, and has its own waiter.
		isRoot := e.pid == t.root.pid && e.start == t.root.start
		if !e.zombie {
			alive = append(alive, e)
		} else if e.awaitsHost() && !isRoot {
			_, _ = syscall.Wait4(e.pid, nil, syscall.WNOHANG, nil)
		}
	}
	return alive, nil
}

func (t *tree) isMarkedLocked(pid int) (bool, error) {
	if marked, err := t.mark.on(pid); marked || err != nil || len(t.aliases) == 0 {
		return marked, err
	}
	if inWhole, err := t.whole.on(pid); !inWhole || err != nil {
		return false, err
	}
	return hasVariable(pid, t.aliases...)
}

// updateLocked updates the tree from the process table and returns its members.
func (t *tree) updateLocked(table []entry, marked map[int]bool) (found []entry) {
	related := make(map[int][]entry) // by parent and by session
	inUse := make(map[int]bool)
	for _, e := range table {
		if start, ok := t.sessions[e.pid]; ok && start != e.start {
			delete(t.sessions, e.pid) // the number has gone to a stranger
		}
		inUse[e.session] = true
		if e.start >= t.root.start {
			related[e.parent] = append(related[e.parent], e)
			related[e.session] = append(related[e.session], e)
		}
	}
	for session := range t.sessions {
		if !inUse[session] {
			delete(t.sessions, session)
		}
	}

	members := make(map[int]uint64)
	var queue []entry
	for _, e := range table {
		start, known := t.members[e.pid]
		_, inSession := t.sessions[e.session]
		if e.start >= t.root.start && (known && start == e.start || inSession || marked[e.pid]) {
			queue = append(queue, e)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		if _, ok := members[e.pid]; ok {
			continue
		}
		members[e.pid] = e.start
		if e.session == e.pid {
			t.sessions[e.pid] = e.start
		}
		found = append(found, e)
		queue = append(queue, related[e.pid]...)
	}
	t.members = members
	return found
}

// known returns the members and sessions as watchdog.sh keeps them.
func (t *tree) known() (members, sessions string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pid, start := range t.members {
		members += strconv.Itoa(pid) + ":" + watchdogStart(entry{start: start}) + " "
	}
	for session := range t.sessions {
		sessions += strconv.Itoa(session) + " "
	}
	return members, sessions
}
