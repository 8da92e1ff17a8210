//go:build realcli

package main

import (
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestRunner(t *testing.T) {
	m := exampletest.New(t, "pi")
	m.Model.Queue(agenttest.Say("The README."), agenttest.Say("The manual."), agenttest.Say("Those two."))
	m.Run(main, "first?\nThe README.\n", "that?\nThe manual.\n", "After a restart: Those two.\n")
	m.Heard(agenttest.RoleAssistant, "The README.\nThe manual.")
}
