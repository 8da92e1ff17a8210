// Package eventrules checks a turn's events. It stands apart from agenttest, which
// imports every adapter, so that the adapters' own tests can use it.
package eventrules

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/agentrunner/agentrunner"
)

// Collect reads one turn to its end and returns the events. It fails the test if
// they break a rule of [Check].
func Collect(t testing.TB, turn <-chan agentrunner.CodingAgentEvent) []agentrunner.CodingAgentEvent {
	t.Helper()
	var events []agentrunner.CodingAgentEvent
	for e := range turn {
		events = append(events, e)
	}
	if err := Check(events); err != nil {
		t.Errorf("the turn breaks the event rules:\n%v", err)
	}
	return events
}

// Check reports how one turn's events break the rules.
func Check(events []agentrunner.CodingAgentEvent) error {
	c := checker{open: map[string]bool{}, messages: map[string][]byte{}}
	var problems []error
	for i, e := range events {
		if problem := c.check(e); problem != "" {
			problems = append(problems, fmt.Errorf("event %d (%s %s): %s", i, e.Type, e.ID, problem))
		}
	}
	if !c.ended {
		problems = append(problems, errors.New("there is no done or error event"))
	}
	return errors.Join(problems...)
}

type checker struct {
	open     map[string]bool   // tools and thoughts
	messages map[string][]byte // the main agent's
	ended    bool
}

// check returns what is wrong with the next event, or "".
func (c *checker) check(e agentrunner.CodingAgentEvent) string {
	if c.ended {
		return "it follows the terminal event"
	}
	if !utf8.ValidString(e.Text) || !utf8.ValidString(e.Output) {
		return "its text is not valid UTF-8"
	}
	if _, err := json.Marshal(e); err != nil {
		return "it cannot be written as JSON: " + err.Error()
	}
	switch e.Type {
	case agentrunner.EventSession:
		return unless(e.SessionID != "" && e.Provider != "" && e.Cwd != "" && !e.Timestamp.IsZero(), "it lacks its id, provider, folder or time")
	case agentrunner.EventTextDelta:
		if e.ParentID == "" {
			c.messages[e.ID] = append(c.messages[e.ID], e.Text...)
		}
		return unless(e.ID != "" && e.Text != "", "it lacks its id or text")
	case agentrunner.EventRetract:
		delete(c.messages, e.ID)
		return unless(e.ID != "", "it lacks its id")
	case agentrunner.EventThinkingStart:
		return c.start("thought " + e.ID)
	case agentrunner.EventThinkingDelta:
		return unless(c.open["thought "+e.ID], "it is outside its start and end")
	case agentrunner.EventThinkingEnd:
		return c.end("thought " + e.ID)
	case agentrunner.EventToolStart:
		return c.start("tool "+e.ID) + unless(e.ID != "" && e.Name != "" && e.Kind != "" && e.Title != "", "it lacks its id, name, kind or title")
	case agentrunner.EventToolUpdate:
		return unless(c.open["tool "+e.ID], "it is outside its start and end")
	case agentrunner.EventToolEnd:
		return c.end("tool "+e.ID) + unless(e.IsError || e.ExitCode == nil || *e.ExitCode == 0, "a non-zero exit is not an error")
	case agentrunner.EventPermission:
		return unless(e.Allowed != nil, "it lacks its decision")
	case agentrunner.EventUsage:
		return unless(e.Usage != nil, "it lacks its usage")
	case agentrunner.EventLimits:
		return unless(e.Account != nil, "it lacks its account")
	case agentrunner.EventNotice:
		return unless(e.Code != "", "it lacks its code")
	case agentrunner.EventDone, agentrunner.EventError:
		return c.finish(e)
	}
	return ""
}

func (c *checker) start(item string) string {
	again := c.open[item]
	c.open[item] = true
	return unless(!again, "it has already started")
}

func (c *checker) end(item string) string {
	started := c.open[item]
	delete(c.open, item)
	return unless(started, "it has no start")
}

func (c *checker) finish(e agentrunner.CodingAgentEvent) string {
	c.ended = true
	switch {
	case len(c.open) > 0:
		return fmt.Sprintf("these never ended: %v", slices.Sorted(maps.Keys(c.open)))
	case e.Type == agentrunner.EventError:
		// Its output may hold text that a consumer who cancelled was not sent.
		return unless(e.Error != nil && e.Error.Kind != "" && e.Error.Message != "", "it lacks its kind or message")
	case e.Error != nil:
		return "a failure is reported as done"
	case e.StopReason == "":
		return "it lacks its stop reason"
	}
	for _, text := range c.messages {
		if string(text) == e.Output {
			return ""
		}
	}
	return unless(e.Output == "", "its output is not a message that was streamed")
}

func unless(ok bool, problem string) string {
	if ok {
		return ""
	}
	return problem
}
