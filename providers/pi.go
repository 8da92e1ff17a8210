package providers

import "github.com/agentrunner/agentrunner"

// Pi returns the provider "pi".
func Pi() agentrunner.Provider { return pending("pi") }
