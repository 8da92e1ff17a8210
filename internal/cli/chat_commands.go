package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
)

const chatHelp = `In a chat:
  /help                   show this
  /session                show the conversation's id
  /state                  show the agent, model, access and usage so far
  /cwd [DIR]              show the folder, or start afresh in another
  /model [NAME [EFFORT]]  list the models, or change to one
  /new                    start a new conversation
  /cancel                 stop the turn
  /exit                   leave

  Ctrl-C stops the turn; at an empty prompt it leaves. What you type during a
  turn steers it. Up and Down recall earlier lines, and Alt-Enter breaks a line.
  To send a line that looks like a command, start it with a space.`

func chatCommands() []string {
	return []string{"/help", "/session", "/state", "/cwd", "/model", "/new", "/cancel", "/exit"}
}

// parseCommand splits one of the chat's own commands. The name is empty for any
// other line.
func parseCommand(line string) (name, arg string) {
	if words := strings.Fields(line); len(words) > 0 && line[0] == '/' && slices.Contains(chatCommands(), words[0]) {
		return words[0], strings.TrimSpace(line[len(words[0]):])
	}
	return "", ""
}

// needsAgent reports whether a command takes time, and must wait for the turn.
func needsAgent(name, arg string) bool {
	return name == "/model" || name == "/new" || name == "/cwd" && arg != ""
}

// command carries out any command but /exit, and returns the reply.
func (c *conversation) command(ctx context.Context, name, arg string) (string, error) {
	switch {
	case name == "/model":
		return c.changeModel(ctx, strings.Fields(arg))
	case name == "/cwd" && arg != "":
		if strings.HasPrefix(filepath.ToSlash(arg)+"/", "~/") { // no shell has seen the line
			home, err := os.UserHomeDir()
			if err != nil {
				return "", err
			}
			arg = home + arg[1:]
		}
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(c.opts.Dir, arg)
		}
		return c.restart(ctx, arg)
	case arg != "":
		return "", invalid("%s takes nothing after it: to send the line as text, start it with a space", name)
	case name == "/cwd":
		return c.opts.Dir, nil
	case name == "/new":
		return c.restart(ctx, c.opts.Dir)
	case name == "/session":
		return c.runner.SessionID(), nil
	case name == "/state":
		return c.describe(), nil
	case name == "/cancel":
		return "No turn is running.", nil
	}
	return chatHelp, nil
}

func (c *conversation) restart(ctx context.Context, path string) (string, error) {
	dir, err := resolveDir(path)
	if err != nil {
		return "", err
	}
	opts, reply := c.opts, "New conversation in "+dir
	if opts.TrustProject && dir != opts.Dir {
		opts.TrustProject = false
		reply += "\n--trust-project was for the folder before, and no longer applies."
	}
	opts.Dir, opts.SessionID, opts.Fork = dir, "", false
	return reply, c.open(ctx, opts)
}

func (c *conversation) changeModel(ctx context.Context, words []string) (string, error) {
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
	return fmt.Sprintf("provider  %s\nmodel     %s\nfolder    %s\naccess    %s\nsession   %s\nusage     %s",
		c.opts.Provider.Info().ID, join(c.modelName(), c.opts.Effort), c.opts.Dir, c.access(), c.runner.SessionID(),
		join(count(c.turns, "turn"), describeUsage(c.usage)))
}
