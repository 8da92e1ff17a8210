// Detect lists the agents on this machine, and says what the others lack.
//
//	go run ./examples/detect
package main

import (
	"context"
	"fmt"

	"github.com/agentrunner/agentrunner/providers"
)

func main() {
	for _, agent := range providers.Detect(context.Background(), providers.DetectOptions{}) {
		if agent.Ready() {
			fmt.Printf("✓ %-9s %s at %s\n", agent.Provider, agent.Version, agent.Path)
		} else {
			fmt.Printf("✗ %-9s %s\n", agent.Provider, agent.Reason)
		}
		if agent.Fix != "" {
			fmt.Printf("%12stry: %s\n", "", agent.Fix)
		}
	}
}
