//go:build realcli

package main

import (
	"testing"

	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestStructured(t *testing.T) {
	m := exampletest.New(t, "claude")
	m.Model.Queue(agenttest.Structured(`{"summary":"Short.","findings":[{"file":"README.md","line":3,"problem":"No install line."}]}`))
	m.Run(main, "Short.\nREADME.md:3: No install line.\n")
}
