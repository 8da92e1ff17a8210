package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

// A dialog is one line that the agent needs from the user. It takes Enter, so
// that keys typed ahead for something else never approve anything.
type dialog struct {
	tool   string // the id of the tool call that asks
	draw   func(*view)
	hint   string
	secret bool
	// optional means that an empty line is an answer.
	optional bool

	ctx    context.Context // ends when the request is withdrawn
	cancel context.CancelFunc
	asked  time.Time
	shown  bool
	answer chan string
}

// prompt hands a dialog to the chat's loop, and waits for the user's line.
func (t *terminalChat) prompt(ctx context.Context, d dialog) (string, error) {
	d.ctx, d.cancel = context.WithCancel(ctx)
	defer d.cancel()
	d.asked, d.answer = time.Now(), make(chan string, 1)
	sendUnlessDone(ctx, t.asks, &d)
	select {
	case line := <-d.answer:
		return line, nil
	case <-d.ctx.Done():
		return "", d.ctx.Err()
	}
}

// dialog returns the dialog that is on the screen, if any.
func (t *terminalChat) dialog() *dialog {
	if len(t.dialogs) > 0 && t.dialogs[0].shown {
		return t.dialogs[0]
	}
	return nil
}

// showNextDialog drops the withdrawn dialogs, and draws the first of the rest.
func (t *terminalChat) showNextDialog() {
	if d := t.dialog(); d != nil && d.ctx.Err() != nil {
		t.editor.Take() // half an answer must not go to another question, or be revealed
	}
	t.dialogs = slices.DeleteFunc(t.dialogs, func(d *dialog) bool { return d.ctx.Err() != nil })
	if len(t.dialogs) == 0 {
		return
	}
	// A request can overtake the events that lead up to it: give them a moment.
	d := t.dialogs[0]
	caughtUp := t.view.tools[d.tool] != nil || time.Since(d.asked) > frameTime
	if !d.shown && caughtUp {
		d.shown = true
		d.draw(t.view)
	}
}

// answerDialog reports whether a dialog took the line.
func (t *terminalChat) answerDialog(line string) bool {
	d := t.dialog()
	command, _ := parseCommand(line)
	if isCommand := command.name != ""; d == nil || isCommand && !d.secret {
		return false
	}
	if isBlank(line) && !d.optional {
		return true
	}
	d.answer <- line
	t.dialogs = t.dialogs[1:]
	if d.secret {
		line = "(hidden)"
	}
	t.view.line(term.Cyan, "  ? "+line)
	return true
}

func isOneOf(line string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimSpace(line)))
}

func (t *terminalChat) askPermission(ctx context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error) {
	line, err := t.prompt(ctx, dialog{
		tool: req.ID,
		draw: func(v *view) { v.permission(req) },
		hint: "y: allow · a: always, for this chat · n: deny · or say what to do instead",
	})
	switch {
	case isOneOf(line, "y", "yes"):
		return agentrunner.Decision{Allow: true}, nil
	case isOneOf(line, "a", "always"):
		return agentrunner.Decision{Allow: true, Remember: true}, nil
	case isOneOf(line, "n", "no"):
		line = ""
	}
	return agentrunner.Decision{Reason: line}, err
}

// permission draws a request in full: nothing that the user approves is cut.
func (v *view) permission(req agentrunner.PermissionRequest) {
	call := agentrunner.CodingAgentEvent{ID: req.ID, Name: req.Name, Kind: req.Kind, Title: req.Title, Command: req.Command, Paths: req.Paths}
	t := v.tools[req.ID]
	if t == nil {
		t = &toolView{}
	}
	heading := t.start
	t.start = call
	if v.title(heading) != v.title(call) {
		v.block = "request"
	}
	v.focus(t)

	title := v.title(call)
	titleSaysAll := title == term.EscapeInvisible(clip(oneLine(title), maxLineLength))
	details, question := strings.Join(req.Paths, "\n"), "Make this change?"
	if req.Command != "" {
		details, question = req.Command, "Run this command?"
	}
	if req.Command == "" && len(req.Diffs) == 0 {
		details, question = strings.TrimSpace(details+"\n"+string(req.Input)), "Allow this?"
	} else if titleSaysAll {
		details = ""
	}
	for line := range strings.Lines(term.EscapeInvisible(details)) {
		v.line(term.Plain, t.indent+"  │ "+strings.TrimSuffix(line, "\n"))
	}
	v.diffs(t.indent, req.Diffs, math.MaxInt)
	t.previewed = len(req.Diffs) > 0
	fact := func(text string) {
		v.line(term.Yellow, t.indent+"  "+strings.ReplaceAll(term.EscapeInvisible(text), "\n", `\n`))
	}
	if req.Dir != "" && req.Dir != v.dir {
		fact("It runs in " + req.Dir)
	}
	if req.LeavesSandbox {
		fact("It runs outside the sandbox.")
	}
	if req.Rule != "" {
		fact("This setting asks first: " + req.Rule)
	}
	v.line(term.Yellow, t.indent+"  "+question+" [y/a/n]")
}

func (t *terminalChat) askQuestion(ctx context.Context, req agentrunner.QuestionRequest) (agentrunner.Answer, error) {
	intro := req.Text
	if req.Server != "" {
		intro = "The MCP server " + req.Server + " asks: " + intro
	}
	if len(req.Questions) == 0 {
		question := "Accept?"
		if req.Kind == agentrunner.QuestionPlan {
			question = "Go ahead with this plan?"
		}
		line, err := t.prompt(ctx, dialog{
			tool: req.ID,
			draw: func(v *view) { v.question(intro, agentrunner.Question{Text: question + " [y/n]"}) },
			hint: "y: yes · n: no · or say what to change",
		})
		if isOneOf(line, "y", "yes", "n", "no") {
			return agentrunner.Answer{Accept: isOneOf(line, "y", "yes")}, nil
		}
		return agentrunner.Answer{Reason: line}, err
	}

	values := map[string][]string{}
	for _, q := range req.Questions {
		hint := "type your answer"
		if q.Multiple && len(q.Choices) > 0 {
			hint = "numbers, such as 1,3, or your own answer"
		} else if len(q.Choices) > 0 {
			hint = "a number, or your own answer"
		}
		text := intro
		line, err := t.prompt(ctx, dialog{
			tool: req.ID, draw: func(v *view) { v.question(text, q) },
			hint: join(hint, "Enter alone skips"), secret: q.Secret, optional: true,
		})
		if err != nil {
			return agentrunner.Answer{}, err
		}
		intro = ""
		if !isBlank(line) {
			values[q.ID] = choose(q, line)
		}
	}
	if len(values) == 0 {
		return agentrunner.Answer{}, nil
	}
	return agentrunner.Answer{Accept: true, Values: values}, nil
}

func (v *view) question(intro string, q agentrunner.Question) {
	if intro != "" {
		v.note(term.Plain, intro)
	}
	v.note(term.Yellow, q.Text)
	for i, choice := range q.Choices {
		v.line(term.Plain, fmt.Sprintf("  %d. %s", i+1, join(choice.Label, choice.Description)))
	}
}

// choose returns the labels that a line picks by number, or else the line.
func choose(q agentrunner.Question, line string) (labels []string) {
	for _, field := range strings.FieldsFunc(line, func(r rune) bool { return r == ',' || r == ' ' }) {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 || n > len(q.Choices) {
			return []string{line}
		}
		labels = append(labels, q.Choices[n-1].Label)
	}
	if len(labels) == 0 || len(labels) > 1 && !q.Multiple {
		return []string{line}
	}
	return labels
}
