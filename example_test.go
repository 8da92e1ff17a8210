package agentrunner_test

import (
	"context"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

// The examples use a scripted agent, so that they run anywhere. A program
// passes a real one, such as providers.Codex().

func ExampleRun() {
	agent := agenttest.NewAgent(agenttest.ReadFile("Makefile"), agenttest.Say("Run make test."))

	result, err := agentrunner.Run(context.Background(), "How do I test this?", agentrunner.Options{Provider: agent})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
	// Output: Run make test.
}

func ExampleStream() {
	agent := agenttest.NewAgent(agenttest.Shell("make test").Returns("ok\n", 0), agenttest.Say("All tests pass."))

	events, err := agentrunner.Stream(context.Background(), "Run the tests.", agentrunner.Options{Provider: agent, Access: agentrunner.AccessFull})
	if err != nil {
		log.Fatal(err)
	}
	for e := range events {
		switch e.Type {
		case agentrunner.EventToolStart:
			fmt.Println("$", e.Title)
		case agentrunner.EventToolUpdate:
			fmt.Print(e.Output)
		case agentrunner.EventTextDelta:
			fmt.Print(e.Text)
		case agentrunner.EventError:
			log.Fatal(e.Error)
		}
	}
	// Output:
	// $ make test
	// ok
	// All tests pass.
}

func ExampleNewRunner() {
	agent := agenttest.NewAgent(agenttest.Say("Noted."), agenttest.Say("It was teal."))
	ctx := context.Background()

	r, err := agentrunner.NewRunner(ctx, agentrunner.Options{Provider: agent})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for _, prompt := range []string{"The colour is teal.", "What was the colour?"} {
		result, err := r.Run(ctx, prompt)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(result.Output)
	}
	// Output:
	// Noted.
	// It was teal.
}

func ExampleRunAs() {
	agent := agenttest.NewAgent(agenttest.Structured(`{"language": "Go", "tested": true}`))

	type Project struct {
		Language string `json:"language"`
		Tested   bool   `json:"tested" jsonschema:"whether it has automated tests"`
	}
	project, _, err := agentrunner.RunAs[Project](context.Background(), "Describe this project.", agentrunner.Options{Provider: agent})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", project)
	// Output: {Language:Go Tested:true}
}

func ExampleDecision() {
	agent := agenttest.NewAgent(agenttest.Shell("make test"), agenttest.Shell("git push"), agenttest.Say("Tested, but not pushed."))

	result, err := agentrunner.Run(context.Background(), "Ship it.", agentrunner.Options{
		Provider: agent,
		OnPermission: func(_ context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error) {
			if req.Command == "make test" {
				return agentrunner.Decision{Allow: true}, nil
			}
			return agentrunner.Decision{Reason: req.Command + " is for people"}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output, result.Denials[0].Text)
	// Output: Tested, but not pushed. git push is for people
}
