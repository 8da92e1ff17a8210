package providers

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/claude"
)

// Claude returns the provider "claude", which runs Claude Code.
func Claude() agentrunner.Provider { return claude.Provider{} }
