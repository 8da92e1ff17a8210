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

	"golang.org/x/term"

	"github.com/agentrunner/agentrunner"
)

const frameTime = 100 * time.Millisecond

// mistyped matches a line that is meant as a command.
var mistyped = regexp.MustCompile(`^/[A-Za-z]+\s*$`)

// A terminalChat is a chat with a person. One goroutine runs its loop and owns
// all of it; the conversation is lent to a job while that runs.
type terminalChat struct {
	*conversation
	screen *screen
	view   *view
	editor editor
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
	left    bool
	failure error
}

func (a *app) chatInTerminal(ctx context.Context, c *conversation, display *stream) error {
	cooked, err := term.MakeRaw(int(a.stdin.Fd()))
	if err != nil {
		return fmt.Errorf("cannot take over the terminal: %w", err)
	}
	defer func() { _ = term.Restore(int(a.stdin.Fd()), cooked) }()
	fmt.Fprint(display, "\x1b[?2004h") // a paste is then one key, not many lines
	defer fmt.Fprint(display, "\x1b[?2004l")

	s := newScreen(display)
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
			t.view.note(plain, string(e.Structured))
		}
	}
	c.warn = func(message string) { t.view.note(yellow, "! "+message) }
	t.loop(ctx, a.stdin)
	t.view.endLine()
	if t.failure == nil && c.turns > 0 && c.runner.Capabilities().Resume {
		t.view.note(dim, `"agentrunner chat --continue" in this folder reopens the conversation.`)
	}
	s.draw(nil)
	return t.failure
}

