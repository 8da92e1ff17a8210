package agentrunner

import (
	"cmp"
	"sync/atomic"
	"time"
)

// settleTime is how long a pool leaves a runner awake after its start, or after work
// in the background, since a turn often follows those at once.
const settleTime = time.Second

// An activityClock has the time of the last thing that kept a runner from being idle.
type activityClock struct{ last atomic.Pointer[time.Time] }

func (c *activityClock) touch() { c.last.Store(new(time.Now())) }

func (c *activityClock) touched() time.Time {
	if last := c.last.Load(); last != nil {
		return *last
	}
	return time.Time{}
}

func (c *activityClock) idleFor() time.Duration { return time.Since(c.touched()) }

// sleepAfterLocked returns how long an idle runner keeps its process. Zero is for ever.
func (r *Runner) sleepAfterLocked() time.Duration {
	after := r.conversation.opts.SleepAfter
	if r.conn.process.isRetired() {
		return min(cmp.Or(after, settleTime), settleTime)
	}
	return after
}

// scheduleSleepLocked follows each change of state, so that the alarm is set only while the runner is idle.
func (r *Runner) scheduleSleepLocked() {
	if r.state == stateIdle {
		r.conversation.activity.touch()
	}
	r.setSleepAlarmLocked()
}

func (r *Runner) setSleepAlarmLocked() {
	if r.sleepAlarm != nil {
		r.sleepAlarm.Stop()
		r.sleepAlarm = nil
	}
	if r.state != stateIdle {
		return
	}
	if after := r.sleepAfterLocked(); after > 0 {
		r.sleepAlarm = time.AfterFunc(after-r.conversation.activity.idleFor(), r.sleepIfDue)
	}
}

// sleepSoon tells the runner that its shared process has been retired.
func (r *Runner) sleepSoon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setSleepAlarmLocked()
}

// sleepIfDue gives up the process, or else sets the alarm for when that may next be due.
func (r *Runner) sleepIfDue() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != stateIdle {
		return
	}
	activity := &r.conversation.activity
	if !r.canSleepLocked() {
		activity.touch()
	}
	if after := r.sleepAfterLocked(); after > 0 && activity.idleFor() >= after {
		r.sleepLocked()
	} else {
		r.setSleepAlarmLocked()
	}
}

// sleepNow gives up the process to make room in the pool, unless work has come.
func (r *Runner) sleepNow() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.canSleepLocked() {
		r.sleepLocked()
	}
}

// idleSince returns when the runner last had work, and whether its pool may have it sleep.
func (r *Runner) idleSince() (since time.Time, idle bool) {
	c := r.conversation
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.activity.touched(), r.canSleepLocked() && c.unsettled.idleFor() >= settleTime
}

// sleepLocked unlocks while the process ends.
func (r *Runner) sleepLocked() {
	conn := r.conn
	r.conn = nil
	r.setStateLocked(stateStopping)
	r.mu.Unlock()
	conn.close(exitGrace)
	r.mu.Lock()
	r.releaseLocked()
}

func (r *Runner) canSleepLocked() bool {
	return r.state == stateIdle && r.turn == nil && !r.oneTurn && r.canGiveUpProcessLocked()
}

// canGiveUpProcessLocked reports whether that would cut nothing off, and lose nothing.
func (r *Runner) canGiveUpProcessLocked() bool {
	return r.guests == 0 && !r.hasBackgroundWorkLocked() && r.conversation.survivesRestart()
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
