package main

import (
	"bufio"
	"context"
	"strings"

	"github.com/agentrunner/agentrunner"
)

func Example_whereAndWhy() {
	user := &terminal{project: "/project", lines: bufio.NewScanner(strings.NewReader("y\nn\n"))}
	_, _ = user.decide(context.Background(), agentrunner.PermissionRequest{Command: "make", Dir: "/project"})
	_, _ = user.decide(context.Background(), agentrunner.PermissionRequest{Command: "make", Dir: "/other\n", LeavesSandbox: true, Rule: "Bash(make)"})
	// Output:
	// The agent wants to run "make"
	// Allow? [y/N] The agent wants to run "make"
	// It runs in "/other\n"
	// It runs outside the sandbox.
	// This setting asks first: "Bash(make)"
	// Allow? [y/N]
}
