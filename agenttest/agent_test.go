package agenttest_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestAgentPlaysItsScriptAndTouchesNothing(t *testing.T) {
	dir := t.TempDir()
	agent := agenttest.NewAgent(
		agenttest.Think("hm"),
		agenttest.Plan("test", "fix"),
		agenttest.Shell("touch made").Returns("a\nb\n", 1),
		agenttest.Subagent("fix it", agenttest.WriteFile("made", "x\n")),
		agenttest.Say("all done"),
	)
	turn, err := ar.Stream(t.Context(), "go", ar.Options{Provider: agent, Dir: dir, Access: ar.AccessFull})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range agenttest.Collect(t, turn)[1:] {
		got = append(got, fmt.Sprintf("%s %s%s%s error=%v nested=%v diffs=%d", e.Type, e.Kind, e.Text, e.Output, e.IsError, e.ParentID != "", len(e.Diffs)))
	}
	const plain = " error=false nested=false diffs=0"
	want := []string{
		"thinking_start " + plain, "thinking_delta hm" + plain, "plan " + plain, "thinking_end " + plain,
		"tool_start execute" + plain, "tool_update a\n" + plain, "tool_update b\n" + plain, "tool_end executea\nb\n error=true nested=false diffs=0",
		"tool_start task" + plain, "tool_start edit error=false nested=true diffs=0", "tool_end edit error=false nested=true diffs=1", "tool_end task" + plain,
		"text_delta all " + plain, "text_delta done" + plain, "usage " + plain, "done all done" + plain,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("the agent made %v", files)
	}
}

func TestAgentFailures(t *testing.T) {
	agent := agenttest.NewAgent(agenttest.Fail(429, "slow down"), agenttest.Disconnect())
	r, err := ar.NewRunner(t.Context(), ar.Options{Provider: agent})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for _, kind := range []ar.ErrorKind{ar.ErrRateLimited, ar.ErrCrashed, ar.ErrProvider} {
		if _, err := r.Run(t.Context(), string(kind)); !errors.Is(err, kind) {
			t.Errorf("got %v, want %s", err, kind)
		}
	}
	if got := agent.Prompts(); !slices.Equal(got, []string{"rate_limited", "crashed", "provider"}) {
		t.Errorf("got prompts %q", got)
	}
}
