package agenttest

import (
	"testing"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/eventrules"
)

// Collect reads one turn to its end and returns the events. It fails the test if
// they break a rule of [CheckEvents].
func Collect(t testing.TB, turn <-chan agentrunner.CodingAgentEvent) []agentrunner.CodingAgentEvent {
	t.Helper()
	return eventrules.Collect(t, turn)
}

// CheckEvents reports how one turn's events break the rules that hold for every
// provider, as far as the events alone can show it: there is one terminal event,
// and it is the last; each start has one end, with its updates between the two;
// each event has the fields of its type; a failure is not done; and the output
// is a message that was streamed and not retracted.
//
// To check a provider of your own, run it and pass each turn here or to [Collect].
func CheckEvents(events []agentrunner.CodingAgentEvent) error { return eventrules.Check(events) }
