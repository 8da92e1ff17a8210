// Command agentrunner runs any coding agent from a shell or a script.
//
// Try it with no agent and no account:
//
//	agentrunner demo
//
// "agentrunner help" lists the other commands, and docs/command.md is the manual.
package main

import (
	"os"

	"github.com/agentrunner/agentrunner/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
