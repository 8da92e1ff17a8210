// Hosttools gives an agent a tool that is a Go function of this program.
//
//	go run ./examples/hosttools -provider claude
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/hosttools"
	"github.com/agentrunner/agentrunner/providers"
)

type query struct {
	Number int `json:"number" jsonschema:"the number on the order's receipt"`
}

type order struct {
	Item   string `json:"item"`
	Status string `json:"status"`
}

func findOrder(_ context.Context, q query) (order, error) {
	fmt.Println("The agent looks up order", q.Number)
	if q.Number != 1042 {
		return order{}, fmt.Errorf("there is no order %d", q.Number) // the model reads this
	}
	return order{Item: "teapot", Status: "shipped on Monday"}, nil
}

func ask(ctx context.Context, provider agentrunner.Provider) error {
	shop, err := hosttools.Serve("shop", hosttools.Func("find_order", "Finds a customer's order.", findOrder))
	if err != nil {
		return err
	}
	defer shop.Close()

	result, err := agentrunner.Run(ctx, "Where is order 1042?", agentrunner.Options{
		Provider:   provider,
		MCPServers: []agentrunner.MCPServer{shop.MCPServer()},
	})
	if err != nil {
		return err
	}
	fmt.Println(result.Output)
	return nil
}

func main() {
	id := flag.String("provider", "codex", "the agent to run")
	flag.Parse()
	provider, err := providers.Lookup(*id)
	if err == nil {
		err = ask(context.Background(), provider)
	}
	if err != nil {
		log.Fatal(err)
	}
}
