package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

// A chatCommand is a line that the chat carries out itself.
type chatCommand struct {
	name string
	// words is what may follow the name; empty if nothing may.
	words, help string
	timing      timing
	// run returns the reply. It is nil for /exit, which each kind of chat handles.
	run func(c *conversation, ctx context.Context, arg string) (string, error)
}

// timing says when a command may run.
type timing int

const (
	atOnce       timing = iota // it takes no time
	besideTurn                 // it waits for the agent, and touches nothing that a turn does
	betweenTurns               // it waits for the running turn to end
)

func chatCommands() []chatCommand {
	says := func(text func(*conversation) string) func(*conversation, context.Context, string) (string, error) {
		return func(c *conversation, _ context.Context, _ string) (string, error) { return text(c), nil }
	}
	return []chatCommand{
		{"/help", "", "show this, and the agent's own commands", besideTurn, (*conversation).help},
		{"/session", "", "show the conversation's id", atOnce, says(func(c *conversation) string { return c.runner.SessionID() })},
		{"/state", "", "show the agent, model, access and usage so far", atOnce, says((*conversation).describe)},
		{"/access", "[LEVEL]", "show the access level, or change it at once", besideTurn, (*conversation).changeAccess},
		{"/plan", "[PROMPT]", "plan one prompt, or turn planning on or off", betweenTurns, says((*conversation).togglePlanning)},
		{"/limits", "", "show the subscription's usage limits", besideTurn, (*conversation).limits},
		{"/diff", "", "show what the last turn did to files", betweenTurns, (*conversation).diff},
		{"/undo", "", "take back the last turn: files and conversation", betweenTurns, (*conversation).undo},
		{"/cwd", "[DIR]", "show the folder, or start afresh in another", betweenTurns, (*conversation).changeDir},
		{"/model", "[NAME [EFFORT]]", "list the models, or change to one", betweenTurns, (*conversation).changeModel},
		{"/new", "", "start a new conversation", betweenTurns, (*conversation).startAfresh},
		{"/cancel", "", "stop the turn", atOnce, says(func(*conversation) string { return "No turn is running." })},
		{"/exit", "", "leave", atOnce, nil},
	}
}

func chatHelp() string {
	text := "In a chat:\n"
	for _, command := range chatCommands() {
		text += helpRow(command.name, command.words, command.help)
	}
	return text + `
  Ctrl-C stops the turn; at an empty prompt it leaves. What you type during a
  turn steers it. Up and Down recall earlier lines, and Alt-Enter breaks a line.
  Tab completes a command, also one of the agent's own. To send a line that
  looks like a command, start it with a space.`
}

func helpRow(name, words, help string) string {
	return strings.TrimRight(fmt.Sprintf("  %-23s %s", name+" "+words, help), " ") + "\n"
}

// parseCommand splits one of the chat's own commands. Its name is empty for any
// other line, and for "/plan PROMPT", which is a turn.
func parseCommand(line string) (command chatCommand, arg string) {
	name, arg := splitCommand(line)
	all := chatCommands()
	i := slices.IndexFunc(all, func(c chatCommand) bool { return c.name == name })
	if isTurn := name == "/plan" && arg != ""; i < 0 || isTurn {
		return chatCommand{}, ""
	}
	if command = all[i]; name == "/cwd" && arg == "" {
		command.timing = atOnce
	}
	return command, arg
}

// commandName matches a first word that may be a command, as a path such as /usr/bin is not.
var commandName = regexp.MustCompile(`^(/[\pL\pN_][\pL\pN_:.-]*)(\s|$)`)

// splitCommand returns a line's leading "/name" and the rest, if it has that form.
func splitCommand(line string) (name, arg string) {
	if m := commandName.FindStringSubmatch(line); m != nil {
		return m[1], strings.TrimSpace(line[len(m[1]):])
	}
	return "", ""
}

func (c *conversation) carryOut(ctx context.Context, command chatCommand, arg string) (string, error) {
	if arg != "" && command.words == "" {
		return "", invalid("%s takes nothing after it: to send the line as text, start it with a space", command.name)
	}
	return command.run(c, ctx, arg)
}

func (c *conversation) help(ctx context.Context, _ string) (string, error) {
	text := chatHelp()
	commands, err := c.agentCommands(ctx)
	if err != nil {
		return text + "\n\nThe agent did not list its commands: " + asError(err).Message, nil
	}
	if len(commands) > 0 {
		text += "\n\nThe agent's own:\n"
	}
	for _, command := range commands {
		text += helpRow("/"+command.Name, clip(oneLine(command.Hint), 30), clip(oneLine(command.Description), 52))
	}
	return strings.TrimSuffix(text, "\n"), nil
}

