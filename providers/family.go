package providers

import "github.com/agentrunner/agentrunner"

func family() []agentrunner.Provider { return nil }
