package providers

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/pi"
)

// PiRPC returns the provider "pi-rpc": the pi coding agent over its own
// protocol. Unlike [Pi] it needs no pi-acp, and it can steer.
func PiRPC() agentrunner.Provider { return pi.Provider{} }
