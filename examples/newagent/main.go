// Newagent runs an ACP agent that is not in the catalogue.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

var goose = acp.Provider{ID: "goose", Name: "Goose", Command: "goose", Args: []string{"acp"}, AsksFirst: true}

func main() {
	// AsksFirst must be true of the agent, and Goose asks only in this mode. At
	// the default level, read-only, its requests to change something are denied.
	opts := agentrunner.Options{Provider: goose, Env: []string{"GOOSE_MODE=approve"}}
	result, err := agentrunner.Run(context.Background(), "What is this project?", opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
}
