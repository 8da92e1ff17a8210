package agentrunner

// Budget limits what one turn may spend, subagents included. A field that is zero
// is no limit.
//
// A model call is counted when it ends, so a turn can pass its budget by one call.
// It then stops, as [EventDone] with [StopBudget]. If that call gave the turn's
// answer in words, the turn completes.
//
// Each subagent that runs beside the main agent can add one more call. And an agent
// may have sent its next call by the time it stops. That one is cut off: it is not
// counted, but the vendor may bill it.
type Budget struct {
	// Tokens counts the input of every call, cached or not, and the output.
	Tokens  int64   `json:"tokens,omitempty"`
	CostUSD float64 `json:"costUsd,omitempty"`
}

func (b Budget) isSpentBy(u *Usage) bool {
	tokensSpent := b.Tokens > 0 && u.InputTokens+u.OutputTokens >= b.Tokens
	costSpent := b.CostUSD > 0 && u.CostUSD >= b.CostUSD
	return tokensSpent || costSpent
}

// A budgetMeter says when a turn must stop. Agents report a call's usage before
// its tools start, while they run, or after they have ended.
type budgetMeter struct {
	limit Budget
	// answerIsDue means that a tool has started since the main agent last spoke,
	// so that the model will be called again.
	answerIsDue bool
}

// stopsAt takes an event that has been counted in used.
func (m *budgetMeter) stopsAt(e *CodingAgentEvent, used *Usage, openTools int) bool {
	if m.limit == (Budget{}) {
		return false
	}
	goesOn := m.answerIsDue || openTools > 0
	switch {
	case e.Type == EventToolStart:
		m.answerIsDue, goesOn = true, true
	case e.Type == EventTextDelta:
		m.answerIsDue, goesOn = m.answerIsDue && e.ParentID != "", true
	case e.Type == EventThinkingDelta, e.Code == NoticeRetry:
		goesOn = true
	}
	return goesOn && m.limit.isSpentBy(used)
}
