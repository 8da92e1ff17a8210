package claude

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// refusedFlags are those that a host's arguments may not hold.
var refusedFlags = []string{
	// The access level.
	"--permission-mode", "--permission-prompt-tool", "--permission-prompts", "--setting-sources", "--project-config-root",
	"--dangerously-skip-permissions", "--allow-dangerously-skip-permissions",
	// The protocol.
	"--input-format", "--output-format", "--initialize-fields", "--thinking-display", "--sdk-url",
	// The conversation.
	"--session-id", "--resume", "-r", "--continue", "-c", "--fork-session", "--resume-session-at", "--from-pr", "--teleport",
	"--model", "--effort", "--json-schema", "--append-system-prompt", "--append-system-prompt-file",
	// Where it runs.
	"--worktree", "-w", "--tmux", "--background", "--bg", "--cloud", "--environment", "--desktop", "--remote-control",
}

func (p Provider) checkArgs(h *agentrunner.Host) error {
	if err := adapter.RefuseFlags(h, refusedFlags...); err != nil {
		return err
	}
	if adapter.RefuseFlags(h, "--settings") != nil {
		return agentrunner.Errorf(agentrunner.ErrUnsupported,
			"claude does not support the argument --settings, since agentrunner sends settings itself: use claude.Provider.Settings")
	}
	if p.MaxTurns > 0 {
		return adapter.RefuseFlags(h, "--max-turns")
	}
	return nil
}
