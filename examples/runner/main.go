// Runner holds a conversation with an agent that stays warm between turns, and
// then picks the conversation up again in a new process.
//
//	go run ./examples/runner -provider claude
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

func converse(ctx context.Context, provider agentrunner.Provider) error {
	opts := agentrunner.Options{Provider: provider}
	runner, err := agentrunner.NewRunner(ctx, opts)
	if err != nil {
		return err
	}
	defer runner.Close()

	for _, prompt := range []string{"Which file should a newcomer read first?", "And after that?"} {
		result, err := runner.Run(ctx, prompt)
		if err != nil {
			return err
		}
		fmt.Printf("> %s\n%s\n\n", prompt, result.Output)
	}

	// The id is all that a later process needs.
	opts.SessionID = runner.SessionID()
	if err := runner.Close(); err != nil {
		return err
	}
	result, err := agentrunner.Run(ctx, "Remind me which two files you named.", opts)
	if err != nil {
		return err
	}
	fmt.Println("After a restart:", result.Output)
	return nil
}

func main() {
	id := flag.String("provider", "codex", "the agent to run")
	flag.Parse()
	provider, err := providers.Lookup(*id)
	if err == nil {
		err = converse(context.Background(), provider)
	}
	if err != nil {
		log.Fatal(err)
	}
}
