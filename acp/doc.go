// Package acp drives agents that speak version 1 of the Agent Client Protocol.
//
// A [Provider] literal is enough for an agent that keeps to the protocol:
//
//	provider := acp.Provider{ID: "acme", Name: "Acme", Command: "acme", Args: []string{"acp"}, AsksFirst: true}
//
// What is peculiar to one agent goes in a [Dialect]. This package knows no agent
// by name; package providers has the dialects of the known ones.
//
// [Client] is the protocol alone, over any pipe, for programs that want several
// conversations on one process or methods that agentrunner does not use.
package acp
