package remote

import "github.com/agentrunner/agentrunner"

// An ownTurn is one that the agent has started. The far side sends its events among
// those of other work in the background, which may outlast it.
type ownTurn struct {
	*agentrunner.Turn
	end     func(agentrunner.Outcome, error)
	ended   chan struct{}
	started map[string]bool // the ids of its tool calls and thoughts
}

// emitInBackground passes on what the far side's OnBackground got. It is for the read loop.
func (a *agent) emitInBackground(e agentrunner.CodingAgentEvent) {
	switch isLast := e.Type == agentrunner.EventDone || e.Type == agentrunner.EventError; {
	case e.Type == agentrunner.EventNotice && e.Code == agentrunner.NoticeOwnTurn:
		a.beginOwnTurn()
	case a.own != nil && isLast:
		close(a.own.ended)
		a.own.end(finish(a.own.Turn, e))
		a.own = nil
	case a.own != nil && a.own.takes(&e):
		a.own.Emit(e)
	default:
		a.host.Background.Emit(e)
	}
}

func (a *agent) beginOwnTurn() {
	<-a.ready
	if a.own != nil {
		close(a.own.ended)
	}
	own := &ownTurn{ended: make(chan struct{}), started: map[string]bool{}}
	own.Turn, own.end = a.host.BeginTurn()
	a.own = own
	a.watching.Go(func() {
		select {
		case <-own.ended:
		case <-a.conn.Done():
		case <-own.Interrupted():
			select {
			case <-own.ended: // which also closes Interrupted
			default:
				a.interrupt()
			}
		}
	})
}

// takes reports whether e belongs to the turn, and not to something that began before it.
func (t *ownTurn) takes(e *agentrunner.CodingAgentEvent) bool {
	switch e.Type {
	case agentrunner.EventToolUpdate, agentrunner.EventPermission, agentrunner.EventToolEnd,
		agentrunner.EventThinkingDelta, agentrunner.EventThinkingEnd:
		return t.started[e.ID]
	}
	if e.ParentID != "" && !t.started[e.ParentID] {
		return false
	}
	if e.Type == agentrunner.EventToolStart || e.Type == agentrunner.EventThinkingStart {
		t.started[e.ID] = true
	}
	return true
}
