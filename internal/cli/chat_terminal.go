package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

const frameTime = 100 * time.Millisecond

// A terminalChat is a chat with a person. One goroutine runs its loop and owns
// all of it; the conversation is lent to a job while that runs.
type terminalChat struct {
	*conversation
	screen *term.Screen
	view   *view
	editor term.Editor
	show   output

	// events is the running turn, and job the running command. Both are set only
	// for a command that may run beside a turn.
	events            <-chan agentrunner.CodingAgentEvent
	job               <-chan func()
	stopTurn, stopJob context.CancelFunc
	// turnIsUnsaved means that a turn has ended, and its checkpoint is due.
	turnIsUnsaved bool
	// savingTurn means that the job is that checkpoint.
	savingTurn bool
	// ownTurn means that the agent is in a turn that it has started itself.
	ownTurn   bool
	uncounted []agentrunner.CodingAgentEvent // the ends of such turns
	// stopping means that the user has asked for a stop since the last job began.
	stopping bool
	doing    string
	began    time.Time

	queued  []string  // lines that wait for the turn or the job
	dialogs []*dialog // what the agent waits for; the user answers the first
	asks    chan *dialog
	leaving bool
	failure error
}

func (a *app) chatInTerminal(ctx context.Context, c *conversation, display *stream) error {
	restore, err := term.MakeRaw(a.stdin, display)
	if err != nil {
		return err
	}
	defer restore()
	s := term.NewScreen(display, display.file, display.color)
	t := &terminalChat{conversation: c, screen: s, view: newView(s, s), asks: make(chan *dialog)}
	t.view.dir = c.opts.Dir
	t.show = func(e agentrunner.CodingAgentEvent) {
		switch {
		case a.json && display == a.stdout:
			writeRecord(s, e)
			return
		case a.json:
			a.record(e)
		case e.Type == agentrunner.EventDone && display != a.stdout:
			a.writeAnswer(e)
		}
		if e.Type != agentrunner.EventSession { // the greeting has said it
			t.view.show(e)
		}
		if e.Structured != nil {
			t.view.note(term.Plain, string(e.Structured))
		}
	}
	c.warn = func(message string) { t.view.note(term.Yellow, "! "+message) }
	t.loop(ctx, a.stdin)
	t.view.endLine()
	if t.failure == nil && c.turns > 0 && c.runner.Capabilities().Resume {
		t.view.note(term.Dim, `"agentrunner chat --continue" in this folder reopens the conversation.`)
	}
	s.Draw(nil)
	return t.failure
}

func (t *terminalChat) loop(ctx context.Context, keyboard io.Reader) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keys, background := make(chan term.Key, 1024), make(chan agentrunner.CodingAgentEvent)
	go func() {
		defer close(keys)
		for in := bufio.NewReader(keyboard); ; {
			if k, err := term.ReadKey(in); err != nil || !sendUnlessDone(ctx, keys, k) {
				return
			}
		}
	}()
	t.opts.OnBackground = func(e agentrunner.CodingAgentEvent) { sendUnlessDone(ctx, background, e) }
	t.opts.OnPermission, t.opts.OnQuestion = t.askPermission, t.askQuestion
	if t.opts.Access == "" {
		t.opts.Access = agentrunner.AccessReadOnly
		if t.opts.Provider.Capabilities().Approvals {
			t.opts.Access = agentrunner.AccessAsk
		}
	}
	t.startAgent(ctx)

	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	for ended := ctx.Done(); !t.leaving || t.busy(); {
		t.showNextDialog()
		if len(keys) == 0 {
			t.screen.Draw(t.footer())
		}
		var frame <-chan time.Time
		if t.working() || len(t.dialogs) > 0 {
			frame = ticker.C
		}
		select {
		case <-frame:
		case <-ended:
			t.failure, ended = context.Cause(ctx), nil
			t.leave()
		case k, ok := <-keys:
			if ok {
				t.press(ctx, k)
			} else {
				keys = nil
				t.leave()
			}
		case e := <-t.events:
			t.receive(e)
		case e := <-background:
			t.receiveBackground(e)
		case d := <-t.asks:
			t.dialogs = append(t.dialogs, d)
		case finish := <-t.job:
			t.stopJob()
			t.job = nil
			finish()
			t.countOwnTurns()
		}
		if t.turnIsUnsaved && t.job == nil && !t.leaving {
			t.startEndOfTurn(ctx)
		}
		for len(t.queued) > 0 && t.isDue(t.queued[0]) {
			line := t.queued[0]
			t.queued = t.queued[1:]
			t.submit(ctx, line)
		}
	}
}

