//go:build realcli

package main

import (
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestHostTools(t *testing.T) {
	m := exampletest.New(t, "opencode")
	m.Model.Queue(agenttest.CallMCP("shop", "find_order", `{"number":1042}`), agenttest.Say("It is on its way."))
	m.Run(main, "The agent looks up order 1042\n", "It is on its way.\n")
	m.Heard(agenttest.RoleTool, "shipped on Monday")
}
