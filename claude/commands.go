package claude

import (
	"context"

	"github.com/agentrunner/agentrunner"
)

type slashCommand struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Hint        string   `json:"argumentHint"`
	Aliases     []string `json:"aliases"`
}

// Commands lists names before aliases, and Claude Code's before an untrusted
// project's, since the first of a name is the one that runs.
func (a *agent) Commands(context.Context) ([]agentrunner.Command, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var commands, aliases []agentrunner.Command
	for _, c := range a.commands {
		commands = append(commands, agentrunner.Command{Name: c.Name, Description: c.Description, Hint: c.Hint})
		for _, alias := range c.Aliases {
			aliases = append(aliases, agentrunner.Command{Name: alias, Description: c.Description, Hint: c.Hint})
		}
	}
	commands = append(commands, aliases...)
	if a.text != nil {
		commands = append(commands, a.text.Commands...)
	}
	return commands, nil
}
