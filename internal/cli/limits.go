package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/cli/term"
)

// nearlySpent is the share of a limit from which each change is shown unasked.
const nearlySpent = 0.9

func (v *view) warnOfLimits(account agentrunner.Account) {
	for _, limit := range account.Limits {
		if limit.Used >= nearlySpent {
			v.note(term.Yellow, "! "+describeLimit(limit))
		}
	}
}

func describeAccount(account agentrunner.Account) string {
	var rows []string
	if account.Plan != "" {
		rows = append(rows, "plan: "+account.Plan)
	}
	for _, limit := range account.Limits {
		rows = append(rows, describeLimit(limit))
	}
	if len(account.Limits) == 0 {
		rows = append(rows, "The agent knows of no usage limit. An API key has none to show.")
	}
	return strings.Join(rows, "\n")
}

func describeLimit(limit agentrunner.Limit) string {
	text := fmt.Sprintf("limit %s: %.0f%% used", limit.Name, 100*limit.Used)
	if !limit.ResetsAt.IsZero() {
		text += ", until " + localTime(limit.ResetsAt)
	}
	return text
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }
