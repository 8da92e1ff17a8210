package agentrunner

import (
	"context"
	"slices"
	"strings"
)

// Command is one of the agent's own commands or skills. [AsCommand] runs it.
type Command struct {
	Name        string `json:"name"` // with no slash
	Description string `json:"description,omitempty"`
	// Hint says what may follow the name, such as "[file]".
	Hint string `json:"hint,omitempty"`
}

// Commands returns the agent's commands, sorted by name. It also works during a turn.
func (r *Runner) Commands(ctx context.Context) (commands []Command, err error) {
	err = r.share(ctx, (*connection).send, func(ctx context.Context, conn *connection) (err error) {
		commands, err = conn.commands(ctx)
		return err
	})
	return commands, err
}

func (conn *connection) commands(ctx context.Context) ([]Command, error) {
	lister, err := as[CommandLister](conn, conn.host.conversation.capabilities().Commands, "listing commands")
	if err != nil {
		return nil, err
	}
	listed, err := lister.Commands(ctx)
	var commands []Command
	for _, command := range listed {
		if command.Name = strings.TrimPrefix(command.Name, "/"); command.Name != "" {
			commands = append(commands, command)
		}
	}
	slices.SortStableFunc(commands, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(commands, func(a, b Command) bool { return a.Name == b.Name }), err
}

// checkCommand refuses a command that the agent lacks, and would send to its model.
func (conn *connection) checkCommand(ctx context.Context, p Prompt) error {
	if _, canList := conn.agent.(CommandLister); !canList || !p.Command {
		return nil
	}
	name, isCommand := strings.CutPrefix(strings.Fields(p.Text)[0], "/")
	if !isCommand { // it may hold an "@path"
		return nil
	}
	commands, err := conn.commands(ctx)
	if err == nil && !slices.ContainsFunc(commands, func(c Command) bool { return c.Name == name }) {
		return Errorf(ErrInvalidOptions, "%s has no command /%s", conn.host.conversation.info.ID, oneLine(name))
	}
	return err
}
