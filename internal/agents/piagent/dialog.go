package piagent

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// IsDialog reports whether pi waits for an answer to l.
func (l *Line) IsDialog() bool {
	if l.Type != "extension_ui_request" {
		return false
	}
	switch l.Method {
	case "notify", "setStatus", "setWidget", "setTitle", "set_editor_text":
		return false
	}
	return true
}

// Confirm is the answer that agrees to a dialog of the method "confirm".
const Confirm = "Yes"

// An Answerer waits for the answer to a dialog. An empty one cancels it.
type Answerer func(context.Context) string

// Dialog takes in a dialog. It returns nil for one that must be cancelled.
func (r *Run) Dialog(l *Line) Answerer {
	var req request
	if l.Method == "input" && l.Title == "agentrunner.permit" && jsonl.Unmarshal([]byte(l.Placeholder), &req) == nil {
		return r.gate(req)
	}
	if c, yes := r.calls[r.lastAsked], agreement(l); c != nil && yes != "" {
		return r.guard(c, l, yes)
	}
	r.process.warn(fmt.Sprintf("an extension of pi asked %.200q, and was declined", l.Title))
	return nil
}

// gate decides a call that our extension asks about.
func (r *Run) gate(req request) Answerer {
	if file := r.process.restrictions.forbidding(req.UserServer, req.Name); file != "" && req.UserServer != "" {
		reason := "it is turned off in " + file
		r.turn.Emit(event{Type: agentrunner.EventPermission, ID: req.ID, Name: req.Name, Allowed: new(false), Text: reason})
		return func(context.Context) string { return "deny: " + reason }
	}
	r.forget(req.ID)
	c := &call{request: req}
	c.wanted, c.withdraw = context.WithCancel(context.Background())
	r.calls[req.ID], r.lastAsked = c, req.ID
	decide := r.decider(c, "")
	return func(ctx context.Context) string {
		switch d := decide(ctx); {
		case d.Allow:
			return "allow"
		case r.turn.Stopped(): // a denial would send pi on to its next model call
			return ""
		default:
			return "deny: " + d.Reason
		}
	}
}

// guard puts the question of another extension to the host, as a rule for the
// call. pi checks calls one at a time, and runs our extension's check first.
func (r *Run) guard(c *call, l *Line, yes string) Answerer {
	question := strings.Join(strings.Fields(l.Title+" "+jsonl.Decode[string](l.Message)), " ")
	decide := r.decider(c, fmt.Sprintf("an extension of pi, which asks %.1000q", question))
	return func(ctx context.Context) string {
		if !decide(ctx).Allow {
			return ""
		}
		return yes
	}
}

func (r *Run) decider(c *call, rule string) func(context.Context) agentrunner.Decision {
	req := c.request // the run may bring the call up to date meanwhile
	return func(ctx context.Context) agentrunner.Decision {
		defer context.AfterFunc(ctx, c.withdraw)()
		p := req.permission(r.process.host.Options.OnPermission != nil)
		p.Rule = rule
		return r.turn.Permit(c.wanted, p)
	}
}

var (
	yesOption = regexp.MustCompile(`(?i)^(?:yes|allow|approve|proceed)(?: once)?$`)
	noOption  = regexp.MustCompile(`(?i)^(?:no|deny|block|reject|cancel)\b`)
)

// agreement returns the answer that says yes to a dialog, or "" if it is no
// question of yes or no.
func agreement(l *Line) string {
	yes := slices.IndexFunc(l.Options, yesOption.MatchString)
	switch {
	case l.Method == "confirm":
		return Confirm
	case l.Method == "select" && yes >= 0 && slices.ContainsFunc(l.Options, noOption.MatchString):
		return l.Options[yes]
	}
	return ""
}
