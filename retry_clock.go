package agentrunner

import (
	"fmt"
	"time"
)

// A retryClock enforces Options.RetryTimeout for one turn. It runs from a failed
// model call until one succeeds, and never cuts off an answer that is streaming.
type retryClock struct {
	limit  time.Duration
	expire func(*Error)

	failingSince time.Time   // zero while calls succeed
	timer        *time.Timer // nil while it is paused
}

// observe takes each event, and whether that has counted a call's output.
func (c *retryClock) observe(e *CodingAgentEvent, countedOutput bool) {
	switch {
	case c.limit == 0:
	case e.Code == NoticeRetry:
		c.noteFailure(e)
	case e.Type == EventToolStart, countedOutput:
		c.reset()
	case e.Type == EventTextDelta, e.Type == EventThinkingDelta:
		c.pause() // this call may still break off
	}
}

func (c *retryClock) noteFailure(notice *CodingAgentEvent) {
	failure := Error{Kind: ErrProvider, Message: notice.Text, Retryable: true}
	if notice.Error != nil {
		failure = *notice.Error
	}
	failure.Message += fmt.Sprintf("; model calls have failed for %v, which is the retry timeout", c.limit)
	if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	c.pause()
	c.timer = time.AfterFunc(c.limit-time.Since(c.failingSince), func() { c.expire(&failure) })
}

func (c *retryClock) pause() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

func (c *retryClock) reset() {
	c.pause()
	c.failingSince = time.Time{}
}
