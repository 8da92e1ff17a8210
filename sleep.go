package agentrunner

import (
	"cmp"
	"sync/atomic"
	"time"
)

// turnWait is how long a pool leaves a runner awake after its start, or after work
// in the background, since a turn often follows those at once.
const turnWait = time.Second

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
		return min(cmp.Or(after, turnWait), turnWait)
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

// sleepSoon tells the runner that its shared process has been retired.
func (r *Runner) sleepSoon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setSleepAlarmLocked()
}

// setSleepAlarmLocked also tells the runner's neighbours whether it is idle.
func (r *Runner) setSleepAlarmLocked() {
	if r.sleepAlarm != nil {
		r.sleepAlarm.Stop()
		r.sleepAlarm = nil
	}
	if r.conn != nil && r.conn.process.tenancy != nil {
		r.conn.process.lease.isIdle.Store(r.state == stateIdle && r.canGiveUpProcessLocked())
	}
	if r.state != stateIdle {
		return
	}
	after := r.sleepAfterLocked()
	if after == 0 {
		return
	}
	wait := after - r.conversation.activity.idleFor()
	if wait <= 0 { // it is past due, so something keeps it awake
		wait = after
	}
	r.sleepAlarm = time.AfterFunc(wait, r.sleepIfDue)
}

// sleepIfDue gives up the process, or else sets the alarm for when that may next be due.
func (r *Runner) sleepIfDue() {
	c := r.conversation
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != stateIdle {
		return
	}
	idleFor := c.activity.idleFor()
	isDue := c.opts.SleepAfter > 0 && idleFor >= c.opts.SleepAfter && c.isSurelyResumable()
	switch {
	case !r.canSleepLocked():
		c.activity.touch()
	case isDue, idleFor >= turnWait && r.mustMoveLocked():
		r.sleepLocked()
		return
	}
	r.setSleepAlarmLocked()
}

// mustMoveLocked reports whether the runner should give up its process for the pool's next.
func (r *Runner) mustMoveLocked() bool {
	return r.conn.process.mayBeLeft() && r.canGiveUpProcessLocked()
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
	return c.activity.touched(), r.canSleepLocked() && c.turnExpected.idleFor() >= turnWait
}

// sleepLocked unlocks while the process ends.
func (r *Runner) sleepLocked() {
	conn := r.conn
	r.conn = nil
	r.setStateLocked(stateStopping)
	r.mu.Unlock()
	conn.closeHealthy()
	r.mu.Lock()
	r.releaseLocked()
}

func (r *Runner) canSleepLocked() bool {
	return r.state == stateIdle && r.turn == nil && !r.oneTurn && r.canGiveUpProcessLocked()
}

// canGiveUpProcessLocked reports whether that would cut nothing off. It may lose a first
// turn that was not answered, which a pool accepts: the runner would hold its room for good.
func (r *Runner) canGiveUpProcessLocked() bool {
	c := r.conversation
	return r.guests == 0 && !r.hasBackgroundWorkLocked() && (c.capabilities().Resume || c.isSurelyResumable())
}

// isSurelyResumable reports whether a new process would know all that this one does.
func (c *conversation) isSurelyResumable() bool {
	if c.resumable() {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored == storedNothing
}
