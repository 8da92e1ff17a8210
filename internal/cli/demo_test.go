package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/providers"
)

func TestDemoLooksAtTheFolder(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("README.md", "# Tide tables\n\nFor sailors.\n")
	s.write("LICENSE", "")
	s.write("data/north.csv", "")
	s.write(".env", "")
	const answer = `This folder holds 2 files and 1 folder, not counting hidden ones. README.md has 3 lines and begins with "# Tide tables".`
	wantText(t, "the demo", s.run("demo").exits(0).stdout, "is scripted", "● List the folder", "│ data/", "● Read README.md", answer)

	o := s.run("demo", "--json").exits(0)
	events := o.events()
	if err := agenttest.CheckEvents(events); err != nil {
		t.Error(err)
	}
	if events[0].Provider != "demo" || !strings.Contains(events[1].Text, "is scripted") || events[len(events)-1].Output != answer ||
		len(ofType(events, ar.EventToolEnd)) != 2 || o.stderr != "" {
		t.Errorf("stdout:\n%s\nstderr:\n%s", o.stdout, o.stderr)
	}
	if len(must(os.ReadDir(s.dir))) != 4 {
		t.Error("the demo changed the folder")
	}
}

func TestDemoElsewhere(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	wantText(t, "the demo", s.run("demo").exits(0).stdout, "0 files and 0 folders")
	s.write("key.txt", "hunter2\n")
	if out := s.run("demo", "--json").exits(0).stdout; strings.Contains(out, "hunter2") || !strings.Contains(out, "key.txt has 1 line.") {
		t.Errorf("the demo should count a file's lines, and not show them:\n%s", out)
	}
	s.run("demo", "--provider", "codex").exits(4, "install it with")
	s.run("demo", "--provider", "cursor").exits(2, "agentrunner doctor")
}

func TestDetectWithNoAgent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	wantText(t, "the table", s.run("detect").exits(0).stdout, "not installed", providers.Codex().Info().Install, "agentrunner demo")

	var got struct {
		Version int
		Agents  []providers.Agent
	}
	if err := json.Unmarshal([]byte(s.run("detect", "--json").exits(0).stdout), &got); err != nil || got.Version != 1 || len(got.Agents) != len(providers.All()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, agent := range got.Agents {
		if agent.Installed || agent.Reason == "" {
			t.Errorf("got %+v", agent)
		}
	}
}

func TestDoctorFailsABrokenAgent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("doctor").exits(4, "no agent is installed")
	s.run("doctor", "--model", "x").exits(2, "exactly one PROVIDER")

	report := s.run("doctor", "acp", "--asks-first", "--command", s.self, "--arg", "fake-agent", "--arg", "garbled").exits(7, "acp did not pass").stdout
	wantText(t, "the report", report, "FAIL  start", "The other checks were not run.")

	// This one repeats its prompts: it reads no skill, calls no tool and recalls nothing.
	report = s.run("doctor", "acp", "--asks-first", "--command", s.self, "--arg", "fake-agent").exits(1, "acp did not pass").stdout
	wantText(t, "the report", report, "ok    start", "FAIL  skill", "FAIL  MCP", "FAIL  resume")
	if !strings.HasPrefix(report, "This spends tokens") {
		t.Errorf("the report does not begin with the warning:\n%s", report)
	}
}
