package codex

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// maxTracked bounds each kind of thing that is remembered until Codex ends it.
const maxTracked = 4096

// A feed follows what the threads of one conversation do, and turns it into events.
type feed struct {
	host *agentrunner.Host
	// supervise takes over a turn that Codex has started by itself. It must not block.
	supervise func(r *run, end func(agentrunner.Outcome, error))

	// mu guards the fields below, and every thread and run.
	mu      sync.Mutex
	main    *thread     // nil until the conversation is open
	held    protections // set with main
	threads map[string]*thread
	run     *run // the prompt in progress, if there is one
	own     *run // likewise, the latest turn that Codex has started by itself
	// level is the access level that the next prompt is to be brought to.
	level agentrunner.Access
	// unbound means that a turn may run under the settings of full access.
	unbound bool
	// readOnlySandbox means that the level has tightened the sandbox. A subagent that
	// starts then keeps it until the conversation is reopened, and sets confinesSubagents.
	readOnlySandbox, confinesSubagents bool
	account                            agentrunner.Account
	// lostSpawn means that a turn has ended during a call that had not named its subagent yet.
	lostSpawn bool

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
	model   string
	plan    openPlan
	// closed, if set, is closed when Codex has unloaded the thread.
	closed chan struct{}
	// asking is the context of the turn's open requests, which withdraw ends.
	asking   context.Context
	withdraw context.CancelFunc
	subagent
}

// An openPlan is the plan that Codex has cut out of the message that is being
// written. The rest of that message is added to it, so that it stays the turn's output.
type openPlan struct {
	id string // empty if there is none
	// lineEnd is held back, as it may be only the start of the plan's closing tag.
	lineEnd string
}

// take makes a piece of text part of the plan, if there is one.
func (p *openPlan) take(e *event) {
	if p.id != "" && e.Text != "" {
		text := p.lineEnd + e.Text
		e.ID, e.Text = p.id, strings.TrimSuffix(text, "\n")
		p.lineEnd = text[len(e.Text):]
	}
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

func newFeed(h *agentrunner.Host, supervise func(*run, func(agentrunner.Outcome, error))) *feed {
	return &feed{
		host: h, supervise: supervise, level: h.Options.Access, unbound: h.Options.Access == agentrunner.AccessFull,
		threads: map[string]*thread{}, warned: map[string]bool{}, failedServers: adapter.FailedServers{},
	}
}

// follow names the thread that is the conversation.
func (f *feed) follow(threadID, model string, held protections) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.main, f.held = f.threadLocked(threadID), held
	f.main.named, f.main.model = true, model
	if f.main.active { // with a goal, Codex goes on as soon as it has resumed
		f.beginOwnTurnLocked(f.main.turn)
	}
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
	change()
	f.host.SetWorking(f.hasCommandsLocked() || f.hasTasksLocked())
	runs := [...]*run{f.run, f.own}
	f.mu.Unlock()
	f.flush()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range runs {
		if r != nil {
			f.settleLocked(r)
		}
	}
}

// hasCommandsLocked reports whether any thread has a command running.
func (f *feed) hasCommandsLocked() bool {
	for _, th := range f.threads {
		if th.named && th.hasCommandsLocked() {
			return true
		}
	}
	return false
}

func (th *thread) hasCommandsLocked() bool {
	for _, open := range th.items {
		if open.command {
			return true
		}
	}
	return false
}

// hasTasksLocked reports whether any subagent is at work.
func (f *feed) hasTasksLocked() bool {
	for _, th := range f.threads {
		if th.task != "" && th.active {
			return true
		}
	}
	return false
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
	case th.run != nil && (turnID == th.turn || turnID == ""):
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
	case "account/rateLimits/updated":
		f.update(func() { f.limitsUpdatedLocked(n) })
	case "model/rerouted":
		route := rpc.Params[struct {
			From string `json:"fromModel"`
			To   string `json:"toModel"`
		}](n.Line)
		f.update(func() { f.threadLocked(n.ThreadID).model = route.To })
		f.warn("the request for " + route.From + " was answered by " + route.To)
	case "warning", "configWarning":
		if text := warningText(n); text != "" && !f.isForNeighbour(n) {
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
	case n.Method == "thread/closed":
		f.threadClosedLocked(th)
	}
}

// whenClosed returns a channel that closes when Codex has unloaded a thread.
func (f *feed) whenClosed(id string) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	th := f.threadLocked(id)
	if th.closed == nil {
		th.closed = make(chan struct{})
	}
	return th.closed
}

// threadClosedLocked ends what Codex has ended without a word.
func (f *feed) threadClosedLocked(th *thread) {
	for _, id := range slices.Sorted(maps.Keys(th.items)) {
		if open := th.items[id]; open.command {
			end := open.start
			end.Type, end.IsError, end.Output = agentrunner.EventToolEnd, true, "The command was ended, since Codex closed its conversation."
			f.emitLocked(th, open.turn, end)
		}
	}
	f.lostSpawn = f.lostSpawn || th.isSpawningLocked()
	clear(th.items)
	if th.closed != nil {
		close(th.closed)
		th.closed = nil
	}
	if th != f.main {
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
		Message string `json:"message"`
		Summary string `json:"summary"`
		Details string `json:"details"`
	}](n.Line)
	if strings.HasPrefix(w.Summary, "Project-local config") { // that it is not trusted, as the host wished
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
