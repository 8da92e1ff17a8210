package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
)

// A client is a warm conversation with an agent, through one of the contenders.
type client interface {
	// turn sends a prompt, and passes see the text, the thinking and the tool
	// results until the turn has ended.
	turn(ctx context.Context, prompt string, see func(text string)) error
	io.Closer
}

// An opener starts an agent.
type opener func(context.Context, agentrunner.Options) (client, error)

// expect takes a turn whose text must be want, and returns when its first piece came.
func expect(ctx context.Context, c client, prompt, want string) (first time.Time, err error) {
	var wrong error
	rest := want
	err = c.turn(ctx, prompt, func(text string) {
		if first.IsZero() {
			first = time.Now()
		}
		var fits bool
		if rest, fits = strings.CutPrefix(rest, text); !fits && wrong == nil {
			wrong = fmt.Errorf("the text is not whole: got %.40q at byte %d, want %.40q", text, len(want)-len(rest), rest)
		}
	})
	if wrong == nil && rest != "" {
		wrong = fmt.Errorf("the text is not whole: %d of its %d bytes arrived", len(want)-len(rest), len(want))
	}
	return first, cmp.Or(err, wrong)
}

// turnCost returns a contender that measures a turn whose text must be want.
func turnCost(ctx context.Context, c client, prompt, want string) contender {
	return costOf(func() error {
		_, err := expect(ctx, c, prompt, want)
		return err
	})
}

// ours is agentrunner, through its public API.
type ours struct{ *agentrunner.Runner }

func openOurs(ctx context.Context, opts agentrunner.Options) (client, error) {
	r, err := agentrunner.NewRunner(ctx, opts)
	return ours{r}, err
}

func (c ours) turn(ctx context.Context, prompt string, see func(string)) error {
	events, err := c.Stream(ctx, prompt)
	if err != nil {
		return err
	}
	for e := range events {
		switch e.Type {
		case agentrunner.EventTextDelta, agentrunner.EventThinkingDelta:
			see(e.Text)
		case agentrunner.EventToolEnd:
			see(e.Output)
		case agentrunner.EventError:
			err = e.Error
		}
	}
	return err
}

// withPair opens a conversation through agentrunner and one through another
// client, for the time that f runs.
func withPair(ctx context.Context, opts agentrunner.Options, openOther opener, f func(us, other client) error) error {
	us, err := openOurs(ctx, opts)
	if err != nil {
		return err
	}
	defer us.Close()
	other, err := openOther(ctx, opts)
	if err != nil {
		return err
	}
	defer other.Close()
	return f(us, other)
}

// A child is a process with pipes, started in the plainest way.
type child struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.Reader
}

func startChild(cmd *exec.Cmd) (*child, error) {
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	return &child{cmd, stdin, stdout}, cmd.Start()
}

// Close ends the input and waits for the exit. It gives the process the time
// that a runner would.
func (c *child) Close() error {
	c.stdin.Close()
	defer time.AfterFunc(3*time.Second, func() { _ = c.cmd.Process.Kill() }).Stop()
	_, _ = io.Copy(io.Discard, c.stdout)
	return c.cmd.Wait()
}
