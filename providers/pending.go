package providers

import "github.com/agentrunner/agentrunner"

// pending is a catalogue entry that has no adapter yet.
type pending string

func (p pending) Info() agentrunner.ProviderInfo {
	return agentrunner.ProviderInfo{ID: string(p), Name: string(p), Command: string(p)}
}
func (pending) Capabilities() agentrunner.Capabilities { return agentrunner.Capabilities{} }
func (p pending) Launch(*agentrunner.Host) (agentrunner.Launch, error) {
	return agentrunner.Launch{}, agentrunner.Errorf(agentrunner.ErrUnsupported, "%s has no adapter", string(p))
}
