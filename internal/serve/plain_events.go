package serve

import (
	"cmp"
	"crypto/rand"
	"encoding/json"

	"github.com/agentrunner/agentrunner"
)

type sessionUpdate struct {
	SessionID string `json:"sessionId"`
	Update    any    `json:"update"`
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type chunkUpdate struct {
	Type      string    `json:"sessionUpdate"`
	MessageID string    `json:"messageId,omitempty"`
	Content   textBlock `json:"content"`
}

type planUpdate struct {
	Type    string      `json:"sessionUpdate"`
	Entries []planEntry `json:"entries"`
}

type planEntry struct {
	Content  string                 `json:"content"`
	Priority string                 `json:"priority"`
	Status   agentrunner.PlanStatus `json:"status"`
}

type noticeUpdate struct {
	Type     string `json:"sessionUpdate"`
	Severity string `json:"severity"`
	Title    string `json:"title"`
}

type usageUpdate struct {
	Type string `json:"sessionUpdate"`
	Used int64  `json:"used"`
	Size int64  `json:"size"`
	Cost *cost  `json:"cost,omitempty"`
}

// cost is that of the conversation since it was opened.
type cost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

type promptResponse struct {
	StopReason string      `json:"stopReason"`
	Usage      *tokenUsage `json:"usage,omitempty"`
	Meta       struct {
		Structured json.RawMessage `json:"agentrunner/structured"`
	} `json:"_meta,omitzero"`
}

// tokenUsage is one turn's. No token is counted twice, so Total is the sum of the rest.
type tokenUsage struct {
	Total       int64 `json:"totalTokens"`
	Input       int64 `json:"inputTokens"`
	Output      int64 `json:"outputTokens"`
	Thought     int64 `json:"thoughtTokens,omitempty"`
	CachedRead  int64 `json:"cachedReadTokens,omitempty"`
	CachedWrite int64 `json:"cachedWriteTokens,omitempty"`
}

func (t *plainConversation) update(update any) {
	t.server.Notify(t.conversation.Context(), methodUpdate, sessionUpdate{t.conversation.ID, update})
}

func (t *plainConversation) Event(e agentrunner.CodingAgentEvent) {
	switch e.Type {
	case agentrunner.EventToolStart, agentrunner.EventToolUpdate, agentrunner.EventPermission, agentrunner.EventToolEnd:
		t.showTool(e)
	case agentrunner.EventNotice:
		t.showNotice(severityOf(e.Code), e.Text)
	case agentrunner.EventUsage:
		t.showUsage(e.Usage)
	case agentrunner.EventSession:
		t.noteModel(e.Model)
	default:
		if e.ParentID == "" {
			t.showMessage(e)
		} else if e.Type == agentrunner.EventTextDelta { // a subagent's words are no part of the answer
			t.showTool(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolUpdate, ID: e.ParentID, Output: e.Text})
		}
	}
}

// showMessage reports what the user or the main agent says, thinks or plans.
func (t *plainConversation) showMessage(e agentrunner.CodingAgentEvent) {
	switch e.Type {
	case agentrunner.EventUserMessage:
		t.showChunk("user_message_chunk", cmp.Or(e.ID, rand.Text()), e.Text)
	case agentrunner.EventTextDelta:
		t.showChunk("agent_message_chunk", e.ID, e.Text)
	case agentrunner.EventThinkingDelta:
		t.showChunk("agent_thought_chunk", e.ID, e.Text)
	case agentrunner.EventRetract: // the protocol cannot take text back
		t.showNotice("warning", "The agent has abandoned its last message, and starts it again.")
	case agentrunner.EventPlan:
		update := planUpdate{Type: "plan", Entries: []planEntry{}}
		for _, step := range e.Plan {
			update.Entries = append(update.Entries, planEntry{step.Text, "medium", cmp.Or(step.Status, agentrunner.PlanPending)})
		}
		t.update(update)
	}
}

func (t *plainConversation) showChunk(kind, messageID, text string) {
	t.update(chunkUpdate{kind, messageID, textBlock{"text", text}})
}

func severityOf(code agentrunner.NoticeCode) string {
	if code == agentrunner.NoticeCompaction || code == agentrunner.NoticeOwnTurn {
		return "info"
	}
	return "warning"
}

// showNotice falls back on a thought, which every client shows and none takes for the answer.
func (t *plainConversation) showNotice(severity, text string) {
	switch {
	case text == "":
	case t.showsNotices:
		t.update(noticeUpdate{"notice", severity, text})
	default:
		t.showChunk("agent_thought_chunk", rand.Text(), text+"\n")
	}
}

// showUsage takes the running turn's usage. The update needs the size of the context.
func (t *plainConversation) showUsage(turn *agentrunner.Usage) {
	if turn == nil {
		return
	}
	t.mu.Lock()
	total := t.spent.Add(*turn)
	t.mu.Unlock()
	update := usageUpdate{Type: "usage_update", Used: total.ContextUsed, Size: total.ContextSize}
	if total.CostUSD > 0 {
		update.Cost = &cost{total.CostUSD, "USD"}
	}
	if update.Size > 0 {
		t.update(update)
	}
}

// countTurn takes the usage of a turn that has ended.
func (t *plainConversation) countTurn(turn *agentrunner.Usage) {
	if turn == nil {
		return
	}
	t.showUsage(turn)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spent = t.spent.Add(*turn)
}

func (t *plainConversation) Finish(last agentrunner.CodingAgentEvent) (any, error) {
	t.countTurn(last.Usage)
	if last.Error != nil {
		return nil, last.Error
	}
	reply := promptResponse{StopReason: stopReasonOf(last.StopReason)}
	reply.Meta.Structured = last.Structured
	if u := last.Usage; u != nil {
		reply.Usage = &tokenUsage{
			Total: u.InputTokens + u.OutputTokens,
			Input: max(0, u.InputTokens-u.CachedInputTokens-u.CacheWriteTokens), CachedRead: u.CachedInputTokens, CachedWrite: u.CacheWriteTokens,
			Output: max(0, u.OutputTokens-u.ReasoningTokens), Thought: u.ReasoningTokens,
		}
	}
	return reply, nil
}

func stopReasonOf(reason agentrunner.StopReason) string {
	switch reason {
	case agentrunner.StopInterrupted:
		return "cancelled"
	case agentrunner.StopMaxTokens, agentrunner.StopBudget:
		return "max_tokens"
	case agentrunner.StopMaxTurns:
		return "max_turn_requests"
	case agentrunner.StopRefusal:
		return "refusal"
	}
	return "end_turn"
}

// Background reports a turn that the agent has started, which has no prompt to end with.
func (t *plainConversation) Background(e agentrunner.CodingAgentEvent) {
	switch e.Type {
	case agentrunner.EventDone, agentrunner.EventError:
		t.countTurn(e.Usage)
		if e.Error != nil {
			t.showNotice("error", e.Error.Message)
		}
	default:
		t.Event(e)
	}
}