func (t *terminalChat) loop(ctx context.Context, keyboard io.Reader) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keys, background := make(chan key, 1024), make(chan agentrunner.CodingAgentEvent)
	go func() {
		defer close(keys)
		for in := bufio.NewReader(keyboard); ; {
			if k, err := readKey(in); err != nil || !offer(ctx, keys, k) {
				return
			}
		}
	}()
	t.opts.OnBackground = func(e agentrunner.CodingAgentEvent) { offer(ctx, background, e) }
	t.opts.OnPermission, t.opts.OnQuestion = t.askPermission, t.askQuestion
	if t.opts.Access == "" {
		t.opts.Access = agentrunner.AccessReadOnly
		if t.opts.Provider.Capabilities().Approvals {
			t.opts.Access = agentrunner.AccessAsk
		}
	}
	t.start(ctx)

	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	for ended := ctx.Done(); !t.left || t.busy(); {
		t.presentDialog()
		if len(keys) == 0 {
			t.screen.draw(t.footer())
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

// offer sends v, unless ctx ends first.
func offer[T any](ctx context.Context, to chan<- T, v T) bool {
	select {
	case to <- v:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *terminalChat) busy() bool { return t.events != nil || t.job != nil }

// work runs slow work beside the loop, which then calls what the work returns.
func (t *terminalChat) work(ctx context.Context, doing string, work func(context.Context) func()) {
	job := make(chan func(), 1)
	ctx, cancel := context.WithCancelCause(ctx)
	t.stop = func() { cancel(agentrunner.Errorf(agentrunner.ErrCanceled, "stopped while %s", doing)) }
	t.job, t.doing, t.began = job, doing, time.Now()
	go func() { job <- work(ctx) }()
}

func (t *terminalChat) start(ctx context.Context) {
	t.work(ctx, "starting "+t.opts.Provider.Info().Name, func(ctx context.Context) func() {
		err := t.open(ctx, t.opts)
		return func() {
			if err != nil {
				if t.failure == nil && !t.left {
					t.failure = err
				}
				t.leave()
				return
			}
			t.view.note(bold, join(t.opts.Provider.Info().Name, t.opts.Model, "access: "+string(t.access()), t.opts.Dir))
			if t.opts.SessionID != "" {
				t.view.note(dim, "Continuing the conversation "+t.opts.SessionID+".")
			}
			t.view.note(dim, "/help lists the commands. Ctrl-C stops a turn, or leaves.")
		}
	})
}

func (t *terminalChat) footer() *footer {
	f := &footer{mark: promptMark, input: t.editor.line, cursor: t.editor.cursor}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	switch d := t.dialog(); {
	case d != nil:
		f.status, f.mark = d.hint, "? "
		if d.secret {
			f.input = slices.Repeat([]rune{'*'}, len(f.input))
		}
	case t.busy():
		f.status = fmt.Sprintf("%c %s %s", spinner[int(time.Since(t.began)/frameTime)%len(spinner)], t.doing, elapsed(t.began))
		if len(t.queued) > 0 {
			f.status = join(f.status, count(len(t.queued), "line")+" queued")
		}
		if t.events != nil && t.runner.Capabilities().Steer {
			f.status = join(f.status, "type to steer")
		}
		f.status = join(f.status, "Ctrl-C stops")
	}
	return f
}

func (t *terminalChat) press(ctx context.Context, k key) {
	empty := len(t.editor.line) == 0
	switch {
	case t.left:
	case k.code == keyCtrlC && (t.busy() || t.dialog() != nil):
		t.interrupt(ctx)
	case k.code == keyCtrlC && !empty:
		t.editor.take()
	case k.code == keyCtrlC, k.code == keyCtrlD && empty:
		t.leave()
	case k.code == keyCtrlL:
		t.screen.clear()
	case k.code == keyTab:
		t.complete()
	case k.code == keyEnter:
		if line := t.editor.take(); !t.answerDialog(line) && !blank(line) {
			t.editor.remember(line)
			t.submit(ctx, line)
		}
	default:
		t.editor.press(k)
	}
}

// complete finishes the name of a command, if only one fits.
func (t *terminalChat) complete() {
	fits := slices.DeleteFunc(chatCommands(), func(name string) bool { return !strings.HasPrefix(name, string(t.editor.line)) })
	if len(fits) == 1 {
		t.editor.set(fits[0])
	}
}

// submit acts on a line now, or queues it.
func (t *terminalChat) submit(ctx context.Context, line string) {
	name, arg := parseCommand(line)
	switch {
	case name == "/exit":
		t.leave()
	case name == "/cancel" && t.busy():
		t.interrupt(ctx)
	case len(line) > maxInput:
		t.fail(tooLarge("the line"))
	case name == "" && mistyped.MatchString(line):
		t.view.prompt(line)
		t.fail(invalid("there is no such command: /help lists them. To send it as text, start it with a space."))
	case t.job != nil, t.events != nil && needsAgent(name, arg):
		t.queued = append(t.queued, line)
	case needsAgent(name, arg):
		t.view.prompt(line)
		t.work(ctx, name, func(ctx context.Context) func() {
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
		t.view.line(dim, "  (the agent sees this at its next step)")
	default: // the agent cannot be steered, or the turn is just ending
		t.queued = append(t.queued, line)
	}
}

func (t *terminalChat) reply(text string, err error) {
	if t.view.dir = t.opts.Dir; err != nil {
		t.fail(err)
	} else {
		t.view.line(plain, text)
	}
}

func (t *terminalChat) fail(err error) {
	if !errors.Is(err, agentrunner.ErrCanceled) {
		t.view.line(red, "✗ "+explain(typed(err)))
	}
}

func (t *terminalChat) beginTurn(ctx context.Context, prompt string) {
	ctx, t.stop = t.request.limit(ctx)
	t.doing, t.began, t.view.began = "working", time.Now(), time.Now()
	var err error
	if t.events, err = t.send(ctx, prompt); err != nil {
		t.stop()
		t.fail(err)
	}
}

func (t *terminalChat) receive(e agentrunner.CodingAgentEvent) {
	if ends(e) {
		t.stop()
		t.events = nil
	}
	t.observe(e)
	t.show(e)
	if e.Error != nil {
		t.fail(e.Error)
		t.unsent(t.queued)
		t.queued = nil
	}
	t.unsent(e.Undelivered)
}

func (t *terminalChat) unsent(lines []string) {
	for _, line := range lines {
		t.view.note(yellow, "! not sent: "+clip(oneLine(line), maxLineLength))
	}
}

// interrupt stops what is running, and drops what waits for it.
func (t *terminalChat) interrupt(ctx context.Context) {
	t.unsent(t.queued)
	t.queued, t.doing = nil, "stopping"
	if d := t.dialog(); d != nil {
		t.editor.take()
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
	t.left, t.queued, t.doing = true, nil, "stopping"
	if t.busy() {
		t.stop()
	}
}
