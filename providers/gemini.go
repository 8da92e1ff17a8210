package providers

import "github.com/agentrunner/agentrunner"

// Gemini returns the provider "gemini".
func Gemini() agentrunner.Provider { return pending("gemini") }
