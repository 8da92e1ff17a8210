package agentrunner

import (
	"sync/atomic"
	"time"
)

// An activityClock has the time of the last thing that kept a runner from being idle.
type activityClock struct{ last atomic.Pointer[time.Time] }

func (c *activityClock) touch() { c.last.Store(new(time.Now())) }

func (c *activityClock) idleFor() time.Duration { return time.Since(*c.last.Load()) }

// scheduleSleepLocked follows each change of state, so that the alarm is set only while the runner is idle.
func (r *Runner) scheduleSleepLocked() {
	after := r.conversation.opts.SleepAfter
	if r.sleepAlarm != nil {
		r.sleepAlarm.Stop()
		r.sleepAlarm = nil
	}
	if after > 0 && r.state == stateIdle {
		r.conversation.activity.touch()
		r.sleepAlarm = time.AfterFunc(after, r.sleepIfIdle)
	}
}

// sleepIfIdle ends the process, or else sets the alarm for when that may next be due.
func (r *Runner) sleepIfIdle() {
	c := r.conversation
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != stateIdle {
		return
	}
	if r.guests > 0 || r.turn != nil || r.hasBackgroundWorkLocked() || !c.survivesRestart() {
		c.activity.touch()
	}
	if wait := c.opts.SleepAfter - c.activity.idleFor(); wait > 0 {
		r.sleepAlarm.Reset(wait)
		return
	}
	conn := r.conn
	r.conn = nil
	r.setStateLocked(stateStopping)
	r.mu.Unlock()
	conn.close(exitGrace)
	r.mu.Lock()
	r.releaseLocked()
}

// survivesRestart reports whether a new process would know all that this one does.
func (c *conversation) survivesRestart() bool {
	if c.resumable() {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored == storedNothing
}
