// Structured gets an agent's answer as a Go value. The schema comes from the
// type, and an answer that does not fit it is an error.
//
//	go run ./examples/structured -provider claude
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

type review struct {
	Summary  string `json:"summary" jsonschema:"one sentence"`
	Findings []struct {
		File    string `json:"file"`
		Line    int    `json:"line"`
		Problem string `json:"problem"`
	} `json:"findings" jsonschema:"at most three, the worst first"`
}

func printReview(ctx context.Context, provider agentrunner.Provider) error {
	answer, _, err := agentrunner.RunAs[review](ctx, "Review this project's README.", agentrunner.Options{Provider: provider})
	if err != nil {
		return err
	}
	fmt.Println(answer.Summary)
	for _, f := range answer.Findings {
		fmt.Printf("%s:%d: %s\n", f.File, f.Line, f.Problem)
	}
	return nil
}

func main() {
	id := flag.String("provider", "codex", "the agent to run")
	flag.Parse()
	provider, err := providers.Lookup(*id)
	if err == nil {
		err = printReview(context.Background(), provider)
	}
	if err != nil {
		log.Fatal(err)
	}
}
