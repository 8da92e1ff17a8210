package codex

import (
	"context"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// maxTracked bounds each kind of thing that is remembered until Codex ends it.
const maxTracked = 4096

// A feed follows what the threads of one process do, and turns it into events.
type feed struct {
	host *agentrunner.Host

	// mu guards the fields below, and every thread and run.
	mu      sync.Mutex
	main    *thread     // nil until the conversation is open
	held    protections // set with main
	threads map[string]*thread
	run     *run // the prompt in progress, if there is one

	// The rest belongs to the reading goroutine.
	warned        map[string]bool
	failedServers adapter.FailedServers
	// Emit may block, so events wait in outbox until mu is released.
	outbox []queuedEvent
}

type queuedEvent struct {
	to *agentrunner.Turn
	event
}

// A thread is the conversation or one of its subagents.
type thread struct {
	id string
	// turn is the id of the latest turn, and run the prompt that caused it. With
	// no run, events go to the background.
	turn   string
	run    *run
	active bool
	// stopped is the id of the last turn that we interrupted. What it still
	// says is dropped, and what it still asks is denied.
	stopped string
	items   map[string]*openItem
	total   *tokens // since the thread began
	// asking is the context of the turn's open requests, which withdraw ends.
	asking   context.Context
	withdraw context.CancelFunc
	subagent
}

// openItem is an item that has started and not completed.
type openItem struct {
	turn  string
	start event // of a tool
	diffs []agentrunner.Diff
	// replaced is for [diffs].
	replaced map[string]string
	server   string // of an MCP tool
	command  bool
	message  bool
	asked    bool // Codex has asked for approval
	adopted  bool // a subagent has been found for it
	streamed bool
	part     int // of a thought
}

func newFeed(h *agentrunner.Host) *feed {
	return &feed{host: h, threads: map[string]*thread{}, warned: map[string]bool{}, failedServers: adapter.FailedServers{}}
}

// follow names the thread that is the conversation.
func (f *feed) follow(threadID string, held protections) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.main, f.held = f.threadLocked(threadID), held
	f.main.named = true
}

// threadLocked returns the thread with an id, and starts to track it if it is new.
func (f *feed) threadLocked(id string) *thread {
	th := f.threads[id]
	if th == nil {
		if len(f.threads) >= maxTracked {
			for id, old := range f.threads {
				if old != f.main && old.task == "" {
					delete(f.threads, id)
				}
			}
		}
		th = &thread{id: id, items: map[string]*openItem{}}
		if len(f.threads) < maxTracked {
			f.threads[id] = th
		}
	}
	return th
}

// update makes a change on the reading goroutine, sends the events that it
// caused, and only then lets the prompt see it: a prompt that returned any
// sooner would leave its last events to the background.
func (f *feed) update(change func()) {
	f.mu.Lock()
	r := f.run
	change()
	f.mu.Unlock()
	f.flush()
	if r != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.settleLocked(r)
	}
}

func (f *feed) flush() {
	for i := range f.outbox {
		f.outbox[i].to.Emit(f.outbox[i].event)
	}
	clear(f.outbox)
	f.outbox = f.outbox[:0]
}

// sinkLocked returns where the events of one of a thread's turns go, or nil if they
// go nowhere. A command can outlive its turn.
func (f *feed) sinkLocked(th *thread, turnID string) *agentrunner.Turn {
	switch {
	case !th.named:
		return nil
	case th.run != nil && th.run == f.run && (turnID == th.turn || turnID == ""):
		return th.run.turn
	case turnID == th.stopped && turnID != "":
		return nil
	}
	return f.host.Background
}

func (f *feed) emitLocked(th *thread, turnID string, e event) {
	if to := f.sinkLocked(th, turnID); to != nil {
		e.ParentID = th.parentID
		f.outbox = append(f.outbox, queuedEvent{to, e})
	}
}

func (f *feed) notified(n *Notification) {
	switch n.Method {
	case "item/agentMessage/delta", "item/plan/delta":
		f.delta(n, agentrunner.EventTextDelta)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		f.delta(n, agentrunner.EventThinkingDelta)
	case "item/commandExecution/outputDelta":
		f.delta(n, agentrunner.EventToolUpdate)
	case "mcpServer/startupStatus/updated":
		status := rpc.Params[struct {
			Name   string `json:"name"`
			Status string `json:"status"`
			Error  string `json:"error"`
		}](n.Line)
		if status.Status == "failed" {
			f.failedServers.Report(f.host, serverName(status.Name), status.Error)
		}
	case "warning", "configWarning", "model/rerouted":
		if text := warningText(n); text != "" {
			f.warn(text)
		}
	default:
		if n.ThreadID != "" {
			f.update(func() { f.threadNotifiedLocked(f.threadLocked(n.ThreadID), n) })
		}
	}
}

func (f *feed) threadNotifiedLocked(th *thread, n *Notification) {
	switch {
	case n.Method == "turn/started" && n.Turn != nil:
		f.turnStartedLocked(th, n.Turn.ID)
	case n.Method == "turn/completed" && n.Turn != nil:
		f.turnCompletedLocked(th, n.Turn)
	case n.Method == "item/started" && n.Item != nil:
		f.itemStartedLocked(th, n.TurnID, n.Item)
		f.checkAskedLocked(th, n.TurnID, n.Item)
	case n.Method == "item/completed" && n.Item != nil:
		f.itemCompletedLocked(th, n.TurnID, n.Item)
	case n.Method == "thread/tokenUsage/updated":
		f.usageUpdatedLocked(th, n)
	case n.Method == "turn/plan/updated":
		f.emitLocked(th, n.TurnID, planEvent(n))
	case n.Method == "error":
		f.modelFailedLocked(th, n)
	case n.Method == "thread/closed" && th != f.main:
		f.endTaskLocked(th, "The subagent was closed.", true)
		delete(f.threads, th.id)
	}
}

// warn sends a notice about the process, once. Codex repeats them for each
// turn and each subagent.
func (f *feed) warn(text string) {
	if len(f.warned) >= 256 {
		clear(f.warned)
	}
	if !f.warned[text] {
		f.warned[text] = true
		f.host.Notify(agentrunner.NoticeWarning, text)
	}
}

func warningText(n *Notification) string {
	w := rpc.Params[struct {
		Message   string `json:"message"`
		Summary   string `json:"summary"`
		Details   string `json:"details"`
		FromModel string `json:"fromModel"`
		ToModel   string `json:"toModel"`
	}](n.Line)
	switch {
	case n.Method == "model/rerouted":
		return "the request for " + w.FromModel + " was answered by " + w.ToModel
	case strings.HasPrefix(w.Summary, "Project-local config"): // that it is not trusted, as the host wished
		return ""
	}
	return strings.TrimSpace(w.Message + w.Summary + " " + w.Details)
}

func planEvent(n *Notification) event {
	e := event{Type: agentrunner.EventPlan}
	for _, step := range rpc.Params[struct {
		Plan []struct {
			Step   string `json:"step"`
			Status string `json:"status"`
		} `json:"plan"`
	}](n.Line).Plan {
		status := agentrunner.PlanPending
		switch step.Status {
		case "inProgress":
			status = agentrunner.PlanInProgress
		case "completed":
			status = agentrunner.PlanCompleted
		}
		e.Plan = append(e.Plan, agentrunner.PlanStep{Text: step.Step, Status: status})
	}
	return e
}
