package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/transform"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
	"github.com/agentrunner/agentrunner/providers"
)

func (a *app) chat(ctx context.Context, args []string) error {
	c := new(conversation)
	var resume bool
	_, err := a.parse(usage{
		name: "chat",
		about: `Holds a conversation in the terminal, and asks before the agent changes
anything. From a pipe it takes one line per turn, and nobody is asked.`,
		groups: append(c.request.flags("ask", "each turn"), flagGroup{"Chat", []flag{
			{"continue", "", "reopen this folder's latest conversation", toggle(&resume)},
			{"no-undo", "", "keep no copies of the files for /diff and /undo", toggle(&c.noUndo)},
			a.jsonFlag("print each event as a line of JSON"),
		}}),
		epilogue: chatHelp(),
	}, args)
	if err != nil {
		return err
	}
	if c.request.Dir, err = c.request.agentDir(c.request.Dir); err != nil {
		return err
	}
	if resume {
		if err := c.request.continueLatest(); err != nil {
			return err
		}
	}
	if c.attachments, err = c.request.load(ctx); err != nil {
		return err
	}
	if c.opts, err = c.request.options(ctx); err != nil {
		return err
	}
	defer c.close()
	if term.IsTerminal(a.stdin) {
		for _, display := range []*stream{a.stdout, a.stderr} {
			if display.capable {
				return a.chatInTerminal(ctx, c, display)
			}
		}
	}
	return a.chatFromPipe(ctx, c)
}

// resolveDir returns the one name by which a folder's state is kept.
func resolveDir(path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return "", invalid("there is no folder %q", path)
	}
	return dir, nil
}

// continueLatest points the request at its folder's latest conversation.
func (r *request) continueLatest() error {
	if r.SessionID != "" {
		return invalid("give --continue or --resume, not both")
	}
	if r.isRemote() {
		return invalid(`--continue knows only this machine's folders: with --via, use --resume and an id from "agentrunner sessions"`)
	}
	saved, err := loadState(r.Dir)
	if err != nil {
		return err
	}
	if r.Provider != "" {
		p, err := providers.Lookup(r.Provider)
		if err != nil {
			return err
		}
		if p.Info().ID != saved.Provider {
			return invalid("the latest chat in this folder was with %s, not %s: leave out --provider, or use --resume", saved.Provider, p.Info().ID)
		}
	}
	r.Provider, r.SessionID = saved.Provider, saved.SessionID
	if r.Model == "" {
		r.Model, r.Effort = saved.Model, cmp.Or(r.Effort, saved.Effort)
	}
	return nil
}

// A conversation is what chat holds, in a terminal or from a pipe.
type conversation struct {
	request     request
	opts        agentrunner.Options
	attachments []agentrunner.PromptOption // for the first prompt
	runner      *agentrunner.Runner
	// warn tells the user of a problem that does not end the chat.
	warn func(string)

	noUndo  bool
	undoLog undoLog

	model string // as the agent reported it
	turns int
	usage agentrunner.Usage
	// saved means that this turn is in the state file, or could not be put there.
	saved bool
}

// open starts an agent. The one before it goes on if that fails.
func (c *conversation) open(ctx context.Context, opts agentrunner.Options) error {
	runner, err := agentrunner.NewRunner(ctx, opts)
	if err != nil {
		return err
	}
	c.close()
	c.runner, c.opts, c.model, c.turns, c.usage = runner, opts, "", 0, agentrunner.Usage{}
	c.undoLog = undoLog{}
	return nil
}

func (c *conversation) close() {
	if c.runner != nil {
		_ = c.runner.Close()
	}
}

func (c *conversation) observe(e agentrunner.CodingAgentEvent) {
	switch e.Type {
	case agentrunner.EventSession:
		c.model, c.saved = e.Model, false
	case agentrunner.EventTextDelta, agentrunner.EventThinkingStart, agentrunner.EventToolStart:
		// Not sooner: an agent stores a conversation only once it has answered,
		// and a failed start must not displace the last good one.
		c.save()
	case agentrunner.EventDone, agentrunner.EventError:
		c.count(e)
	}
}

// count adds the last event of a turn to the totals.
func (c *conversation) count(end agentrunner.CodingAgentEvent) {
	c.turns++
	if end.Usage != nil {
		c.usage = c.usage.Add(*end.Usage)
	}
}

func (c *conversation) save() {
	if c.saved || c.request.isRemote() {
		return
	}
	c.saved = true
	state := chatState{Cwd: c.opts.Dir, Provider: c.opts.Provider.Info().ID, SessionID: c.runner.SessionID(), Model: c.opts.Model, Effort: c.opts.Effort}
	if err := state.save(); err != nil {
		c.warn(fmt.Sprintf("--continue will not find this conversation: %v", err))
	}
}

// chatFromPipe takes one line per turn, and stops at the first failure.
func (a *app) chatFromPipe(ctx context.Context, c *conversation) error {
	c.warn = a.warn
	if err := c.open(ctx, c.opts); err != nil {
		return err
	}
	show := a.newOutput(&c.opts)
	input := bufio.NewScanner(transform.NewReader(a.stdin, textDecoder()))
	input.Buffer(nil, maxInput+len("\r\n"))
	for n := 1; ; n++ {
		line, err := unlessCanceled(ctx, func() (string, error) {
			if !input.Scan() {
				return "", cmp.Or(input.Err(), io.EOF)
			}
			return input.Text(), checkText("stdin", n, input.Bytes())
		})
		switch command, arg := parseCommand(line); {
		case errors.Is(err, bufio.ErrTooLong) || len(line) > maxInput:
			return tooLarge(fmt.Sprintf("line %d of stdin", n))
		case errors.Is(err, io.EOF) || command.name == "/exit":
			return nil
		case err != nil:
			return err
		case command.name != "":
			reply, err := c.carryOut(ctx, command, arg)
			if err != nil {
				return err
			}
			a.stderr.Print(term.Plain, reply+"\n")
		case !isBlank(line):
			if err := c.runTurn(ctx, line, show); err != nil {
				return err
			}
		}
	}
}

func (c *conversation) runTurn(ctx context.Context, line string, show output) error {
	m, err := c.compose(ctx, line)
	if err != nil {
		return err
	}
	turn, cancel := c.request.withTimeout(ctx)
	defer cancel()
	err = output(func(e agentrunner.CodingAgentEvent) {
		c.observe(e)
		show(e)
	}).turn(c.send(turn, m))
	if err == nil {
		c.warnOf(c.endTurn(ctx))
	}
	return err
}

func (c *conversation) warnOf(problem string) {
	if problem != "" {
		c.warn(problem)
	}
}
