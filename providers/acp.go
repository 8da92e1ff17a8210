package providers

import "github.com/agentrunner/agentrunner"

// ACP returns the provider "acp".
func ACP() agentrunner.Provider { return pending("acp") }
