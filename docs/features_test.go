package docs_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/providers"
)

var update = flag.Bool("update", false, "rewrite the tables of providers")

// features has a row's label for each field of Capabilities.
var features = map[string]string{
	"Approvals": "Approvals", "Resume": "Resume", "Fork": "Fork", "ListSessions": "List conversations", "History": "History",
	"ListModels": "List models", "SetModel": "Choose a model", "Effort": "Choose an effort", "Steer": "Steer",
	"Images": "Images", "Commands": "Slash commands", "MCPStdio": "MCP over stdio", "MCPHTTP": "MCP over HTTP, host tools",
	"Questions": "Questions", "Subagents": "Subagent events", "LiveOutput": "Live command output", "Plan": "To-do list, as `plan` events",
	"RenameSession": "Rename a conversation", "DeleteSession": "Delete a conversation", "Rewind": "Rewind",
	"Account": "Account and limits", "RetryTimeout": "Retry timeout", "TokenBudget": "Budget of tokens", "CostBudget": "Budget of cost",
	"Call": "Native calls", "CacheWrites": "Tokens written to the cache", "UsageByModel": "Usage by model",
	"HistoryTimes": "Times in a history", "OwnTurns": "Turns that the agent starts",
	"Retract": "Retractions", "Usage": "Token usage", "Cost": "Cost", "NativeSchema": "Native structured output",
}

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// tested returns the pinned version of the package that installs a provider,
// which is the one that the real-CLI table runs.
func tested(t *testing.T, p agentrunner.Provider) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(p.Info().Install, "npm install -g "), " ")
	if m := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (.+)$`).FindStringSubmatch(read(t, "../scripts/real-cli.pins")); m != nil {
		return m[1]
	}
	return "a fake only"
}

func page(p agentrunner.Provider) string {
	return "providers/" + strings.TrimSuffix(p.Info().ID, "-rpc") + ".md"
}

func mark(p agentrunner.Provider, field string) string {
	if reflect.ValueOf(p.Capabilities()).FieldByName(field).Bool() {
		return "✓"
	}
	return "–"
}

func row(first string, cell func(agentrunner.Provider) string) string {
	line := "| " + first
	for _, p := range providers.All() {
		line += " | " + cell(p)
	}
	return line + " |\n"
}

func TestFeatureTableIsTrue(t *testing.T) {
	table := row("", func(p agentrunner.Provider) string { return fmt.Sprintf("[%s](%s)", p.Info().Name, page(p)) }) +
		row("---", func(agentrunner.Provider) string { return ":-:" }) +
		row("Id", func(p agentrunner.Provider) string { return "`" + p.Info().ID + "`" }) +
		row("Tested with", func(p agentrunner.Provider) string { return tested(t, p) })
	for field := range reflect.TypeFor[agentrunner.Capabilities]().Fields() {
		if features[field.Name] == "" {
			t.Errorf("the capability %s has no label", field.Name)
		}
		table += row(features[field.Name], func(p agentrunner.Provider) string { return mark(p, field.Name) })
	}
	checkTable(t, "providers.md", table)
}

func TestREADMETableIsTrue(t *testing.T) {
	table := "| agent | id | tested with | approvals | resume | steer | questions |\n|---|---|---|:-:|:-:|:-:|:-:|\n"
	for _, p := range providers.All() {
		table += fmt.Sprintf("| [%s](docs/%s) | `%s` | %s | %s | %s | %s | %s |\n", p.Info().Name, page(p), p.Info().ID, tested(t, p),
			mark(p, "Approvals"), mark(p, "Resume"), mark(p, "Steer"), mark(p, "Questions"))
	}
	checkTable(t, "../README.md", table)
}

func checkTable(t *testing.T, name, table string) {
	const begin, end = "<!-- features: written by go test ./docs -update -->\n", "<!-- end -->\n"
	before, rest, _ := strings.Cut(read(t, name), begin)
	got, after, ok := strings.Cut(rest, end)
	switch table = "\n" + table + "\n"; {
	case !ok:
		t.Errorf("%s has no table", name)
	case *update:
		if err := os.WriteFile(name, []byte(before+begin+table+end+after), 0o600); err != nil {
			t.Error(err)
		}
	case got != table:
		t.Errorf("%s is out of date; run go test ./docs -update\n%s", name, cmp.Diff(got, table))
	}
}
