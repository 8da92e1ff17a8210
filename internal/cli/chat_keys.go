package cli

import (
	"context"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

// completionWait is how long Tab may hold up the chat for the agent's commands.
const completionWait = time.Second

func (t *terminalChat) press(ctx context.Context, k term.Key) {
	empty := len(t.editor.Line) == 0
	switch {
	case t.leaving:
	case k.Code == term.KeyCtrlC && (t.working() || t.dialog() != nil):
		t.interrupt(ctx)
	case k.Code == term.KeyCtrlC && !empty:
		t.editor.Take()
	case k.Code == term.KeyCtrlC, k.Code == term.KeyCtrlD && empty:
		t.leave()
	case k.Code == term.KeyCtrlL:
		t.screen.Clear()
	case k.Code == term.KeyTab:
		t.complete(ctx)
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

// complete finishes the name of a command if only one fits, and else lists those that do.
func (t *terminalChat) complete(ctx context.Context) {
	typed := string(t.editor.Line)
	if !strings.HasPrefix(typed, "/") {
		return
	}
	var agents []agentrunner.Command
	if t.job == nil {
		ctx, cancel := context.WithTimeout(ctx, completionWait)
		defer cancel()
		agents, _ = t.agentCommands(ctx) // the chat's own are still worth completing
	}
	if fits := completions(typed, agents); len(fits) == 1 {
		t.editor.Set(fits[0])
	} else if len(fits) > 1 {
		t.view.note(term.Dim, strings.Join(fits, "  "))
	}
}

// submit acts on a line now, or queues it.
func (t *terminalChat) submit(ctx context.Context, line string) {
	command, arg := parseCommand(line)
	name, _ := splitCommand(line)
	canSteer := name == "" && len(t.queued) == 0
	switch {
	case command.name == "/exit":
		t.leave()
	case command.name == "/cancel" && t.working():
		t.interrupt(ctx)
	case len(line) > maxInput:
		t.fail(tooLarge("the line"))
	case t.job != nil, t.events != nil && command.timing == betweenTurns:
		t.queued = append(t.queued, line)
	case command.name == "/undo" && t.ownTurn:
		t.fail(invalid("the agent is in a turn of its own: wait for it, or stop it with Ctrl-C"))
	case command.name != "":
		t.view.prompt(line)
		t.startCommand(ctx, command, arg)
	case t.events == nil:
		t.view.prompt(line)
		t.startMessage(ctx, line)
	case canSteer && t.runner.Steer(ctx, line) == nil:
		t.view.prompt(line)
		t.view.line(term.Dim, "  (the agent sees this at its next step)")
	default: // it may be a command, the agent cannot be steered, or the turn is just ending
		t.queued = append(t.queued, line)
	}
}

func (t *terminalChat) startCommand(ctx context.Context, command chatCommand, arg string) {
	if command.timing == atOnce {
		t.reply(t.carryOut(ctx, command, arg))
		return
	}
	t.startJob(ctx, command.name, func(ctx context.Context) func() {
		reply, err := t.carryOut(ctx, command, arg)
		return func() { t.reply(reply, err) }
	})
}

// startMessage prepares a line as a job, since that may wait for the agent, and then begins its turn.
func (t *terminalChat) startMessage(ctx context.Context, line string) {
	t.startJob(ctx, "working", func(job context.Context) func() {
		m, err := t.compose(job, line)
		return func() {
			switch {
			case err != nil:
				t.fail(err)
			case t.stopping:
				t.reportUnsent([]string{line})
			default:
				t.beginTurn(ctx, m)
			}
		}
	})
}
