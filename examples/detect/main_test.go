//go:build realcli

package main

import (
	"testing"

	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestDetect(t *testing.T) {
	exampletest.New(t, "claude").Run(main, "✗ codex", "try: codex login", "✓ claude", "/claude\n", "✗ cursor")
}
