package remote_test

import (
	"context"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/remote"
)

func ExampleProvider() {
	result, err := agentrunner.Run(context.Background(), "Why does the build fail?", agentrunner.Options{
		Provider: remote.Provider{Agent: "claude", Command: []string{"ssh", "build-box", "agentrunner", "serve"}},
		Dir:      "/srv/checkout", // on build-box
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
}