func (c *conversation) changeAccess(ctx context.Context, level string) (string, error) {
	if level == "" {
		return "Access is " + string(c.access()) + ". /access read-only, ask, edit or full changes it.", nil
	}
	// The level holds even if the agent never confirms it, and /state must say so.
	err := c.runner.SetAccess(context.WithoutCancel(ctx), agentrunner.Access(level))
	agentWasLost := errors.Is(err, agentrunner.ErrTimeout) || errors.Is(err, agentrunner.ErrCrashed) || errors.Is(err, agentrunner.ErrProtocol)
	if err == nil || agentWasLost {
		c.opts.Access = agentrunner.Access(level)
	}
	if agentWasLost {
		failure := *asError(err)
		failure.Message += "; access is now " + level + " all the same"
		return "", &failure
	}
	return "Access is now " + level + ".", err
}

func (c *conversation) togglePlanning() string {
	if c.request.Plan = !c.request.Plan; c.request.Plan {
		return "Planning is on: from the next prompt the agent plans, and changes nothing. /plan turns it off."
	}
	return "Planning is off."
}

func (c *conversation) limits(ctx context.Context, _ string) (string, error) {
	if !c.runner.Capabilities().Account {
		return "This agent does not tell its limits.", nil
	}
	account, err := c.runner.Account(ctx)
	return describeAccount(account), err
}

func (c *conversation) changeDir(ctx context.Context, path string) (string, error) {
	if path == "" {
		return c.dirName(), nil
	}
	if c.request.isRemote() {
		return c.restart(ctx, path)
	}
	if strings.HasPrefix(filepath.ToSlash(path)+"/", "~/") { // no shell has seen the line
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.opts.Dir, path)
	}
	return c.restart(ctx, path)
}

func (c *conversation) startAfresh(ctx context.Context, _ string) (string, error) {
	return c.restart(ctx, c.opts.Dir)
}

func (c *conversation) restart(ctx context.Context, path string) (string, error) {
	dir, err := c.request.agentDir(path)
	if err != nil {
		return "", err
	}
	opts, reply := c.opts, "New conversation in "+cmp.Or(dir, farSideDir)
	if opts.TrustProject && dir != opts.Dir {
		opts.TrustProject = false
		reply += "\n--trust-project was for the folder before, and no longer applies."
	}
	opts.Dir, opts.SessionID, opts.Fork = dir, "", false
	return reply, c.open(ctx, opts)
}

func (c *conversation) changeModel(ctx context.Context, arg string) (string, error) {
	words := strings.Fields(arg)
	switch {
	case len(words) == 0:
		return c.listModels(ctx)
	case len(words) > 2:
		return "", invalid("/model takes a name and, if you like, an effort")
	}
	if err := c.runner.SetModel(ctx, words[0]); err != nil {
		return "", err
	}
	c.opts.Model, c.model = words[0], words[0]
	if len(words) == 2 {
		if err := c.runner.SetEffort(ctx, words[1]); err != nil {
			return "", invalid("the model is now %s, but its effort is unchanged: %s", words[0], asError(err).Message)
		}
		c.opts.Effort = words[1]
	}
	return "The model is now " + join(c.model, c.opts.Effort), nil
}

func (c *conversation) listModels(ctx context.Context) (string, error) {
	models, err := c.runner.Models(ctx)
	if errors.Is(err, agentrunner.ErrUnsupported) {
		return "The model is " + c.modelName() + ". This agent does not list its models.", nil
	}
	var b strings.Builder
	for _, m := range models {
		mark := " "
		if current := cmp.Or(c.opts.Model, c.model); m.ID == current || current == "" && m.Default {
			mark = "*"
		}
		b.WriteString(strings.TrimRight(fmt.Sprintf("%s %-28s %s", mark, m.ID, strings.Join(m.Efforts, " ")), " ") + "\n")
	}
	return b.String() + "The model is " + c.modelName() + ". /model NAME [EFFORT] changes it.", err
}

func (c *conversation) modelName() string {
	return cmp.Or(c.model, c.opts.Model, "the agent's default")
}

func (c *conversation) access() agentrunner.Access {
	return cmp.Or(c.opts.Access, agentrunner.AccessReadOnly)
}

func (c *conversation) describe() string {
	access, work := string(c.access()), ""
	if c.request.Plan {
		access = join(access, "planning")
	}
	if c.runner.Status().State == agentrunner.StateBackground {
		work = "\nThe agent has work in the background, which leaving would cut off."
	}
	return fmt.Sprintf("provider  %s\nmodel     %s\nfolder    %s\naccess    %s\nsession   %s\nusage     %s%s",
		c.opts.Provider.Info().ID, join(c.modelName(), c.opts.Effort), c.dirName(), access, c.runner.SessionID(),
		join(count(c.turns, "turn"), describeUsage(c.usage)), work)
}
