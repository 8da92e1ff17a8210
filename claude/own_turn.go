package claude

import (
	"context"
	"time"
)

// reportGrace is how long Claude Code, when idle, gets to begin a turn about a
// task that has ended. It does not say whether it will.
const reportGrace = time.Second

// work is what Claude Code has under way beside its turns.
type work struct {
	tasks int
	// reportDue is set from the end of a task until Claude Code has dealt with that.
	reportDue *time.Timer
}

func (a *agent) beginOwnLocked() {
	host, end := a.host.BeginTurn()
	t := a.newTurn(host)
	t.endOwn, t.started, t.busy = end, true, true
	a.own = t
	a.reportTakenLocked()
	a.relays.Go(func() { a.relayHost(context.Background(), t) })
}

func (a *agent) endOwnLocked() {
	t := a.own
	a.own = nil
	a.ledger.advanced = a.ledger.advanced.plus(t.sinceResult)
	if t.failure != nil {
		t.endOwn(t.outcome, t.failure)
	} else {
		t.endOwn(t.outcome, nil)
	}
}

// followWorkLocked takes all the tasks that run in the background. The list empties
// a moment before the turn that follows, and the runner must not look idle between.
func (a *agent) followWorkLocked(tasks []task) {
	before := a.work.tasks
	a.work.tasks = 0
	for _, task := range tasks {
		if !task.Ambient {
			a.work.tasks++
		}
	}
	if a.work.tasks < before && a.work.reportDue == nil {
		a.work.reportDue = time.AfterFunc(reportGrace, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			if a.idle || !a.reportsState {
				a.reportTakenLocked()
			}
		})
	}
	a.host.SetWorking(a.work.tasks > 0 || a.work.reportDue != nil)
}

func (a *agent) reportTakenLocked() {
	if a.work.reportDue != nil {
		a.work.reportDue.Stop()
		a.work.reportDue = nil
	}
	a.host.SetWorking(a.work.tasks > 0)
}
