//go:build realcli

package main

import (
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestOneshot(t *testing.T) {
	m := exampletest.New(t, "codex")
	m.Model.Queue(agenttest.Say("Run make test."))
	m.Run(main, "Run make test.\n")
	m.Heard(agenttest.RoleUser, "How do I run this project's tests?")
}
