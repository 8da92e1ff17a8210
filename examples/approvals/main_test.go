//go:build realcli

package main

import (
	"os"
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestApprovals(t *testing.T) {
	m := exampletest.New(t, "codex")
	m.Model.Queue(agenttest.WriteFile(m.Dir+"/haiku.txt", "old pond\n"), agenttest.Shell("rm haiku.txt"), agenttest.Say("Written."))
	m.Stdin = "y\nn\n"
	m.Run(main, "wants to change", `"+old pond"`, "Allow?", "wants to run", "rm haiku.txt", "Allow?", "Written.\n(1 denied)")
	if got, err := os.ReadFile("haiku.txt"); string(got) != "old pond\n" {
		t.Errorf("haiku.txt holds %q: %v", got, err)
	}
}
