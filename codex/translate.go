package codex

import (
	"cmp"
	"maps"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// itemLocked returns an open item, and starts to track it if it is new.
func (th *thread) itemLocked(turnID, id string) *openItem {
	open := th.items[id]
	if open == nil {
		if len(th.items) >= maxTracked {
			clear(th.items)
		}
		open = &openItem{turn: turnID}
		th.items[id] = open
	}
	return open
}

// delta passes on streamed text. It is the hot path, and cannot end a prompt.
func (f *feed) delta(n *Notification, kind agentrunner.EventType) {
	if n.Delta == "" {
		return
	}
	e := event{Type: kind, ID: n.ItemID}
	f.mu.Lock()
	th := f.threadLocked(n.ThreadID)
	open := th.itemLocked(n.TurnID, n.ItemID)
	if kind == agentrunner.EventToolUpdate {
		e.Output, e.Name, e.Kind, e.Command = string(n.Delta), open.start.Name, open.start.Kind, open.start.Command
	} else {
		if e.Text = string(n.Delta); open.streamed && open.part != n.SummaryIndex {
			e.Text = "\n\n" + e.Text
		}
		open.part, open.message = n.SummaryIndex, kind == agentrunner.EventTextDelta
		if open.message {
			th.plan.take(&e)
		}
	}
	open.streamed = true
	to := f.sinkLocked(th, n.TurnID)
	e.ParentID = th.parentID
	f.mu.Unlock()
	if to != nil {
		to.Emit(e)
	}
}

func (f *feed) itemStartedLocked(th *thread, turnID string, it *Item) {
	if r := th.run; r != nil && th == f.main && turnID == th.turn {
		r.noteSteerLocked(it)
	}
	if it.Type == "plan" {
		th.plan.id = it.ID
	}
	if to := f.sinkLocked(th, turnID); to != nil && it.Type == "reasoning" { // which can take minutes, with no summary
		to.Alive()
	}
	if start, ok := toolStart(it); ok {
		open := th.itemLocked(turnID, it.ID)
		open.start, open.server, open.command = start, it.Server, it.Type == "commandExecution"
		if len(it.Changes) > 0 {
			open.replaced = replacedFiles(it.Changes, f.held.asksAll)
			open.diffs = diffs(it.Changes, open.replaced)
		}
		f.emitLocked(th, turnID, start)
	}
	f.noteSubagentsLocked(th, turnID, it)
}

// checkAskedLocked stops a turn in which Codex has started a command without the
// approval that it was set to ask for, as an administrator's hook can make it.
func (f *feed) checkAskedLocked(th *thread, turnID string, it *Item) {
	open := th.items[it.ID]
	isRunning := open != nil && open.command && it.ProcessID != ""
	if !f.held.asksAll || !isRunning || open.asked {
		return
	}
	err := agentrunner.Errorf(agentrunner.ErrUnsupported, "codex ran a command without asking, because one of its allow rules or hooks permits it: %s", open.start.Command)
	if th.run != nil {
		th.run.fatal = err
	} else {
		f.emitLocked(th, turnID, adapter.Notice(agentrunner.NoticeWarning, err.Message))
	}
}

func (f *feed) itemCompletedLocked(th *thread, turnID string, it *Item) {
	isText := it.Type == "agentMessage" || it.Type == "reasoning" || it.Type == "plan"
	if open := th.items[it.ID]; open == nil || open.start.Type == "" && !isText {
		f.itemStartedLocked(th, turnID, it)
	} else {
		f.noteSubagentsLocked(th, turnID, it)
	}
	open := th.itemLocked(turnID, it.ID)
	delete(th.items, it.ID)

	if e, ok := wholeText(it); ok {
		if !open.streamed {
			if e.Type == agentrunner.EventTextDelta {
				th.plan.take(&e)
			}
			f.emitLocked(th, turnID, e)
		}
		if it.Type == "agentMessage" {
			th.plan = openPlan{}
		}
		if e.Type == agentrunner.EventThinkingDelta {
			f.emitLocked(th, turnID, event{Type: agentrunner.EventThinkingEnd, ID: it.ID})
		} else if th != f.main {
			th.answer = it.Text
		}
		return
	}
	switch {
	case it.Type == "contextCompaction":
		f.emitLocked(th, turnID, adapter.Compacted())
	case open.start.Type == "":
	case isSpawn(it) && (it.AgentThreadID != "" || len(it.ReceiverThreadIDs) > 0): // it ends with the subagent's turn
	default:
		if it.Status == "declined" && !open.asked {
			f.emitLocked(th, turnID, event{Type: agentrunner.EventPermission, ID: it.ID, Allowed: new(false), Text: "codex's own rules forbid it"})
		}
		end := toolEnd(it, diffs(it.Changes, open.replaced))
		end.Name, end.Kind, end.Command = open.start.Name, open.start.Kind, open.start.Command
		f.emitLocked(th, turnID, end)
	}
}

func (f *feed) turnStartedLocked(th *thread, turnID string) {
	th.active = true
	switch r := f.run; {
	case th != f.main:
		f.subagentStartedLocked(th, turnID)
	case r != nil && !r.confirmed && turnID != th.turn:
		// It is ours unless the reply to our prompt says otherwise.
		th.turn, th.run, r.ended, r.confirmed = turnID, r, nil, r.unnamed
	case turnID != th.turn && (th.run == nil || th.run.ended != nil):
		f.beginOwnTurnLocked(turnID)
	}
}

func (f *feed) turnCompletedLocked(th *thread, turn *Turn) {
	if th == f.main && turn.ID != th.turn {
		return
	}
	th.active, th.plan = false, openPlan{}
	if th.asking != nil {
		th.withdraw()
		th.asking = nil
	}
	f.lostSpawn = f.lostSpawn || th.isSpawningLocked()
	// A command can run on. Nothing else that is still open will be completed.
	maps.DeleteFunc(th.items, func(_ string, open *openItem) bool { return !open.command })
	switch {
	case th == f.main:
		if th.run != nil {
			th.run.endLocked(turn)
		}
	case turn.Error != nil:
		f.endTaskLocked(th, turn.Error.text(), true)
	default:
		f.endTaskLocked(th, th.answer, turn.Status != "completed")
	}
}

// modelFailedLocked handles a failed model call. One that is not tried again is
// repeated when the turn completes.
func (f *feed) modelFailedLocked(th *thread, n *Notification) {
	failure := rpc.Params[struct {
		Error     TurnError `json:"error"`
		WillRetry bool      `json:"willRetry"`
	}](n.Line)
	r := th.run
	ours := r != nil && th == f.main && n.TurnID == th.turn
	if !failure.WillRetry {
		if ours {
			r.lastError = &failure.Error
		}
		return
	}
	if err := failure.Error.lasting(); ours && err != nil {
		r.fatal = err
		return
	}
	for _, id := range slices.Sorted(maps.Keys(th.items)) {
		if th.items[id].message {
			f.emitLocked(th, n.TurnID, event{Type: agentrunner.EventRetract, ID: id})
			delete(th.items, id)
		}
	}
	th.plan = openPlan{}
	f.emitLocked(th, n.TurnID, adapter.Retry(failure.Error.cause(), failure.Error.text()))
}

type tokens struct {
	Total     int64 `json:"totalTokens"`
	Input     int64 `json:"inputTokens"`
	Cached    int64 `json:"cachedInputTokens"`
	Written   int64 `json:"cacheWriteInputTokens"`
	Output    int64 `json:"outputTokens"`
	Reasoning int64 `json:"reasoningOutputTokens"`
}

// usageUpdatedLocked adds what a thread's total has grown by. Codex also repeats old
// figures, after a resume or an interrupt, and zeroes them after an overflow.
func (f *feed) usageUpdatedLocked(th *thread, n *Notification) {
	report := rpc.Params[struct {
		Usage struct {
			Last   tokens `json:"last"`
			Total  tokens `json:"total"`
			Window int64  `json:"modelContextWindow"`
		} `json:"tokenUsage"`
	}](n.Line).Usage
	now, before := report.Last, tokens{}
	if th.total != nil {
		now, before = report.Total, *th.total
	}
	th.total, th.plan = &report.Total, openPlan{}
	r := th.run
	if r == nil || f.sinkLocked(th, n.TurnID) != r.turn {
		return
	}
	spent := agentrunner.Usage{
		InputTokens: max(now.Input-before.Input, 0), CachedInputTokens: max(now.Cached-before.Cached, 0),
		CacheWriteTokens: max(now.Written-before.Written, 0),
		OutputTokens:     max(now.Output-before.Output, 0), ReasoningTokens: max(now.Reasoning-before.Reasoning, 0),
	}
	if th == f.main {
		r.deliverLocked()
		spent.ContextUsed, spent.ContextSize = report.Last.Total, report.Window
	}
	model := cmp.Or(th.model, f.main.model)
	if spent.InputTokens+spent.OutputTokens == 0 { // no call was made
		model = ""
	}
	f.outbox = append(f.outbox, queuedEvent{r.turn, r.meter.Spend(model, spent)})
}
