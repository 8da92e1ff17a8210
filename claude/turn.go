package claude

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

const (
	// pace is how often a running command's output is fetched, and an interrupt
	// that has had no effect is sent again.
	pace = 250 * time.Millisecond
	// failGrace is how long a turn that has failed gets to stop, before its
	// process is ended.
	failGrace = 4 * time.Second
)

// A turn is one call of Prompt, or work that Claude Code has begun by itself. For
// Claude Code that can be several: a steer that comes too late to join gets its
// own, and so does a subagent's report.
type turn struct {
	*feed
	settled chan struct{}
	outcome agentrunner.Outcome
	failure *agentrunner.Error
	// endOwn reports the end of a turn that Claude Code has begun. It is nil for a prompt.
	endOwn func(agentrunner.Outcome, error)
	// plans means that the turn runs in plan mode, and plan is what the model has handed in.
	plans bool
	plan  string

	// pending holds the messages that have no answer yet, by uuid. The prompt's
	// value is nil.
	pending map[string]*agentrunner.Steer
	// started means that Claude Code has taken the prompt up. What comes before
	// that is left over, or unprompted.
	started bool
	// busy means that a result is due, and answered that one has come.
	busy, answered bool
	// delegated means that work in the background may keep Claude Code busy
	// after a result.
	delegated bool

	// retry is the latest, until its cause is known.
	retry *retry
	// hookReason is why a user's hook ends the turn, and promptStopped means that
	// it has kept the prompt from the model.
	hookReason    string
	promptStopped bool

	stopping  bool
	stopped   time.Time
	interrupt *rpc.Pending // the latest
	// commands are the shell commands that outlast a moment, by task id.
	commands map[string]*command
}

type command struct {
	toolID     string
	background bool
	// fetch is set while a request for the output is on its way.
	fetch *rpc.Pending
}

func (a *agent) newTurn(host *agentrunner.Turn) *turn {
	t := &turn{
		feed: newFeed(host.Emit, a.host.Options.MCPServers), settled: make(chan struct{}),
		pending: map[string]*agentrunner.Steer{}, commands: map[string]*command{},
	}
	t.turn = host
	return t
}

func (a *agent) Prompt(ctx context.Context, host *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	if p.Plan {
		defer a.leavePlanMode(ctx)
		if err := a.setMode(ctx, "plan"); err != nil {
			return agentrunner.Outcome{}, refused(err, agentrunner.ErrProvider, "Claude Code did not enter plan mode")
		}
	}
	t, err := a.begin(host, p)
	if err != nil {
		return agentrunner.Outcome{}, err
	}
	a.relayHost(ctx, t)
	a.ifRunning(t, func() { // the wait was cut short
		err = cmp.Or(context.Cause(ctx), a.client.Err())
		a.endLocked(t)
	})
	if t.failure != nil {
		return t.outcome, t.failure
	}
	return t.outcome, err
}

