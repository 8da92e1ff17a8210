package opencode

import (
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// processSettings are the plugin's ProcessSettings. They travel in a file of their
// own, since OpenCode expands {env:..} and {file:..} anywhere in its config.
type processSettings struct {
	// Prefix starts the names of the edition's variables.
	Prefix string `json:"prefix"`
	// Agents are the edition's own, the main one first.
	Agents  []string           `json:"agents"`
	HostEnv map[string]*string `json:"hostEnv"`
	// Conversation is nil on a shared process. Any other starts in the conversation's
	// folder, and loads that before a call could reach the plugin.
	Conversation *conversationSettings `json:"conversation,omitempty"`
}

// conversationSettings are the plugin's Settings.
type conversationSettings struct {
	Instructions string `json:"instructions"`
	// Project is nil if it is trusted.
	Project *untrustedProject `json:"project"`
	// HostVariables and HostServers are the names in Options.Env and Options.MCPServers.
	HostVariables []string `json:"hostVariables,omitempty"`
	HostServers   []string `json:"hostServers,omitempty"`
	// CommandEnv is [agentrunner.Seat.Env].
	CommandEnv map[string]string `json:"commandEnv,omitempty"`
}

// processSettings returns those of a process to which we give the variables in env.
func (e *Edition) processSettings(h *agentrunner.Host, env []string) processSettings {
	return processSettings{
		Prefix: e.variable(""), HostEnv: shim.ReplacedEnv(h, env),
		Agents: slices.Concat([]string{e.MainAgent}, e.OtherAgents, []string{"title", "summary", "compaction"}),
	}
}

func (p *process) conversationSettings(h *agentrunner.Host) conversationSettings {
	settings := conversationSettings{
		Instructions: h.Instructions(), Project: p.project,
		HostVariables: environ.Names(h.Options.Env), CommandEnv: map[string]string{},
	}
	for _, server := range h.Options.MCPServers {
		settings.HostServers = append(settings.HostServers, server.Name)
	}
	if seat := h.Seat(); seat != nil {
		for _, entry := range seat.Env {
			name, value, _ := strings.Cut(entry, "=")
			settings.CommandEnv[name] = value
		}
	}
	return settings
}
