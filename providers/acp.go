package providers

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// ACP returns the provider "acp": any agent that speaks the Agent Client
// Protocol, started by [agentrunner.Options.Command] and Args. An access level
// decides what the agent asks about, and cannot stop what it runs unasked.
func ACP() agentrunner.Provider { return acp.Provider{ID: "acp", Name: "ACP agent"} }
