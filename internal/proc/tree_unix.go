//go:build linux || darwin

package proc

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// descendantWait is how long descendants have between SIGTERM and SIGKILL:
// enough to remove a lock file.
const descendantWait = 300 * time.Millisecond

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

// tree tracks the descendants of one process. A process belongs to it if it
// carries the mark, if its parent belongs, or if its session was founded by
// one that belongs. watchdog.sh follows the same rules.
type tree struct {
	root entry
	mark mark

	mu       sync.Mutex
	ended    bool
	members  map[int]uint64 // pid to start time, as of the last scan
	sessions map[int]uint64 // session to its founder's start time
}

func newTree(root entry, m mark) *tree {
	return &tree{
		root:     root,
		mark:     m,
		members:  map[int]uint64{root.pid: root.start},
		sessions: map[int]uint64{root.pid: root.start},
	}
}

// note remembers the present members, for when their parents are gone.
func (t *tree) note() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		// Marks are slow to read, and will still be there at the end.
		t.scan(processes(), func(int) bool { return false })
	}
}

// end asks the members to exit, then kills until a scan finds none.
func (t *tree) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	send := func(sig syscall.Signal) (reached int) {
		// A process that forks and exits between the listing and its own
		// inspection hides its child from that scan, but not from the next.
		alive := t.scan(processes(), t.mark.on)
		if len(alive) == 0 {
			alive = t.scan(processes(), t.mark.on)
		}
		for _, e := range alive {
			if !errors.Is(signal(e, sig), syscall.EPERM) {
				reached++
			}
		}
		return reached
	}
	if send(syscall.SIGTERM) == 0 {
		return
	}
	poll(descendantWait, func() bool { return len(t.scan(processes(), t.mark.on)) == 0 })
	poll(killWait, func() bool { return send(syscall.SIGKILL) == 0 })
}

// scan updates the tree from the process table and returns its live members.
func (t *tree) scan(table []entry, marked func(pid int) bool) (alive []entry) {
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
		if e.start >= t.root.start && (known && start == e.start || inSession || marked(e.pid)) {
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
		if !e.zombie {
			alive = append(alive, e)
		}
		queue = append(queue, related[e.pid]...)
	}
	t.members = members
	return alive
}

// current reports whether e's pid still names the same process.
func (e entry) current() bool {
	now, ok := inspect(e.pid)
	return ok && now.start == e.start
}