// relayHost passes on what the host does, until there is no turn to wait for.
func (a *agent) relayHost(ctx context.Context, t *turn) {
	host := t.turn
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for interrupted := host.Interrupted(); ; {
		select {
		case <-interrupted:
			interrupted = nil
			a.ifRunning(t, func() { a.stopLocked(t) })
		case s := <-host.Steers():
			a.ifRunning(t, func() { a.steerLocked(t, s) })
		case <-ticker.C:
			a.checkRetry(ctx, t)
			stuck := false
			a.ifRunning(t, func() {
				a.tickLocked(t)
				stuck = t.failure != nil && time.Since(t.stopped) > failGrace
			})
			if stuck {
				_ = a.client.Close()
			}
		case <-t.settled:
			return
		case <-a.client.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// ifRunning calls f with a.mu held, unless t has ended.
func (a *agent) ifRunning(t *turn, f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isRunningLocked(t) {
		f()
	}
}

func (a *agent) isRunningLocked(t *turn) bool { return t == a.turn || t == a.own }

// TakesFile is true of PDF, which the API has a block for.
func (a *agent) TakesFile(mediaType string) bool { return mediaType == "application/pdf" }

func attachment(blockType, mediaType string, data []byte) Block {
	return Block{Type: blockType, Source: &Source{Type: "base64", MediaType: mediaType, Data: base64.StdEncoding.EncodeToString(data)}}
}

func (a *agent) begin(host *agentrunner.Turn, p agentrunner.Prompt) (*turn, error) {
	var content Content
	for _, image := range p.Images {
		content = append(content, attachment("image", image.MediaType, image.Data))
	}
	for _, file := range p.Files {
		document := attachment("document", file.MediaType, file.Data)
		document.Title = filepath.Base(file.Path)
		content = append(content, document)
	}
	if strings.TrimSpace(p.Text) != "" || len(content) == 0 { // the API refuses a blank block
		content = append(content, Block{Type: "text", Text: p.Text})
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	uuid, err := a.client.Send(UserMessage{Content: content, Command: p.Command})
	if err != nil {
		return nil, err
	}
	if p.Command {
		a.noteCommandLocked(uuid, p.Text)
	}
	a.turn = a.newTurn(host)
	a.turn.pending[uuid], a.turn.plans = nil, p.Plan
	return a.turn, nil
}

func (a *agent) steerLocked(t *turn, s *agentrunner.Steer) {
	if t.stopping {
		return
	}
	if uuid, err := a.client.Send(UserMessage{Content: Content{{Type: "text", Text: s.Text}}}); err == nil {
		t.pending[uuid] = s
	}
}

// stopLocked ends the turn's work. An interrupt spares commands in the background.
func (a *agent) stopLocked(t *turn) {
	if t.stopping {
		return
	}
	t.stopping, t.stopped = true, time.Now()
	for id, c := range t.commands {
		if c.background {
			a.stopTask(id)
		}
	}
	a.interruptLocked(t)
}

func (a *agent) stopTask(id string) {
	a.client.post(control{Subtype: "stop_task", TaskID: id}, nil).Forget()
}

// interruptLocked also cancels what is queued, since a prompt that has not started
// would otherwise run in full. Such a prompt gets no result.
func (a *agent) interruptLocked(t *turn) {
	t.interrupt.Forget()
	promptWaits := t == a.own && a.turn != nil // and is not what the host wants stopped
	t.interrupt = a.client.post(control{Subtype: "interrupt", CancelQueued: !promptWaits}, func(body json.RawMessage, _ error) {
		a.ifRunning(t, func() {
			for _, uuid := range jsonl.Decode[struct {
				Cancelled []string `json:"cancelled"`
			}](body).Cancelled {
				delete(t.pending, uuid)
			}
			a.settleLocked(t)
		})
	})
}

func (a *agent) tickLocked(t *turn) {
	if t.stopping {
		a.interruptLocked(t)
		return
	}
	for id, c := range t.commands {
		if c.background || c.fetch != nil {
			continue
		}
		c.fetch = a.client.post(control{Subtype: "get_task_output", TaskID: id}, func(body json.RawMessage, err error) {
			a.ifRunning(t, func() {
				if err != nil || t.calls[c.toolID] == nil {
					return
				}
				c.fetch = nil
				t.emit(agentrunner.CodingAgentEvent{
					Type: agentrunner.EventToolUpdate, ID: c.toolID, Replace: true,
					Output: jsonl.Decode[struct {
						Output string `json:"output"`
					}](body).Output,
				})
			})
		})
	}
}

// failLocked ends the turn with an error, and stops whatever would go on.
func (a *agent) failLocked(t *turn, err *agentrunner.Error) {
	if t.failure == nil {
		t.failure = err
	}
	if a.settleLocked(t); a.isRunningLocked(t) {
		a.stopLocked(t)
	}
}

// settleLocked ends the turn if nothing more is due.
func (a *agent) settleLocked(t *turn) {
	switch {
	case len(t.pending) > 0, t.busy:
		return
	case t.delegated && a.reportsState && !a.idle:
		return
	case t.delegated && !a.reportsState && a.detached > 0:
		return
	case t == a.turn && !t.answered && !t.stopping && t.failure == nil:
		t.failure = agentrunner.Errorf(agentrunner.ErrProvider, "Claude Code dropped the prompt without an answer")
	}
	a.endLocked(t)
}

func (a *agent) endLocked(t *turn) {
	t.interrupt.Forget()
	for id := range t.commands {
		t.dropCommand(id)
	}
	if t.turn.Stopped() {
		a.stopped, a.resumedWork = t.feed, false
	}
	if t == a.own {
		a.endOwnLocked()
	} else {
		t.sayPlan()
		a.turn = nil
	}
	close(t.settled)
}

func (t *turn) dropCommand(id string) {
	if c := t.commands[id]; c != nil {
		c.fetch.Forget()
	}
	delete(t.commands, id)
}

// lifecycleLocked follows one of our messages through Claude Code's queue.
func (a *agent) lifecycleLocked(uuid, state string) {
	a.reportsLifecycle = true
	t := a.turn
	if t == nil {
		return
	}
	steer, ours := t.pending[uuid]
	if !ours {
		return
	}
	switch state {
	case "started":
		if a.own != nil { // the prompt has joined it, or does not wait for its subagents
			a.endLocked(a.own)
		}
		t.started, t.busy, a.resumedWork = true, true, true
		if steer != nil {
			steer.Delivered()
		} else {
			a.lastPrompt = uuid
		}
		if t.stopping {
			a.interruptLocked(t)
		}
	case "completed", "cancelled", "discarded", "refused":
		delete(t.pending, uuid)
		// With no state to follow, the last word on a prompt must end the wait.
		t.busy = t.busy && (steer != nil || a.reportsState)
		a.settleLocked(t)
	}
}
