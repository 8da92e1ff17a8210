package piagent

import (
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// ownFlags choose the trust, the conversation or the model, as the host's options do.
var ownFlags = []string{
	"--approve", "-a", "--no-approve", "-na",
	"--session", "--session-id", "--fork", "--continue", "-c", "--resume", "-r",
	"--provider", "--model", "--thinking", "--print", "-p",
}

// checkArgs refuses the host's words for pi that would be overridden, or would
// take pi out of its RPC mode.
func checkArgs(h *agentrunner.Host, args []string) error {
	if mode := flagValue(args, "--mode"); mode != "" && mode != "rpc" {
		return adapter.RefuseFlags(h, "--mode")
	}
	return adapter.RefuseFlags(h, ownFlags...)
}

// flagValue returns the value that pi takes for a flag with these names: the last.
func flagValue(args []string, names ...string) (value string) {
	for i, arg := range args {
		if slices.Contains(names, arg) && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

func hasFlag(args []string, names ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(names, arg) })
}
