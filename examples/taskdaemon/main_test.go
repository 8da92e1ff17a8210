//go:build realcli

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	at "github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/examples/internal/exampletest"
)

func TestFallsOverWithThePlan(t *testing.T) {
	m := exampletest.New(t, "claude")
	m.Model.Queue(at.WriteFile(m.Dir+"/early.txt", "no\n"), at.Say("Write a haiku."), at.Fail(429, "Too many requests"))
	m.SignInToo("codex")
	m.Model.Queue(at.WriteFile(m.Dir+"/haiku.txt", "old pond\n"), at.Say("Written."), at.Say("Rest."), at.Say("Rested."))
	m.Stdin, m.Args = "Add a poem.\n\nDo nothing.\n", []string{"-retry-timeout", "200ms"}
	m.Run(main, `claude planned: "Write a haiku."`, "claude is at a limit", "codex stopped (completed)", `"Written."`, `codex planned: "Rest."`, `"Rested."`)

	if got := m.Model.Requests()[0].Text(at.RoleUser); !strings.Contains(got, "Add a poem.") || !strings.Contains(got, "Write a haiku.") {
		t.Errorf("the second agent was told: %s", got)
	}
	if got, err := os.ReadFile("haiku.txt"); string(got) != "old pond\n" {
		t.Errorf("haiku.txt holds %q: %v", got, err)
	}
	if _, err := os.Stat("early.txt"); err == nil {
		t.Error("the plan's turn wrote a file")
	}
}

func TestStopsAtTheBudget(t *testing.T) {
	m := exampletest.New(t, "claude")
	m.Model.Queue(at.Say("Loop."))
	m.Model.Queue(slices.Repeat([]at.Step{at.Shell("true")}, 5)...)
	m.Stdin, m.Args = "Go on for ever.\n", []string{"-access", "full", "-max-tokens", "1"}
	m.Run(main, `claude planned: "Loop."`, "claude stopped (budget)")
}
