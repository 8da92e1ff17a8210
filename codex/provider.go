// Package codex drives OpenAI's Codex CLI through `codex app-server`.
//
// Most programs need only [Provider]. [Client] is the protocol underneath it,
// for a program that holds several conversations on one process or calls
// methods that agentrunner does not.
package codex

import (
	"context"
	"io"
	"runtime"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/agents/codexcli"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/probe"
)

// Provider is the Codex agent. The zero value is ready for use.
type Provider struct {
	// ReasoningSummary is how much of the model's thinking to ask for: "auto",
	// "concise", "detailed" or "none". Empty is the user's own setting, or
	// "auto" if there is none.
	ReasoningSummary string
	// WebSearch leaves the model's web search as the user has configured it at
	// every access level. A search runs at the model's vendor and cannot be put
	// to the host, so by default only [agentrunner.AccessFull] has it.
	WebSearch bool
	// NoSandbox does without Codex's sandbox under [agentrunner.AccessReadOnly],
	// for a container in which it cannot start. Changes are still denied, and a
	// sandbox that the user has set up is still kept.
	NoSandbox bool
	// Config overlays config.toml for the conversation, in that file's shape.
	// The settings that follow from [agentrunner.Options] take precedence.
	Config map[string]any
}

// Info describes Codex.
func (Provider) Info() agentrunner.ProviderInfo {
	return agentrunner.ProviderInfo{
		ID: "codex", Name: "Codex", Command: "codex",
		Install: "npm install -g @openai/codex", Login: "codex login",
	}
}

// Capabilities reports what Codex can do. It tells no cost.
func (Provider) Capabilities() agentrunner.Capabilities {
	return agentrunner.Capabilities{
		Approvals: true, Resume: true, Fork: true, ListSessions: true, History: true,
		ListModels: true, SetModel: true, Effort: true, Steer: true, Images: true,
		MCPStdio: true, MCPHTTP: true, Questions: true, Subagents: true, LiveOutput: true,
		Plan: true, Retract: true, Usage: true, NativeSchema: true,
		RenameSession: true, DeleteSession: true, Rewind: true, Commands: true, Account: true, Call: true,
		RetryTimeout: true, TokenBudget: true, CacheWrites: true, UsageByModel: true, HistoryTimes: true, OwnTurns: true,
	}
}

// Detection says how providers.Detect examines the command.
func (Provider) Detection() probe.Spec { return codexcli.Probe() }

// Launch says how to start the app server.
func (p Provider) Launch(h *agentrunner.Host) (agentrunner.Launch, error) {
	launch := agentrunner.Launch{
		Args:         []string{"app-server", "--listen", "stdio://"},
		ReadsByShell: true,
		LockMessages: []string{"failed to initialize state", "failed to initialize sqlite state"},
	}
	if err := checkArgs(h); err != nil {
		return launch, err
	}
	if o := &h.Options; o.Command == "" && len(o.Wrapper) == 0 {
		if path, err := h.LookPath(p.Info().Command); err == nil {
			launch.Command = nativeBinary(path, runtime.GOOS, runtime.GOARCH)
		}
	}
	launch.Flags = trustFlags(h)
	dependsOnFolder := len(launch.Flags) > 0
	if hasOwnHooks {
		launch.Flags = append(launch.Flags, "-c", guardOverride())
	}
	seal, err := h.WriteFile("seal", nil, false)
	if err != nil {
		return launch, err
	}
	launch.Env = gitEnvironment(h)
	if h.MayShare() {
		// A thread that the host's own call has opened must close at once too.
		launch.Flags = append(launch.Flags, "-c", "thread_unload_delay_secs=0")
		launch.Sharing = &agentrunner.Sharing{Key: startUpFiles(h), InFolder: dependsOnFolder, Common: seal, Subjects: subjects}
	}
	launch.Connect = func(ctx context.Context, conn io.ReadWriteCloser) (agentrunner.Agent, error) {
		if seat := h.Seat(); seat != nil {
			seal = seat.Common.(string)
		}
		// The sandbox cannot hide a file through a link.
		a := &agent{provider: p, host: h, seal: paths.Real(seal), stopsGitStatus: len(launch.Env) > 0}
		a.connect(conn)
		if err := a.greet(ctx); err != nil {
			_ = a.Close()
			return nil, err
		}
		return a, nil
	}
	return launch, nil
}
