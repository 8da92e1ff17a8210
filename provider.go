package agentrunner

// A Provider is one kind of agent. It is a value that holds no state, so any
// number of runners can share it.
//
// Hosts get one from package providers. One who writes an adapter implements it:
// the adapter sets its agent up and translates, and this package starts and ends
// the process, decides permissions, and enforces the event rules.
type Provider interface {
	Info() ProviderInfo
	// Capabilities is what the agent can do, as far as is known before it runs.
	Capabilities() Capabilities
	// Launch says how to start the agent for h.Options. It is called for each
	// new process.
	Launch(h *Host) (Launch, error)
}

// ProviderInfo describes a [Provider].
type ProviderInfo struct {
	ID      string `json:"id"`                // a short name in lower case
	Name    string `json:"name"`              // for people
	Command string `json:"command,omitempty"` // the default executable
	Install string `json:"install,omitempty"` // a command that installs it
	Login   string `json:"login,omitempty"`   // a command that signs in
	// Remote means that the agent runs on another machine or in a container, through
	// package remote. [Options.Dir] and the paths in events are then not this machine's.
	Remote bool `json:"remote,omitempty"`
}
