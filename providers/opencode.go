package providers

import "github.com/agentrunner/agentrunner"

// OpenCode returns the provider "opencode".
func OpenCode() agentrunner.Provider { return pending("opencode") }
