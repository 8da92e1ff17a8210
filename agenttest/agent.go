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
	"encoding/json"
	"errors"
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
// crash, and a turn that finds the script used up fails. Under a RetryTimeout, a
// failure that can pass is tried again: with the next step, or else for ever.
//
// It keeps its conversations in memory, to list, read, rename, delete and rewind.
// Set its fields before it is used.
type Agent struct {
	// Delay is a pause before each word and each tool's result, so that people
	// can watch.
	Delay time.Duration
	// Commands are the agent's own. NewAgent gives it "compact". The script answers them.
	Commands []agentrunner.Command
	// CallUsage is added for each model call to the usage, which otherwise counts
	// words as tokens. With a CostUSD here, the agent takes a budget of cost.
	CallUsage agentrunner.Usage
	// OnCall answers [agentrunner.Runner.Call]. If it is nil, each call is refused.
	OnCall func(method string, params json.RawMessage) (result any, err error)

	archive archive

	mu       sync.Mutex // guards the fields below
	script   []Step
	prompts  []string
	received []Received
	account  agentrunner.Account
	latest   *scriptedSession // the one that was opened last, until it is closed
}

// Received is a prompt as an [Agent] got it.
type Received struct {
	agentrunner.Prompt
	// Access is the level that was in force.
	Access agentrunner.Access
	// Options are those of the runner, with their defaults filled in.
	Options agentrunner.Options
}

// NewAgent returns an agent that follows steps, over as many turns as they make.
func NewAgent(steps ...Step) *Agent {
	return &Agent{
		script:   slices.Clone(steps),
		Commands: []agentrunner.Command{{Name: "compact", Description: "Summarize the conversation"}},
	}
}

// Returns gives a tool call its output and, for a command, its exit status; any
// other tool fails if that is not 0. Only an [Agent] uses them: behind a [Model]
// the tool really runs.
func (s Step) Returns(output string, exitCode int) Step {
	s.output, s.exitCode = output, exitCode
	return s
}

// IfDenied gives a tool call the steps that end its turn if the call is denied, in
// place of those that follow it. Only an [Agent] uses them.
func (s Step) IfDenied(steps ...Step) Step {
	s.ifDenied = steps
	return s
}

// Completed marks the first n items of a [Plan] as completed, and the next as in
// progress. Only an [Agent] uses it.
func (s Step) Completed(n int) Step {
	s.done = n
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

// Received returns the prompts that the agent has been sent, with their attachments.
func (a *Agent) Received() []Received {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.received)
}

// SetAccount changes the agent's account. The runner that was started last gets a
// limits event.
func (a *Agent) SetAccount(account agentrunner.Account) {
	a.mu.Lock()
	a.account = account
	a.mu.Unlock()
	if s, err := a.latestSession(); err == nil {
		s.currentTurn().Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventLimits, Account: &account})
	}
}

// SetWorking says whether the runner that was started last has work going on in the
// background. It fails if that runner has no live agent.
func (a *Agent) SetWorking(working bool) error {
	s, err := a.latestSession()
	if err == nil {
		s.host.SetWorking(working)
	}
	return err
}

// StartTurn makes the agent start a turn by itself, on the runner that was started
// last. The turn follows steps while StartTurn returns, and goes to OnBackground.
// It fails if that runner has no live agent.
func (a *Agent) StartTurn(steps ...Step) error {
	s, err := a.latestSession()
	if err == nil {
		s.startOwnTurn(steps)
	}
	return err
}

func (a *Agent) latestSession() (*scriptedSession, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest == nil {
		return nil, errors.New("agenttest: no runner has the agent open")
	}
	return a.latest, nil
}

// Info names the provider "scripted".
func (a *Agent) Info() agentrunner.ProviderInfo {
	return agentrunner.ProviderInfo{ID: "scripted", Name: "Scripted agent"}
}

// Capabilities has all but the list of models, retractions and a native schema.
func (a *Agent) Capabilities() agentrunner.Capabilities {
	return agentrunner.Capabilities{
		Approvals: true, Resume: true, Fork: true, SetModel: true, Effort: true, Steer: true, Images: true, Commands: true,
		MCPStdio: true, MCPHTTP: true, Questions: true, Subagents: true, LiveOutput: true, Plan: true, Usage: true,
		ListSessions: true, History: true, HistoryTimes: true, RenameSession: true, DeleteSession: true, Rewind: true,
		Account: true, RetryTimeout: true, TokenBudget: true, Call: true, UsageByModel: true, OwnTurns: true,
		Cost: a.CallUsage.CostUSD > 0, CostBudget: a.CallUsage.CostUSD > 0, CacheWrites: a.CallUsage.CacheWriteTokens > 0,
	}
}

// Launch starts no process.
func (a *Agent) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	connect := func(context.Context, io.ReadWriteCloser) (agentrunner.Agent, error) {
		return newScriptedSession(a, h), nil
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
