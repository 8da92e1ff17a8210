package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/checkpoint"
)

// A message is a line of the user's, ready for the agent.
type message struct {
	text          string
	plan, command bool
	// before is the folder as the turn finds it, or else warning may say why it is not saved.
	before  checkpoint.ID
	warning string
}

// compose does all that may take time before a line's turn can start.
func (c *conversation) compose(ctx context.Context, line string) (message, error) {
	m, err := c.interpret(ctx, line)
	if err == nil {
		m.before, m.warning = c.checkpoint(ctx)
	}
	return m, err
}

// interpret reads a line that is none of the chat's own commands.
func (c *conversation) interpret(ctx context.Context, line string) (message, error) {
	m := message{text: line, plan: c.request.Plan}
	name, arg := splitCommand(line)
	switch name {
	case "":
		return m, nil
	case "/plan":
		return message{text: arg, plan: true}, nil
	}
	commands, err := c.agentCommands(ctx)
	m.command = slices.ContainsFunc(commands, func(command agentrunner.Command) bool { return "/"+command.Name == name })
	// With words after it, as in "/tmp is full", an unknown name is taken for text.
	if err == nil && !m.command && arg == "" {
		err = invalid("there is no such command as %s: /help lists them. To send it as text, start it with a space.", name)
	}
	return m, err
}

// send starts a turn. The caller passes each of its events to observe, and then calls endTurn.
func (c *conversation) send(ctx context.Context, m message) (<-chan agentrunner.CodingAgentEvent, error) {
	var with []agentrunner.PromptOption
	hadAttachments := len(c.attachments) > 0 && !m.command
	if m.command {
		with = append(with, agentrunner.AsCommand())
	} else {
		with, c.attachments = c.attachments, nil
	}
	if m.plan {
		with = append(with, agentrunner.AsPlan())
	}
	c.saved = false
	c.warnOf(m.warning)
	events, err := c.runner.Stream(ctx, m.text, with...)
	if err == nil {
		c.undoLog.turns = append(c.undoLog.turns, loggedTurn{before: m.before})
	} else if hadAttachments { // kept, one that is refused would fail every prompt
		c.warn("the files of --attach and --image were not sent, and will not go with the next prompt")
	}
	return events, err
}

// agentCommands returns the agent's commands that the chat's own do not hide.
func (c *conversation) agentCommands(ctx context.Context) ([]agentrunner.Command, error) {
	if !c.runner.Capabilities().Commands {
		return nil, nil
	}
	commands, err := c.runner.Commands(ctx)
	return slices.DeleteFunc(commands, func(command agentrunner.Command) bool {
		own, _ := parseCommand("/" + command.Name)
		return own.name != ""
	}), err
}

// completions returns the names of the commands that start with a prefix.
func completions(prefix string, agents []agentrunner.Command) (names []string) {
	for _, command := range chatCommands() {
		names = append(names, command.name)
	}
	for _, command := range agents {
		names = append(names, "/"+command.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}
