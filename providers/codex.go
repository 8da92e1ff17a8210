package providers

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/codex"
)

// Codex returns the provider "codex": OpenAI's Codex CLI, through its app server.
func Codex() agentrunner.Provider { return codex.Provider{} }
