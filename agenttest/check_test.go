package agenttest_test

import (
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/agenttest"
)

func TestCheckEventsFindsEachBrokenRule(t *testing.T) {
	type turn = []ar.CodingAgentEvent
	var (
		done  = ar.CodingAgentEvent{Type: ar.EventDone, StopReason: ar.StopCompleted}
		start = ar.CodingAgentEvent{Type: ar.EventToolStart, ID: "t", Name: "n", Kind: ar.ToolOther, Title: "n"}
		end   = ar.CodingAgentEvent{Type: ar.EventToolEnd, ID: "t"}
		said  = ar.CodingAgentEvent{Type: ar.EventTextDelta, ID: "m", Text: "a"}
		final = ar.CodingAgentEvent{Type: ar.EventDone, StopReason: ar.StopCompleted, Output: "a"}
	)
	if err := agenttest.CheckEvents(turn{start, end, said, final}); err != nil {
		t.Errorf("a good turn: %v", err)
	}
	for want, events := range map[string]turn{
		"no done or error":    {said},
		"follows the":         {done, done},
		"never ended":         {start, done},
		"already started":     {start, start, end, done},
		"has no start":        {end, done},
		"outside its start":   {{Type: ar.EventThinkingDelta, ID: "x", Text: "a"}, done},
		"non-zero exit":       {start, {Type: ar.EventToolEnd, ID: "t", ExitCode: new(1)}, done},
		"reported as done":    {{Type: ar.EventDone, Error: ar.Errorf(ar.ErrAuth, "no")}},
		"lacks its kind":      {{Type: ar.EventError}},
		"that was streamed":   {said, {Type: ar.EventRetract, ID: "m"}, final},
		"not valid UTF-8":     {{Type: ar.EventTextDelta, ID: "m", Text: "\xed"}, done},
		"lacks its decision":  {{Type: ar.EventPermission}, done},
		"name, kind or title": {{Type: ar.EventToolStart, ID: "t"}, end, done},
	} {
		if err := agenttest.CheckEvents(events); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}
