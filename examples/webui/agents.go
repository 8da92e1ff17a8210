package main

import (
	"context"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

// An offer is an entry in the page's list of agents.
type offer struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Reason is why it cannot run, if it cannot, and Fix the command that mends that.
	Reason string `json:"reason,omitempty"`
	Fix    string `json:"fix,omitempty"`

	provider agentrunner.Provider // nil for the scripted agent

	mu     sync.Mutex // guards models, and is held while they are fetched
	models []agentrunner.Model
}

// offers lists the installed agents, and the scripted one after them.
func offers(detected []providers.Agent) (list []*offer) {
	for _, agent := range detected {
		if provider, err := providers.Lookup(agent.Provider); err == nil && agent.Installed {
			list = append(list, &offer{ID: agent.Provider, Name: provider.Info().Name, Reason: agent.Reason, Fix: agent.Fix, provider: provider})
		}
	}
	return append(list, &offer{ID: "scripted", Name: "Scripted agent (only pretends)"})
}

// newProvider returns the provider for a conversation.
func (o *offer) newProvider() agentrunner.Provider {
	if o.provider == nil {
		return newScriptedAgent()
	}
	return o.provider
}

// listModels starts the agent only the first time.
func (o *offer) listModels(ctx context.Context, dir string) (_ []agentrunner.Model, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.models == nil && o.provider != nil && o.provider.Capabilities().ListModels {
		o.models, err = agentrunner.ListModels(ctx, agentrunner.Options{Provider: o.provider, Dir: dir})
	}
	return o.models, err
}
