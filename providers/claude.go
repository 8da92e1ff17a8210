package providers

import "github.com/agentrunner/agentrunner"

// Claude returns the provider "claude".
func Claude() agentrunner.Provider { return pending("claude") }
