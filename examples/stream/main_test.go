//go:build realcli

package main

import (
	"os"
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestStream(t *testing.T) {
	m := exampletest.New(t, "claude")
	if err := os.WriteFile("README.md", []byte("It brews tea.\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	m.Model.Queue(agenttest.ReadFile(m.Dir+"/README.md"), agenttest.Shell("touch made"), agenttest.Say("It is a teapot."))
	m.Run(main, "→ read", "✓", "README.md", "→ execute", "✗", "It is a teapot.", "(completed)")
	m.Heard(agenttest.RoleTool, "It brews tea.")
}