// sendUnlessDone sends v, unless ctx ends first.
func sendUnlessDone[T any](ctx context.Context, to chan<- T, v T) bool {
	select {
	case to <- v:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *terminalChat) busy() bool { return t.events != nil || t.job != nil }

// isDue reports whether a line that was queued need wait no longer.
func (t *terminalChat) isDue(line string) bool {
	command, _ := parseCommand(line)
	runsBesideTurn := command.name != "" && command.timing != betweenTurns
	return t.job == nil && (t.events == nil || runsBesideTurn)
}

// working reports whether there is something that Ctrl-C would stop.
func (t *terminalChat) working() bool { return t.busy() || t.ownTurn }

// startJob runs slow work beside the loop, which then calls what the work returns.
func (t *terminalChat) startJob(ctx context.Context, doing string, work func(context.Context) func()) {
	job := make(chan func(), 1)
	ctx, cancel := context.WithCancelCause(ctx)
	t.job, t.stopping = job, false
	t.stopJob = func() { cancel(agentrunner.Errorf(agentrunner.ErrCanceled, "stopped while %s", doing)) }
	if t.events == nil && !t.ownTurn {
		t.doing, t.began = doing, time.Now()
	}
	go func() { job <- work(ctx) }()
}

func (t *terminalChat) startAgent(ctx context.Context) {
	t.startJob(ctx, "starting "+t.opts.Provider.Info().Name, func(ctx context.Context) func() {
		err := t.open(ctx, t.opts)
		return func() {
			if err != nil {
				if t.failure == nil && !t.leaving {
					t.failure = err
				}
				t.leave()
				return
			}
			t.view.note(term.Bold, join(t.opts.Provider.Info().Name, t.opts.Model, "access: "+string(t.access()), t.opts.Dir))
			if t.opts.SessionID != "" {
				t.view.note(term.Dim, "Continuing the conversation "+t.opts.SessionID+".")
			}
			t.view.note(term.Dim, "/help lists the commands. Ctrl-C stops a turn, or leaves.")
		}
	})
}

func (t *terminalChat) footer() *term.Footer {
	f := &term.Footer{Mark: promptMark, Input: t.editor.Line, Cursor: t.editor.Cursor}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	switch d := t.dialog(); {
	case d != nil:
		f.Status, f.Mark = d.hint, "? "
		if d.secret {
			f.Input = slices.Repeat([]rune{'*'}, len(f.Input))
		}
	case t.working():
		f.Status = fmt.Sprintf("%c %s %s", spinner[int(time.Since(t.began)/frameTime)%len(spinner)], t.doing, elapsed(t.began))
		if len(t.queued) > 0 {
			f.Status = join(f.Status, count(len(t.queued), "line")+" queued")
		}
		if t.events != nil && t.runner.Capabilities().Steer {
			f.Status = join(f.Status, "type to steer")
		}
		f.Status = join(f.Status, "Ctrl-C stops")
	}
	return f
}

func (t *terminalChat) reply(text string, err error) {
	t.view.dir = t.opts.Dir
	if err != nil {
		t.fail(err)
	} else {
		t.view.line(term.Plain, text)
	}
}

func (t *terminalChat) fail(err error) {
	if !errors.Is(err, agentrunner.ErrCanceled) {
		t.view.line(term.Red, "✗ "+explain(asError(err)))
	}
}

func (t *terminalChat) beginTurn(ctx context.Context, m message) {
	ctx, t.stopTurn = t.request.withTimeout(ctx)
	t.doing, t.began, t.view.began = "working", time.Now(), time.Now()
	var err error
	if t.events, err = t.send(ctx, m); err != nil {
		t.stopTurn()
		t.fail(err)
	}
}

func (t *terminalChat) receive(e agentrunner.CodingAgentEvent) {
	if endsTurn(e) {
		t.stopTurn()
		t.events, t.turnIsUnsaved = nil, true
	}
	t.observe(e)
	t.show(e)
	if e.Error != nil {
		t.fail(e.Error)
		t.reportUnsent(t.queued)
		t.queued = nil
	}
	t.reportUnsent(e.Undelivered)
}

func (t *terminalChat) startEndOfTurn(ctx context.Context) {
	t.turnIsUnsaved, t.savingTurn = false, true
	t.startJob(ctx, "saving a checkpoint", func(ctx context.Context) func() {
		warning := t.endTurn(ctx)
		return func() {
			t.savingTurn = false
			t.warnOf(warning)
		}
	})
}

func (t *terminalChat) receiveBackground(e agentrunner.CodingAgentEvent) {
	t.show(e)
	switch {
	case e.Code == agentrunner.NoticeOwnTurn:
		if t.ownTurn = true; !t.busy() {
			t.doing, t.began = "working", time.Now()
		}
	case endsTurn(e):
		t.ownTurn, t.uncounted = false, append(t.uncounted, e)
		t.countOwnTurns()
		if e.Error != nil {
			t.fail(e.Error)
		}
	}
}

// countOwnTurns adds the agent's own turns to the totals, unless a job has those.
func (t *terminalChat) countOwnTurns() {
	if t.job != nil {
		return
	}
	for _, end := range t.uncounted {
		t.count(end)
	}
	t.uncounted = nil
}

func (t *terminalChat) reportUnsent(lines []string) {
	for _, line := range lines {
		t.view.note(term.Yellow, "! not sent: "+clip(oneLine(line), maxLineLength))
	}
}

// interrupt stops what is running, and drops what waits for it.
func (t *terminalChat) interrupt(ctx context.Context) {
	t.reportUnsent(t.queued)
	t.queued, t.doing, t.stopping = nil, "stopping", true
	if d := t.dialog(); d != nil {
		t.editor.Take()
		if !t.working() { // a request between turns
			d.cancel()
		}
	}
	if t.job != nil && !t.savingTurn { // a second Ctrl-C must not cost the stopped turn its undo
		t.stopJob()
	}
	if runnerIsOurs := t.job == nil || t.events != nil || t.savingTurn; runnerIsOurs {
		// The interrupt holds at once; the turn's last event tells when it is over.
		now, cancel := context.WithCancel(ctx)
		cancel()
		_ = t.runner.Interrupt(now)
	}
}

// leave ends the loop as soon as what is running has stopped.
func (t *terminalChat) leave() {
	t.leaving, t.queued, t.doing, t.stopping = true, nil, "stopping", true
	if t.job != nil {
		t.stopJob()
	}
	if t.events != nil {
		t.stopTurn()
	}
}
