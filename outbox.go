package agentrunner

import (
	"sync"
	"time"
)

const (
	// window is how many events wait in a turn's channel before they queue.
	window = 32
	// reserve is the room that the channel keeps for the end of the turn.
	reserve = 64
	// maxBacklog is the size in bytes past which reading from the agent pauses.
	maxBacklog = 8 << 20
	// maxUnread is the size at which a turn fails if that reading cannot pause, as on a shared process.
	maxUnread = 128 << 20
	// patience is how long a consumer that has cancelled may go without reading
	// before the backlog is given up.
	patience = time.Second
	// linger is how much longer the ends of open tools wait for that consumer,
	// if there are too many of them for the channel.
	linger = time.Hour

	minPoll, maxPoll = 50 * time.Microsecond, 20 * time.Millisecond
	lingerPoll       = 250 * time.Millisecond
	eventOverhead    = 512 // bytes
)

// An outbox carries one turn's events to a consumer of any speed, or to none.
//
// It never blocks in a send. It fills only part of the channel's buffer, so
// that the ends of open tools and the terminal event always fit in the rest,
// whether or not anyone is still reading. The price is that nothing signals
// room: while a consumer is a whole window behind, a timer polls for it.
type outbox struct {
	ch chan CodingAgentEvent // nil discards
	// abandoned reports whether the consumer is free to have walked away.
	abandoned func() bool

	mu       sync.Mutex // guards the fields below
	room     sync.Cond
	backlog  []queued
	size     int
	blocking bool // wait may block, unless urgent is above zero
	urgent   int  // see suspendBlocking
	pumping  bool
	poll     time.Duration // until the pump runs again
	unread   time.Duration // for which a consumer that may have left has read nothing
	wasCut   bool
	closed   bool
}

type queued struct {
	event  CodingAgentEvent
	merged []byte // if set, replaces the event's text
	size   int
}

func newOutbox(abandoned func() bool) *outbox {
	o := &outbox{ch: make(chan CodingAgentEvent, window+reserve), abandoned: abandoned}
	o.room.L = &o.mu
	return o
}

// push adds an event without waiting.
func (o *outbox) push(e CodingAgentEvent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ch == nil || o.closed {
		return
	}
	if o.flushLocked(window); len(o.backlog) == 0 && len(o.ch) < window {
		o.ch <- e
		return
	}
	if !o.mergeLocked(&e) {
		q := queued{event: e, size: sizeOf(&e)}
		o.backlog = append(o.backlog, q)
		o.size += q.size
	}
	o.startPumpLocked()
}

// mergeLocked adds a delta to the one before it, if both belong to the same thing.
func (o *outbox) mergeLocked(e *CodingAgentEvent) bool {
	text := deltaText(e)
	if text == nil || len(o.backlog) == 0 {
		return false
	}
	last := &o.backlog[len(o.backlog)-1]
	if last.event.Type != e.Type || last.event.ID != e.ID || last.event.ParentID != e.ParentID {
		return false
	}
	switch {
	case e.Replace:
		last.event, last.merged = *e, nil
		o.size += sizeOf(e) - last.size
		last.size = sizeOf(e)
		return true
	case last.merged == nil:
		last.merged = []byte(*deltaText(&last.event))
	}
	last.merged = append(last.merged, *text...)
	last.size += len(*text)
	o.size += len(*text)
	return true
}

// deltaText returns the field of e that can be merged, or nil.
func deltaText(e *CodingAgentEvent) *string {
	switch e.Type {
	case EventTextDelta, EventThinkingDelta:
		return &e.Text
	case EventToolUpdate:
		return &e.Output
	}
	return nil
}

func sizeOf(e *CodingAgentEvent) int {
	size := eventOverhead + len(e.ID) + len(e.Name) + len(e.Text) + len(e.Output) + len(e.Input) + len(e.Command)
	for _, d := range e.Diffs {
		size += len(d.Path) + len(d.Patch)
	}
	for _, step := range e.Plan {
		size += len(step.Text)
	}
	return size
}

