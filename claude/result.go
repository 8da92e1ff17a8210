package claude

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
)

// result ends one of Claude Code's own turns.
type result struct {
	Subtype        string          `json:"subtype"`
	IsError        bool            `json:"is_error"`
	TerminalReason string          `json:"terminal_reason"`
	StopReason     string          `json:"stop_reason"`
	Text           string          `json:"result"`
	Errors         []string        `json:"errors"`
	APIStatus      int             `json:"api_error_status"`
	StartupFailure string          `json:"startup_failure_reason"`
	Structured     json.RawMessage `json:"structured_output"`
	// Answers are the uuids of the messages that it answers.
	Answers []string `json:"user_message_uuids"`
	// Origin is set if nobody prompted it.
	Origin *struct{} `json:"origin"`

	// Tokens leave out subagents.
	Tokens Tokens `json:"usage"`
	// SinceLast includes them. TotalCost and Totals cover the whole conversation.
	SinceLast modelUsages `json:"model_usage_since_last_result"`
	Totals    modelUsages `json:"modelUsage"`
	TotalCost float64     `json:"total_cost_usd"`
}

func (a *agent) resultLocked(r *result) {
	if r.StartupFailure != "" || r.IsError && a.turn == nil {
		a.failStart(r.failure("")) // without effect after the handshake
	}
	t := a.turn
	if !a.claimsLocked(t, r) {
		t = a.own
	}
	if t == nil {
		f := a.background
		f.account(r, &a.ledger)
		if _, err := r.outcome(f.apiError); err != nil {
			f.emit(adapter.Notice(agentrunner.NoticeWarning, err.Message))
		}
		f.apiError, f.tally = "", tally{}
		return
	}
	t.account(r, &a.ledger)
	t.started, t.busy, t.answered = true, false, true
	for uuid, steer := range t.pending {
		if slices.Contains(r.Answers, uuid) || len(r.Answers) == 0 && steer == nil {
			delete(t.pending, uuid)
			if steer != nil {
				steer.Delivered()
			}
		}
	}
	reason, err := r.outcome(t.apiError)
	err = cmp.Or(err, t.stoppedByHook(r))
	if t.plan != "" && reason == agentrunner.StopInterrupted { // by our answer to the plan
		reason = agentrunner.StopCompleted
	}
	t.outcome.StopReason, t.apiError, t.retry = reason, "", nil
	if len(r.Structured) > 0 && string(r.Structured) != "null" {
		t.outcome.Structured = r.Structured
	}
	if err != nil {
		a.failLocked(t, err)
	} else {
		a.settleLocked(t)
	}
}

// claimsLocked reports whether r is part of t: it answers one of t's messages, or it
// follows up on t's work.
func (a *agent) claimsLocked(t *turn, r *result) bool {
	switch {
	case t == nil:
		return false
	case slices.ContainsFunc(r.Answers, func(uuid string) bool { _, ours := t.pending[uuid]; return ours }):
		return true
	case t.answered:
		return true
	}
	return a.mainTurnLocked() == t && (len(t.pending) == 0 || len(r.Answers) == 0 && r.Origin == nil)
}

// outcome says how r ended. The code is that of the turn's last API error.
func (r *result) outcome(code string) (agentrunner.StopReason, *agentrunner.Error) {
	switch {
	case strings.HasPrefix(r.TerminalReason, "aborted"):
		return agentrunner.StopInterrupted, nil
	case r.Subtype == "error_max_turns":
		return agentrunner.StopMaxTurns, nil
	case r.StopReason == "refusal":
		return agentrunner.StopRefusal, nil
	case r.IsError && code == "max_output_tokens", !r.IsError && r.StopReason == "max_tokens":
		return agentrunner.StopMaxTokens, nil
	case r.IsError, strings.HasPrefix(r.Subtype, "error"):
		return "", r.failure(code)
	}
	return agentrunner.StopCompleted, nil
}

// planIsSpent matches Claude Code's words for the limit of a subscription.
var planIsSpent = regexp.MustCompile(`(?i)\b(?:hit|reached) your [\w .-]*limit`)

func (r *result) failure(code string) *agentrunner.Error {
	message := cmp.Or(strings.Join(r.Errors, "; "), r.Text, "Claude Code failed: "+cmp.Or(r.TerminalReason, r.Subtype))
	var kind agentrunner.ErrorKind
	switch {
	case r.StartupFailure == "resume_target_not_found", strings.HasPrefix(message, "No conversation found"):
		kind = agentrunner.ErrSessionNotFound
	case r.Subtype == "error_max_structured_output_retries":
		kind = agentrunner.ErrInvalidOutput
	case r.TerminalReason == "prompt_too_long", r.TerminalReason == "blocking_limit":
		kind = agentrunner.ErrContextExceeded
	case code == "authentication_failed":
		kind = agentrunner.ErrAuth
	case code == "billing_error", code == "rate_limit" && planIsSpent.MatchString(message):
		return &agentrunner.Error{Kind: agentrunner.ErrRateLimited, Message: message}
	case code == "rate_limit":
		return agentrunner.ModelError(http.StatusTooManyRequests, message)
	case code == "model_not_found":
		kind = agentrunner.ErrInvalidOptions
	default:
		return agentrunner.ModelError(r.APIStatus, message)
	}
	return agentrunner.Errorf(kind, "%s", message)
}
