package providers

import "github.com/agentrunner/agentrunner"

// Cursor returns the provider "cursor".
func Cursor() agentrunner.Provider { return pending("cursor") }
