package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

const frameTime = 100 * time.Millisecond

// looksLikeCommand matches a line that is meant as a command.
var looksLikeCommand = regexp.MustCompile(`^/[A-Za-z]+\s*$`)

// A terminalChat is a chat with a person. One goroutine runs its loop and owns
// all of it; the conversation is lent to a job while that runs.
type terminalChat struct {
	*conversation
	screen *term.Screen
	view   *view
	editor term.Editor
	show   output

	// events is the running turn, and job the running command. Only one of them
	// is set at a time, and stop ends it.
	events <-chan agentrunner.CodingAgentEvent
	job    <-chan func()
	stop   context.CancelFunc
	doing  string
	began  time.Time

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
		if t.busy() || len(t.dialogs) > 0 {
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
			t.show(e)
		case d := <-t.asks:
			t.dialogs = append(t.dialogs, d)
		case finish := <-t.job:
			t.stop()
			t.job = nil
			finish()
		}
		for !t.busy() && len(t.queued) > 0 {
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

// startJob runs slow work beside the loop, which then calls what the work returns.
func (t *terminalChat) startJob(ctx context.Context, doing string, work func(context.Context) func()) {
	job := make(chan func(), 1)
	ctx, cancel := context.WithCancelCause(ctx)
	t.stop = func() { cancel(agentrunner.Errorf(agentrunner.ErrCanceled, "stopped while %s", doing)) }
	t.job, t.doing, t.began = job, doing, time.Now()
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
	case t.busy():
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

func (t *terminalChat) press(ctx context.Context, k term.Key) {
	empty := len(t.editor.Line) == 0
	switch {
	case t.leaving:
	case k.Code == term.KeyCtrlC && (t.busy() || t.dialog() != nil):
		t.interrupt(ctx)
	case k.Code == term.KeyCtrlC && !empty:
		t.editor.Take()
	case k.Code == term.KeyCtrlC, k.Code == term.KeyCtrlD && empty:
		t.leave()
	case k.Code == term.KeyCtrlL:
		t.screen.Clear()
	case k.Code == term.KeyTab:
		t.complete()
	case k.Code == term.KeyEnter:
		line := t.editor.Take()
		if answered := t.answerDialog(line); !answered && !isBlank(line) {
			t.editor.Remember(line)
			t.submit(ctx, line)
		}
	default:
		t.editor.Press(k)
	}
}

// complete finishes the name of a command, if only one fits.
func (t *terminalChat) complete() {
	fits := slices.DeleteFunc(chatCommands(), func(name string) bool { return !strings.HasPrefix(name, string(t.editor.Line)) })
	if len(fits) == 1 {
		t.editor.Set(fits[0])
	}
}

// submit acts on a line now, or queues it.
func (t *terminalChat) submit(ctx context.Context, line string) {
	name, arg := parseCommand(line)
	mustWait := t.job != nil || t.events != nil && needsAgent(name, arg)
	switch {
	case name == "/exit":
		t.leave()
	case name == "/cancel" && t.busy():
		t.interrupt(ctx)
	case len(line) > maxInput:
		t.fail(tooLarge("the line"))
	case name == "" && looksLikeCommand.MatchString(line):
		t.view.prompt(line)
		t.fail(invalid("there is no such command: /help lists them. To send it as text, start it with a space."))
	case mustWait:
		t.queued = append(t.queued, line)
	case needsAgent(name, arg):
		t.view.prompt(line)
		t.startJob(ctx, name, func(ctx context.Context) func() {
			reply, err := t.command(ctx, name, arg)
			return func() { t.reply(reply, err) }
		})
	case name != "":
		t.view.prompt(line)
		t.reply(t.command(ctx, name, arg))
	case t.events == nil:
		t.view.prompt(line)
		t.beginTurn(ctx, line)
	case len(t.queued) == 0 && t.runner.Steer(ctx, line) == nil:
		t.view.prompt(line)
		t.view.line(term.Dim, "  (the agent sees this at its next step)")
	default: // the agent cannot be steered, or the turn is just ending
		t.queued = append(t.queued, line)
	}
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

func (t *terminalChat) beginTurn(ctx context.Context, prompt string) {
	ctx, t.stop = t.request.withTimeout(ctx)
	t.doing, t.began, t.view.began = "working", time.Now(), time.Now()
	var err error
	if t.events, err = t.send(ctx, prompt); err != nil {
		t.stop()
		t.fail(err)
	}
}

func (t *terminalChat) receive(e agentrunner.CodingAgentEvent) {
	if endsTurn(e) {
		t.stop()
		t.events = nil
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

func (t *terminalChat) reportUnsent(lines []string) {
	for _, line := range lines {
		t.view.note(term.Yellow, "! not sent: "+clip(oneLine(line), maxLineLength))
	}
}

// interrupt stops what is running, and drops what waits for it.
func (t *terminalChat) interrupt(ctx context.Context) {
	t.reportUnsent(t.queued)
	t.queued, t.doing = nil, "stopping"
	if d := t.dialog(); d != nil {
		t.editor.Take()
		if !t.busy() { // a request between turns
			d.cancel()
		}
	}
	if t.job != nil {
		t.stop()
	} else if t.events != nil {
		// The interrupt holds at once; the turn's last event tells when it is over.
		now, cancel := context.WithCancel(ctx)
		cancel()
		_ = t.runner.Interrupt(now)
	}
}

// leave ends the loop as soon as what is running has stopped.
func (t *terminalChat) leave() {
	t.leaving, t.queued, t.doing = true, nil, "stopping"
	if t.busy() {
		t.stop()
	}
}
