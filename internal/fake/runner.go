package fake

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
)

// A Runner is a runner whose failures fail a test.
type Runner struct {
	*agentrunner.Runner
	t testing.TB
}

// Start returns a runner that is closed when the test ends.
func Start(t testing.TB, opts agentrunner.Options) Runner {
	t.Helper()
	r, err := agentrunner.NewRunner(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return Runner{r, t}
}

// Turn returns the events of a turn, which must keep the event rules.
func (r Runner) Turn(prompt string, opts ...agentrunner.PromptOption) []agentrunner.CodingAgentEvent {
	r.t.Helper()
	events, err := r.Stream(r.t.Context(), prompt, opts...)
	if err != nil {
		r.t.Fatal(err)
	}
	return eventrules.Collect(r.t, events)
}

// Want compares events with one line for each: its type and the values that
// matter. Deltas are joined, and session events left out.
func Want(t testing.TB, events []agentrunner.CodingAgentEvent, want ...string) {
	t.Helper()
	var got []string
	for i, e := range events {
		switch {
		case e.Type == agentrunner.EventSession:
		case e.Type == agentrunner.EventTextDelta && i > 0 && events[i-1].Type == e.Type && events[i-1].ID == e.ID:
			got[len(got)-1] += e.Text
		default:
			got = append(got, summary(e))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func summary(e agentrunner.CodingAgentEvent) string {
	words := []string{string(e.Type)}
	add := func(when bool, values ...any) {
		for _, v := range values {
			if word := fmt.Sprint(v); when && word != "" {
				words = append(words, word)
			}
		}
	}
	add(e.Type == agentrunner.EventToolStart, e.Name, e.Kind, e.Command)
	add(e.Type == agentrunner.EventToolUpdate || e.Type == agentrunner.EventToolEnd, e.Output)
	add(e.IsError, "(failed)")
	add(e.Allowed != nil, e.Allowed != nil && *e.Allowed)
	add(e.Type == agentrunner.EventPlan, e.Plan)
	add(e.Type != agentrunner.EventPermission, e.Code, e.Text, e.StopReason)
	if e.Error != nil {
		add(true, e.Error.Kind)
	}
	return strings.Join(words, " ")
}
