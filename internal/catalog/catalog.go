// Package catalog lists the agents that the library knows.
package catalog

import (
	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/claude"
	"github.com/agentrunner/agentrunner/codex"
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/internal/agents/cline"
	"github.com/agentrunner/agentrunner/internal/agents/codexcli"
	"github.com/agentrunner/agentrunner/internal/agents/copilot"
	"github.com/agentrunner/agentrunner/internal/agents/cursor"
	"github.com/agentrunner/agentrunner/internal/agents/gemini"
	"github.com/agentrunner/agentrunner/internal/agents/kilo"
	"github.com/agentrunner/agentrunner/internal/agents/kimi"
	"github.com/agentrunner/agentrunner/internal/agents/opencode"
	"github.com/agentrunner/agentrunner/internal/agents/piacp"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/agents/qwen"
	"github.com/agentrunner/agentrunner/internal/scratch"
	"github.com/agentrunner/agentrunner/pi"
)

// An Agent is one entry of the catalogue.
type Agent struct {
	Provider agentrunner.Provider
	// Scratch is nil for a CLI that cannot run against a scripted model.
	Scratch func(url string) scratch.Setup
}

// Agents returns them all, in order of preference.
func Agents() []Agent {
	return []Agent{
		{codex.Provider{}, codexcli.Scratch},
		{claude.Provider{}, claudecode.Scratch},
		{cursor.Provider(), nil},
		{opencode.Provider(), opencode.Scratch},
		{piacp.Provider(), piagent.Scratch},
		{pi.Provider{}, piagent.Scratch},
		{gemini.Provider(), gemini.Scratch},
		{copilot.Provider(), copilot.Scratch},
		{qwen.Provider(), qwen.Scratch},
		{kimi.Provider(), kimi.Scratch},
		{cline.Provider(), cline.Scratch},
		{kilo.Provider(), kilo.Scratch},
	}
}