// flushLocked moves events into the channel until limit of them wait there, and
// reports whether it moved any.
func (o *outbox) flushLocked(limit int) (moved bool) {
	for len(o.backlog) > 0 && len(o.ch) < limit {
		q := &o.backlog[0]
		if q.merged != nil {
			*deltaText(&q.event) = string(q.merged)
		}
		o.ch <- q.event
		o.size -= q.size
		*q = queued{}
		o.backlog, moved = o.backlog[1:], true
	}
	if moved {
		o.room.Broadcast()
	}
	return moved
}

// drainLocked moves what it can, and closes the channel after the last event.
func (o *outbox) drainLocked() (moved bool) {
	limit := window
	if restFits := len(o.ch)+len(o.backlog) <= cap(o.ch); o.closed && restFits {
		limit = cap(o.ch)
	}
	moved = o.flushLocked(limit)
	if o.closed && len(o.backlog) == 0 {
		close(o.ch)
	}
	return moved
}

func (o *outbox) startPumpLocked() {
	if !o.pumping {
		o.pumping, o.poll = true, minPoll
		time.AfterFunc(o.poll, o.pump)
	}
}

// pump moves the backlog on, and runs again until that is empty. It is a timer
// and no goroutine, so that a consumer who walks away leaves none behind.
func (o *outbox) pump() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed && o.abandoned() {
		o.unread += o.poll
	}
	o.poll = min(2*o.poll, maxPoll)
	moved := o.drainLocked()
	switch {
	case len(o.backlog) == 0:
		o.pumping = false
		return
	case moved:
		o.poll, o.unread = minPoll, 0
	case o.unread <= patience: // keep waiting
	case !o.wasCut:
		o.cutLocked()
		o.wasCut, o.poll = true, minPoll
	case o.unread <= linger:
		o.poll = lingerPoll
	default: // nobody reads: keep what fits, which ends with the last event
		o.backlog, o.poll = o.backlog[max(0, len(o.backlog)-reserve):], minPoll
	}
	time.AfterFunc(o.poll, o.pump)
}

// cutLocked gives up the backlog, but for the ends of what the consumer has seen
// start and the terminal event. That becomes an error: the turn is not whole.
func (o *outbox) cutLocked() {
	type item struct {
		end EventType
		id  string
	}
	unseen := map[item]bool{}
	var kept []queued
	for _, q := range o.backlog {
		switch e := q.event; e.Type {
		case EventToolStart:
			unseen[item{EventToolEnd, e.ID}] = true
		case EventThinkingStart:
			unseen[item{EventThinkingEnd, e.ID}] = true
		case EventToolEnd, EventThinkingEnd:
			if !unseen[item{e.Type, e.ID}] {
				kept = append(kept, q)
			}
		case EventDone:
			q.event.Type, q.event.StopReason, q.event.Structured = EventError, "", nil
			q.event.Error = Errorf(ErrCanceled, "the turn was cancelled before all its events were read")
			kept = append(kept, q)
		case EventError:
			kept = append(kept, q)
		}
	}
	o.backlog = kept
}

// wait blocks while the backlog is over its bound, if it may. It reports whether
// the backlog has room for more.
func (o *outbox) wait() (hasRoom bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size > maxBacklog && o.blocksLocked() && !o.closed {
		o.room.Wait()
	}
	return o.size <= maxUnread
}

func (o *outbox) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size > maxBacklog
}

// overflowing reports whether the backlog is over its bound with nothing to stop
// it from growing.
func (o *outbox) overflowing() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size > maxBacklog && !o.blocksLocked()
}

func (o *outbox) blocksLocked() bool { return o.blocking && o.urgent == 0 }

// setBlocking says whether wait may block.
func (o *outbox) setBlocking(blocking bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.blocking = blocking
	o.room.Broadcast()
}

// suspendBlocking keeps wait from blocking until resume is called, whatever
// setBlocking says meanwhile.
func (o *outbox) suspendBlocking() (resume func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.urgent++
	o.room.Broadcast()
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.urgent--
	}
}

// close closes the channel once all that was pushed is in it.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ch == nil || o.closed {
		return
	}
	o.closed = true
	o.room.Broadcast()
	if !o.pumping { // so the backlog is empty
		close(o.ch)
	}
}
