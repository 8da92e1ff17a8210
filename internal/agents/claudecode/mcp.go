package claudecode

import (
	"strings"

	"github.com/agentrunner/agentrunner/internal/adapter"
)

// NeverSet is a variable that must be unset, so that it expands to a default.
const NeverSet = "AGENTRUNNER_NEVER_SET"

// MCPFormat is how Claude Code takes the host's servers.
var MCPFormat = adapter.MCPFormat{
	Stdio: adapter.MCPServer{Type: "stdio"}, HTTP: adapter.MCPServer{Type: "http"},
	Escape: literal, EscapeEnv: literal,
	EscapeHeader: func(text string) string { return literal(literal(text)) }, // expanded again when it connects
}

// literal keeps Claude Code from expanding ${VAR} in an MCP server's settings.
// It has no escape, but it does not look again at what a variable expands to.
func literal(text string) string {
	return strings.ReplaceAll(text, "${", "${"+NeverSet+":-$}{")
}
