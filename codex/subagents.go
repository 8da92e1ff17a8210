package codex

import (
	"cmp"
	"context"
	"time"

	"github.com/agentrunner/agentrunner"
)

// subagent is what a thread has if another thread started it. Each of its turns
// shows as a task, which stays open though Codex's own call returns at once.
type subagent struct {
	// named means that we know whose thread it is. Any other is not heard.
	named bool
	// call is the tool_start that began the subagent.
	call event
	// task is the id of the open task, and parentID that of the latest.
	task, parentID string
	// due is when a task whose turn has not started is given up.
	due    time.Time
	answer string
}

// subagentStart is how long a subagent has to start its first turn.
const subagentStart = 10 * time.Second

// noteSubagentsLocked learns of the subagents that one of parent's items names.
func (f *feed) noteSubagentsLocked(parent *thread, turnID string, it *Item) {
	ids := it.ReceiverThreadIDs
	if it.AgentThreadID != "" {
		ids = []string{it.AgentThreadID}
	}
	for _, id := range ids {
		th := f.threadLocked(id)
		if isSpawn(it) {
			th.model = cmp.Or(it.Model, th.model)
		}
		if th.named || !parent.named {
			continue
		}
		if open := parent.items[it.ID]; open != nil && isSpawn(it) {
			f.adoptLocked(th, parent, turnID, open)
			continue
		}
		// It began before the conversation was last opened.
		th.named = true
		th.call = event{Type: agentrunner.EventToolStart, ID: id, ParentID: parent.parentID, Name: "spawnAgent", Kind: agentrunner.ToolTask, Title: it.AgentPath}
		if th.active {
			f.subagentStartedLocked(th, th.turn)
		}
	}
}

// adoptLocked makes a call that has been announced the first task of th.
func (f *feed) adoptLocked(th, parent *thread, turnID string, call *openItem) {
	call.adopted = true
	th.subagent = subagent{named: true, call: call.start, task: call.start.ID, parentID: call.start.ID, due: time.Now().Add(subagentStart)}
	th.call.ParentID = parent.parentID
	if turnID == parent.turn {
		th.run = parent.run
	}
	if th.turn != "" && !th.active {
		f.endTaskLocked(th, th.answer, false)
	}
}

func (f *feed) subagentStartedLocked(th *thread, turnID string) {
	th.turn, th.answer = turnID, ""
	f.confinesSubagents = f.confinesSubagents || f.readOnlySandbox
	switch {
	case !th.named:
		// A subagent can start before the call that spawns it has returned.
		for _, parent := range f.threads {
			for _, open := range parent.items {
				if parent.named && open.start.Kind == agentrunner.ToolTask && !open.adopted {
					f.adoptLocked(th, parent, open.turn, open)
					return
				}
			}
		}
	case th.task == "":
		start := th.call
		start.ID += "/" + turnID
		th.task, th.parentID, th.run = start.ID, start.ID, f.currentRunLocked()
		if to := f.sinkLocked(th, turnID); to != nil {
			f.outbox = append(f.outbox, queuedEvent{to, start})
		}
	}
}

func (f *feed) endTaskLocked(th *thread, output string, failed bool) {
	if to := f.sinkLocked(th, th.turn); to != nil && th.task != "" {
		end := th.call
		end.Type, end.ID, end.Output, end.IsError = agentrunner.EventToolEnd, th.task, output, failed
		f.outbox = append(f.outbox, queuedEvent{to, end})
	}
	th.task, th.answer = "", ""
}

// loadedSubagents returns the loaded threads that descend from one. Others belong to
// those that share the process, or have been opened by the host's own calls.
func (a *agent) loadedSubagents(ctx context.Context, threadID string) (ids []string, err error) {
	loaded, err := collect[string](ctx, a.client, "thread/loaded/list", listParams{})
	for _, id := range loaded {
		ancestor := id
		for depth := 0; ancestor != "" && ancestor != threadID && depth < maxTracked; depth++ {
			thread, err := a.client.readThread(ctx, ancestor)
			if optional(err) != nil { // it may have gone since it was listed
				return nil, err
			}
			ancestor = thread.ParentThreadID
		}
		if ancestor == threadID && id != threadID {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// isSpawningLocked reports whether a call has begun whose subagent is not known yet.
func (th *thread) isSpawningLocked() bool {
	for _, open := range th.items {
		if open.start.Kind == agentrunner.ToolTask && !open.adopted {
			return true
		}
	}
	return false
}
