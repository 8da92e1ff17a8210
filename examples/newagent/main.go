// Newagent runs an ACP agent that is not in the catalogue.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

var goose = acp.Provider{ID: "goose", Name: "Goose", Command: "goose", Args: []string{"acp"}}

func main() {
	// The agent's requests to change something are denied. What it does without
	// asking is up to its own settings.
	result, err := agentrunner.Run(context.Background(), "What is this project?", agentrunner.Options{Provider: goose})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
}
