// Stream shows a turn as it happens: the answer word by word, and each tool as
// it starts and ends. Ctrl-C stops the agent.
//
//	go run ./examples/stream -provider claude
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

func stream(ctx context.Context, provider agentrunner.Provider) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()

	events, err := agentrunner.Stream(ctx, "Look around, and say what this project does.", agentrunner.Options{Provider: provider})
	if err != nil {
		return err // the agent did not start
	}
	titles := map[string]string{} // by ID, since tools can run side by side
	for e := range events {
		switch e.Type {
		case agentrunner.EventTextDelta:
			fmt.Print(e.Text)
		case agentrunner.EventToolStart:
			titles[e.ID] = e.Title
			fmt.Printf("\n→ %s %q\n", e.Kind, e.Title)
		case agentrunner.EventToolEnd:
			if e.IsError {
				fmt.Printf("✗ %q: %.200q\n", titles[e.ID], e.Output)
			} else {
				fmt.Printf("✓ %q\n", titles[e.ID])
			}
		case agentrunner.EventDone:
			fmt.Printf("\n(%s)\n", e.StopReason)
		case agentrunner.EventError:
			return e.Error
		}
	}
	return nil
}

func main() {
	id := flag.String("provider", "codex", "the agent to run")
	flag.Parse()
	provider, err := providers.Lookup(*id)
	if err == nil {
		err = stream(context.Background(), provider)
	}
	if err != nil {
		log.Fatal(err)
	}
}
