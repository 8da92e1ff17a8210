// Approvals lets an agent change the current folder, but asks you before each
// edit and command. The same handler serves every agent.
//
//	go run ./examples/approvals -provider claude
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

func work(ctx context.Context, provider agentrunner.Provider) error {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // as requests name it
	}
	if err != nil {
		return err
	}
	user := &terminal{project: dir, lines: bufio.NewScanner(os.Stdin)}
	result, err := agentrunner.Run(ctx, "Write a haiku about this project to haiku.txt.", agentrunner.Options{
		Provider:     provider,
		Access:       agentrunner.AccessAsk,
		OnPermission: user.decide,
	})
	if err != nil {
		return err
	}
	fmt.Printf("%s\n(%d denied)\n", result.Output, len(result.Denials))
	return nil
}

// A terminal asks one thing at a time, though requests can come together.
type terminal struct {
	project string

	mu    sync.Mutex // guards lines, and is held for a whole question
	lines *bufio.Scanner
}

func (t *terminal) decide(ctx context.Context, req agentrunner.PermissionRequest) (agentrunner.Decision, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return agentrunner.Decision{}, err // withdrawn while it waited
	}

	// All is quoted, so that an agent's escape codes cannot hide what it asks for.
	switch {
	case req.Command != "":
		fmt.Printf("The agent wants to run %q\n", req.Command)
	case len(req.Diffs) > 0:
		fmt.Printf("The agent wants to change %q\n", req.Paths)
	default:
		fmt.Printf("The agent wants to use %q with %q\n", req.Name, req.Input)
	}
	for _, diff := range req.Diffs {
		for line := range strings.Lines(diff.Patch) {
			fmt.Printf("  %q\n", strings.TrimSuffix(line, "\n"))
		}
	}
	if req.Dir != "" && req.Dir != t.project {
		fmt.Printf("It runs in %q\n", req.Dir)
	}
	if req.LeavesSandbox {
		fmt.Println("It runs outside the sandbox.")
	}
	if req.Rule != "" {
		fmt.Printf("This setting asks first: %q\n", req.Rule)
	}

	fmt.Print("Allow? [y/N] ")
	if t.lines.Scan() && strings.EqualFold(strings.TrimSpace(t.lines.Text()), "y") {
		return agentrunner.Decision{Allow: true}, nil
	}
	return agentrunner.Decision{Reason: "The user said no."}, nil
}

func main() {
	id := flag.String("provider", "codex", "the agent to run")
	flag.Parse()
	provider, err := providers.Lookup(*id)
	if err == nil {
		err = work(context.Background(), provider)
	}
	if err != nil {
		log.Fatal(err)
	}
}
