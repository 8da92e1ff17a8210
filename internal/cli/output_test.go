package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestCallThatABudgetStopsIsNotBlamedOnRules(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	a := &app{stdout: newStream(file), stderr: newStream(file)}
	opts := agentrunner.Options{Provider: agenttest.NewAgent(agenttest.Shell("make")), Access: agentrunner.AccessFull, Budget: agentrunner.Budget{Tokens: 1}}
	if err := a.newOutput(&opts).turn(agentrunner.Stream(t.Context(), "Build it.", opts)); err != nil {
		t.Fatal(err)
	}
	written, _ := os.ReadFile(file.Name())
	if got := string(written); !strings.Contains(got, "spent its budget") || strings.Contains(got, "denied") {
		t.Errorf("it wrote %q", got)
	}
}
