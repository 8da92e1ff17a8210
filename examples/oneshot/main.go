// Oneshot asks an agent one question about the current folder and prints the
// answer. The agent can read and search, and changes nothing.
//
//	go run ./examples/oneshot -provider claude
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

func main() {
	id := flag.String("provider", "codex", "the agent to run")
	flag.Parse()
	provider, err := providers.Lookup(*id)
	if err != nil {
		log.Fatal(err)
	}

	result, err := agentrunner.Run(context.Background(), "How do I run this project's tests?", agentrunner.Options{Provider: provider})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
}
