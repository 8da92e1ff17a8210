package agentrunner

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// handlerGrace is how long Close lets Options.OnBackground work off its events,
// and then how long it waits for the last call. It cannot wait without a bound,
// since that call may be the one that closes the runner.
const handlerGrace = time.Second

// The background takes what an agent says or asks outside any turn, and feeds
// Options.OnBackground.
type background struct {
	*Turn
	recorder
	cancel    context.CancelCauseFunc
	delivered chan struct{} // closes when the handler has returned for the last time
	abandoned atomic.Bool   // the handler is not to be called again

	dropped int // events since the last notice of that; guarded by mu
}

func newBackground(c *conversation) *background {
	b := &background{delivered: make(chan struct{})}
	b.Turn = &Turn{conversation: c, sink: b}
	b.ctx, b.cancel = context.WithCancelCause(context.Background())
	if c.opts.OnBackground == nil {
		b.init(c, &outbox{})
		close(b.delivered)
	} else {
		b.init(c, newOutbox(b.abandoned.Load))
		go b.deliver()
	}
	b.seq.skipOutput = true
	return b
}

func (b *background) deliver() {
	defer close(b.delivered)
	opts := &b.conversation.opts
	call := func(e CodingAgentEvent) {
		defer recoverAndLog(opts.Logger)
		opts.OnBackground(e)
	}
	for e := range b.out.ch {
		if b.abandoned.Load() {
			return
		}
		call(e)
	}
}

func (b *background) record(e CodingAgentEvent) *outbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.finished && !b.mustDropLocked() {
		_ = b.addLocked(e) // there is no turn to end for an event past a limit
	}
	return b.out
}

// mustDrop reports whether the next event must be dropped, since a stuck handler
// must not hold up the host's turn. The handler learns of it when it catches up.
func (b *background) mustDrop() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mustDropLocked()
}

func (b *background) mustDropLocked() bool {
	if b.out.overflowing() {
		b.dropped++
		return true
	}
	if b.dropped > 0 {
		b.out.push(CodingAgentEvent{Type: EventNotice, Code: NoticeWarning, Text: fmt.Sprintf("%d background events were dropped: the handler was too far behind", b.dropped)})
		b.dropped = 0
	}
	return false
}

func (b *background) noteProgress() {}

func (b *background) fail(err *Error) {
	b.record(CodingAgentEvent{Type: EventNotice, Code: NoticeWarning, Text: err.Message})
}

// close ends what is still open, and waits for the handler.
func (b *background) close() {
	b.cancel(nil)
	b.mu.Lock()
	b.finished = true
	b.seq.closeAll()
	b.mu.Unlock()
	b.out.close()
	if !closesWithin(b.delivered, handlerGrace) {
		b.abandoned.Store(true)
		closesWithin(b.delivered, handlerGrace)
	}
}

// closesWithin waits until done closes, and reports false if limit passes first.
func closesWithin(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
