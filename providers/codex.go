package providers

import "github.com/agentrunner/agentrunner"

// Codex returns the provider "codex".
func Codex() agentrunner.Provider { return pending("codex") }
