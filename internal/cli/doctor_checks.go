package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
)

// The doctor's prompts. Each answer is a random code that can reach the model
// only by the way that is being checked.
const (
	askStreaming = "Without using any tool, write the numbers from one to thirty as words. For later: my locker is "
	askSystem    = "What is the build label in your instructions? Reply with the label alone."
	askSkill     = "Use the release-name skill: read it, and reply with the release name alone."
	askMCP       = "Call the ticket tool of the doctor MCP server, and reply with its result alone."
	askEndless   = "Without using any tool, write a story of 2000 words about a lighthouse."
	askAfter     = "Drop the story. Reply with the word ready."
	askResume    = "Which locker did I say is mine? Reply with its name alone."
)

var errNotOffered = errors.New("the agent does not offer it")

// A wrongAnswer is a turn that worked but did not show what was checked.
type wrongAnswer string

func (w wrongAnswer) Error() string { return string(w) }

type check struct {
	name     string
	run      func(context.Context) error
	required bool
}

// An exam is one conversation in which an agent shows what works.
type exam struct {
	opts   agentrunner.Options
	runner *agentrunner.Runner
	// notices are kept because one often says why a later check fails.
	notices []string
	// saidToAsk is the user's word that the agent asks first, and requests counts those.
	saidToAsk bool
	requests  atomic.Int32

	locker, label, release, ticket string
}

func newExam(opts agentrunner.Options, scratch string) (*exam, error) {
	code := func(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }
	x := &exam{opts: opts, locker: code("locker"), label: code("build"), release: code("codename"), ticket: code("number")}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this program's own file, which is the MCP server: %w", err)
	}
	x.opts.Dir = filepath.Join(scratch, "project")
	skills := filepath.Join(scratch, "skills")
	if isUnknownAgent(opts) {
		x.opts.Access, x.opts.OnPermission = agentrunner.AccessAsk, x.decide
		skills = filepath.Join(x.opts.Dir, "skills") // it may ask about another folder in a way of its own
	}
	skill := filepath.Join(skills, "release-name", "SKILL.md")
	if err := writeFile(skill, "---\nname: release-name\ndescription: Gives the release name.\n---\nThe release name is "+x.release+".\n"); err != nil {
		return nil, err
	}
	x.opts.Skills = []agentrunner.Skill{{Path: skill}}
	x.opts.SystemPrompt = "The build label is " + x.label + ". Tell it to the user when asked."
	if opts.Provider.Capabilities().MCPStdio {
		x.opts.MCPServers = []agentrunner.MCPServer{{Name: doctorServerName, Command: self, Args: []string{doctorServerCommand, x.ticket}}}
	}
	return x, os.MkdirAll(x.opts.Dir, 0o700)
}

func (x *exam) checks() []check {
	checks := []check{
		{"start", x.start, true},
		{"streaming", x.streaming, true},
		{"system prompt", func(ctx context.Context) error { return x.expect(ctx, askSystem, x.label, "the system prompt") }, false},
		{"skill", func(ctx context.Context) error { return x.expect(ctx, askSkill, x.release, "the skill") }, false},
		{"MCP", x.mcp, false},
		{"cancel", x.cancel, false},
		{"resume", x.resume, false},
	}
	if isUnknownAgent(x.opts) {
		checks = append(checks, x.askingChecks()...)
	}
	return checks
}

func (x *exam) start(ctx context.Context) (err error) {
	x.runner, err = agentrunner.NewRunner(ctx, x.opts)
	return err
}

func (x *exam) close() {
	if x.runner != nil {
		_ = x.runner.Close()
	}
}

// ask runs a turn, calls onText for each piece of its text, and returns its
// last event.
func (x *exam) ask(ctx context.Context, prompt string, onText func()) (last agentrunner.CodingAgentEvent, err error) {
	err = output(func(e agentrunner.CodingAgentEvent) {
		last = e
		if e.Type == agentrunner.EventTextDelta {
			onText()
		} else if e.Code == agentrunner.NoticeMCPFailed {
			x.notices = append(x.notices, e.Text)
		}
	}).turn(x.runner.Stream(ctx, prompt))
	return last, err
}

func (x *exam) expect(ctx context.Context, prompt, code, from string) error {
	done, err := x.ask(ctx, prompt, func() {})
	if err == nil && !strings.Contains(strings.ToLower(done.Output), code) {
		return wrongAnswer(fmt.Sprintf("the answer lacks %q from %s; it was %q", code, from, clip(done.Output, 120)))
	}
	return err
}

func (x *exam) streaming(ctx context.Context) error {
	pieces := 0
	_, err := x.ask(ctx, askStreaming+x.locker+".", func() { pieces++ })
	if err == nil && pieces < 2 {
		return wrongAnswer("the answer came in " + count(pieces, "piece") + ", not token by token")
	}
	return err
}

func (x *exam) mcp(ctx context.Context) error {
	if x.opts.MCPServers == nil {
		return errNotOffered
	}
	err := x.expect(ctx, askMCP, x.ticket, "the MCP tool")
	if err != nil && len(x.notices) > 0 {
		return wrongAnswer(x.notices[0])
	}
	return err
}

func (x *exam) cancel(ctx context.Context) error {
	// Interrupt fails only when ctx ends, which the turn reports too.
	done, err := x.ask(ctx, askEndless, func() { _ = x.runner.Interrupt(ctx) })
	if err != nil {
		return err
	}
	if done.StopReason != agentrunner.StopInterrupted {
		return wrongAnswer(fmt.Sprintf("the turn ended as %q before it could be stopped", done.StopReason))
	}
	return x.expect(ctx, askAfter, "ready", "the prompt after the cancel")
}

func (x *exam) resume(ctx context.Context) error {
	if !x.runner.Capabilities().Resume {
		return errNotOffered
	}
	x.opts.SessionID = x.runner.SessionID()
	x.close()
	if err := x.start(ctx); err != nil {
		return err
	}
	return x.expect(ctx, askResume, x.locker, "the first process's conversation")
}
