package cli

import (
	"fmt"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

// An output shows the events of a turn.
type output func(agentrunner.CodingAgentEvent)

// turn shows a whole turn and returns its failure. It takes what Stream returns.
func (show output) turn(events <-chan agentrunner.CodingAgentEvent, err error) error {
	if err != nil {
		return err
	}
	for e := range events {
		show(e)
		if e.Error != nil {
			err = turnError{e.Error}
		}
	}
	return err
}

// newOutput returns the output for a run that nobody answers: records, or else
// the answer on stdout and the rest on stderr. A chat may change opts between turns.
func (a *app) newOutput(opts *agentrunner.Options) output {
	if a.json {
		return a.record
	}
	// A terminal gets text as it comes. A program gets only the last message,
	// which is known when the turn is done.
	live := a.stdout.terminal && opts.OutputSchema == nil
	v := newView(nil, nil)
	if live {
		v.answer = a.stdout
	}
	if a.stderr.terminal {
		v.progress = a.stderr
	}
	var denied []denial
	calls := map[string]agentrunner.CodingAgentEvent{} // this turn's, by id
	return func(e agentrunner.CodingAgentEvent) {
		if e.Type == agentrunner.EventDone && !live {
			v.endLine()
			a.writeAnswer(e)
		}
		v.show(e)
		if warning := warningOf(e); warning != "" && v.progress == nil {
			a.warn(warning)
		}
		switch {
		case e.Type == agentrunner.EventToolStart:
			calls[e.ID] = e
		case isDenial(e) && e.Text != reasonStopped:
			denied = append(denied, denial{calls[e.ID], e.Text})
		case endsTurn(e):
			if len(denied) > 0 {
				a.warn(explainDenials(*opts, v.dir, denied))
			}
			denied = nil
			clear(calls)
		}
	}
}

func (a *app) record(e agentrunner.CodingAgentEvent) { writeRecord(a.stdout, e) }

func (a *app) writeAnswer(done agentrunner.CodingAgentEvent) {
	switch answer := strings.TrimSuffix(done.Output, "\n") + "\n"; {
	case done.Structured != nil:
		_ = writeJSON(a.stdout, done.Structured) // the library has validated it
	case done.Output == "":
	case a.stdout.terminal:
		a.stdout.Print(term.Plain, answer)
	default:
		fmt.Fprint(a.stdout, answer)
	}
}

func (a *app) warn(message string) {
	a.stderr.Print(term.Yellow, "agentrunner: ")
	a.stderr.Print(term.Plain, message+"\n")
}

func isDenial(e agentrunner.CodingAgentEvent) bool { return e.Allowed != nil && !*e.Allowed }

func endsTurn(e agentrunner.CodingAgentEvent) bool {
	return e.Type == agentrunner.EventDone || e.Type == agentrunner.EventError
}

// warningOf returns what a user must know about e even if progress is not shown.
func warningOf(e agentrunner.CodingAgentEvent) string {
	if e.Code == agentrunner.NoticeMCPFailed || e.Code == agentrunner.NoticeWarning {
		return e.Text
	}
	switch e.StopReason {
	case agentrunner.StopMaxTokens:
		return "the answer is cut short: the model reached its limit of output tokens"
	case agentrunner.StopMaxTurns:
		return "the work is unfinished: the agent reached its limit of steps"
	case agentrunner.StopBudget:
		return "the work is unfinished: the turn has spent its budget"
	case agentrunner.StopRefusal:
		return "the model refused the request"
	case agentrunner.StopEmpty:
		return "the agent said and did nothing"
	}
	return ""
}
