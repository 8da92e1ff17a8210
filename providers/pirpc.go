package providers

import "github.com/agentrunner/agentrunner"

// PiRPC returns the provider "pi-rpc".
func PiRPC() agentrunner.Provider { return pending("pi-rpc") }
