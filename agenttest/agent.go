// Package agenttest lets a program that uses agentrunner test itself without an
// account, a network or a bill.
//
// Both of its doubles follow a script of [Step] values. An [Agent] is a provider
// that needs no CLI at all. A [Model] stands in for the model behind a real CLI,
// which a [Home] points at it, so that the CLI's tools and permissions are real.
// [CheckEvents] checks a turn of any provider against the event rules.
package agenttest

import (
	"context"
	"crypto/rand"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/agentrunner/agentrunner"
)

// An Agent is a provider that plays a script inside the test's own process. Its
// tools only pretend: they run nothing and change no file. They do ask for
// permission, so the host's access level and handlers work as with a real agent.
//
// [Fail] ends a turn with the error for that status, [Disconnect] ends it as a
// crash, and a turn that finds the script used up fails.
type Agent struct {
	// Delay is a pause before each word and each tool's result, so that people
	// can watch. Set it before the agent is used.
	Delay time.Duration

	mu      sync.Mutex
	script  []Step
	prompts []string
}

// NewAgent returns an agent that follows steps, over as many turns as they make.
func NewAgent(steps ...Step) *Agent { return &Agent{script: slices.Clone(steps)} }

// Returns gives a tool call its output and, for a command, its exit status; any
// other tool fails if that is not 0. Only an [Agent] uses them: behind a [Model]
// the tool really runs.
func (s Step) Returns(output string, exitCode int) Step {
	s.output, s.exitCode = output, exitCode
	return s
}

// Queue adds steps to the end of the script.
func (a *Agent) Queue(steps ...Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.script = append(a.script, steps...)
}

// Prompts returns the prompts and steering texts that the agent has been sent.
func (a *Agent) Prompts() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.prompts)
}

// Info names the provider "scripted".
func (a *Agent) Info() agentrunner.ProviderInfo {
	return agentrunner.ProviderInfo{ID: "scripted", Name: "Scripted agent"}
}

// Capabilities has all but the stored conversations and the list of models.
func (a *Agent) Capabilities() agentrunner.Capabilities {
	return agentrunner.Capabilities{
		Approvals: true, Resume: true, Fork: true, SetModel: true, Effort: true, Steer: true, Images: true, Commands: true,
		MCPStdio: true, MCPHTTP: true, Questions: true, Subagents: true, LiveOutput: true, Plan: true, Usage: true,
	}
}

// Launch starts no process.
func (a *Agent) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	connect := func(context.Context, io.ReadWriteCloser) (agentrunner.Agent, error) {
		return scriptedSession{a, h}, nil
	}
	return agentrunner.Launch{InProcess: true, Connect: connect}, nil
}

func (a *Agent) hear(text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prompts = append(a.prompts, text)
}

// nextTurn takes one turn's steps off the script.
func (a *Agent) nextTurn() (steps []Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.script) > 0 && (steps == nil || steps[len(steps)-1].isTool()) {
		var reply []Step
		reply, a.script = nextReply(a.script)
		steps = append(steps, reply...)
	}
	return steps
}

type scriptedSession struct {
	agent *Agent
	host  *agentrunner.Host
}

func (s scriptedSession) Open(context.Context) (agentrunner.Session, error) {
	session := agentrunner.Session{ID: s.host.Options.SessionID, Model: s.host.Options.Model}
	if session.ID == "" || s.host.Options.Fork {
		session.ID = "scripted-" + rand.Text()
	}
	return session, nil
}

func (s scriptedSession) Prompt(ctx context.Context, t *agentrunner.Turn, p agentrunner.Prompt) (agentrunner.Outcome, error) {
	s.agent.hear(p.Text)
	steps := s.agent.nextTurn()
	if steps == nil {
		return agentrunner.Outcome{}, agentrunner.Errorf(agentrunner.ErrProvider, "the agent's script has no steps left for this turn")
	}
	play := performance{agent: s.agent, turn: t, usage: agentrunner.Usage{InputTokens: int64(len(words(p.Text)))}}
	return play.run(ctx, steps, "")
}

func (scriptedSession) Configure(context.Context, string, string) error { return nil }

func (scriptedSession) Close() error { return nil }
