package piagent

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

type event = agentrunner.CodingAgentEvent

// A Run translates what pi does for one prompt, or in the background. All the
// runs of a process are fed from one goroutine.
type Run struct {
	// OnUser, if set, gets the text of each user message that reaches the model.
	OnUser func(text string)

	process *Process
	turn    *agentrunner.Turn
	calls   map[string]*call
	// lastAsked is the id of the call that started last, once the extension has asked about it.
	lastAsked string
	meter     adapter.Meter

	// These are about the latest assistant message.
	messageID     string // set by its first text
	open, thought bool
	stopReason    string
	errorMessage  string
}

// NewRun returns a run that reports to t.
func (p *Process) NewRun(t *agentrunner.Turn) *Run {
	return &Run{process: p, turn: t, calls: map[string]*call{}}
}

// Translate reports one of pi's events. Dialogs go to [Run.Dialog] instead.
func (r *Run) Translate(l *Line) {
	switch l.Type {
	case "message_update":
		switch l.Update.Type {
		case "text_delta":
			r.Say(string(l.Update.Delta))
		case "thinking_delta":
			r.Think(string(l.Update.Delta))
		case "thinking_end":
			r.turn.Emit(event{Type: agentrunner.EventThinkingEnd})
		case "toolcall_delta": // a tool's input can take minutes to write
			r.turn.Alive()
		}
	case "message_start":
		var m struct {
			Role string `json:"role"`
		}
		if jsonl.Unmarshal(l.Message, &m) == nil && m.Role == "assistant" {
			r.open = false
			r.begin()
		}
	case "message_end":
		var m Message
		if jsonl.Unmarshal(l.Message, &m) == nil {
			r.endMessage(&m)
		}
	case "tool_execution_start":
		r.lastAsked = ""
		start := describe(l.ToolCallID, l.ToolName, l.Args)
		start.ParentID = l.ParentID
		r.turn.Emit(start)
	case "tool_execution_update":
		if l.Partial != nil {
			r.turn.Emit(event{Type: agentrunner.EventToolUpdate, ID: l.ToolCallID, Name: l.ToolName, Output: text(l.Partial.Content), Replace: true})
		}
	case "tool_execution_end":
		r.endTool(l)
	case "auto_retry_start":
		r.retract()
		r.retrying(l)
	case "summarization_retry_scheduled":
		r.retrying(l)
	case "compaction_end":
		r.compacted(l)
	case "extension_error":
		r.process.warn("an extension of pi failed: " + l.Error)
	case "extension_ui_request":
		r.display(l)
	case "agent_settled":
		if l.Aborted { // perhaps while it waited to retry a message that failed
			r.stopReason = "aborted"
		}
		for id := range r.calls {
			r.forget(id)
		}
	}
}

// Speaking reports whether an assistant message has started and not ended.
func (r *Run) Speaking() bool { return r.open }

func (r *Run) begin() {
	if !r.open {
		r.open, r.thought, r.messageID = true, false, ""
	}
}

// Say reports a delta of the assistant's text.
func (r *Run) Say(delta string) {
	if r.begin(); delta == "" {
		return
	}
	if r.messageID == "" {
		r.messageID = "msg-" + strings.ToLower(rand.Text()[:12])
	}
	r.turn.Emit(event{Type: agentrunner.EventTextDelta, ID: r.messageID, Text: delta})
}

// Think reports a delta of the assistant's thinking.
func (r *Run) Think(delta string) {
	r.begin()
	r.thought = r.thought || delta != ""
	r.turn.Emit(event{Type: agentrunner.EventThinkingDelta, Text: delta})
}

func (r *Run) endMessage(m *Message) {
	switch m.Role {
	case "user":
		if r.OnUser != nil {
			r.OnUser(text(m.Content))
		}
	case "toolResult": // a tool may call models of its own
		r.spend("", m.Usage.spent())
	case "assistant":
		r.begin()
		// A model's API need not stream.
		thought, said := r.thought, r.messageID != ""
		for _, b := range m.Content {
			if b.Type == "thinking" && !thought {
				r.Think(b.Thinking)
			} else if b.Type == "text" && !said {
				r.Say(b.Text)
			}
		}
		r.turn.Emit(event{Type: agentrunner.EventThinkingEnd})
		r.open, r.stopReason, r.errorMessage = false, m.StopReason, m.ErrorMessage
		spent := m.Usage.spent()
		if spent.ContextUsed = spent.InputTokens + spent.OutputTokens; spent.ContextUsed > 0 {
			spent.ContextSize = r.process.contextSize
		}
		r.spend(Model{Provider: m.Provider, ID: m.Model}.FullID(), spent)
	}
}

func (r *Run) spend(model string, spent agentrunner.Usage) {
	if spent != (agentrunner.Usage{}) {
		r.turn.Emit(r.meter.Spend(model, spent))
	}
}

// clientError matches pi's words for a request that the API refused as it was.
var clientError = regexp.MustCompile(`^(?:[\w ]+\()?4(?:0[0-7]|1\d|2[0-4])\b`)

// retrying ends the turn if no retry can succeed. An error of no known kind is
// left to pi, which knows more words for a lost connection.
func (r *Run) retrying(l *Line) {
	err := agentrunner.ModelError(0, l.ErrorMessage)
	if understood := err.Kind != agentrunner.ErrProvider || clientError.MatchString(l.ErrorMessage); understood && !err.Retryable {
		r.turn.Fail(err)
		return
	}
	r.turn.Emit(adapter.Retry(err, fmt.Sprintf("retry %d of %d: %s", l.Attempt, l.MaxAttempts, l.ErrorMessage)))
}

// retract takes back the latest message, which pi is about to ask for again.
func (r *Run) retract() {
	if r.messageID != "" {
		r.turn.Emit(event{Type: agentrunner.EventRetract, ID: r.messageID})
	}
	r.open, r.messageID = false, ""
}

func (r *Run) compacted(l *Line) {
	if l.WillRetry {
		r.retract()
	}
	if l.Result != nil {
		r.turn.Emit(adapter.Compacted())
		r.spend(r.process.model, l.Result.Usage.spent())
	} else if l.ErrorMessage != "" {
		r.turn.Emit(adapter.Notice(agentrunner.NoticeWarning, l.ErrorMessage))
	}
}

// display handles what an extension shows without waiting for an answer.
func (r *Run) display(l *Line) {
	var message string
	switch {
	case l.Method == "setStatus" && l.StatusKey == "agentrunner":
		if id := r.process.report(l.StatusText); id != "" {
			r.turn.Emit(event{Type: agentrunner.EventSession, SessionID: id})
		}
	case l.Method == "notify" && (l.NotifyType == "warning" || l.NotifyType == "error") && jsonl.Unmarshal(l.Message, &message) == nil:
		r.process.warn(message)
	}
}

var refusal = regexp.MustCompile(`finish_reason: content_filter|^The model refused`)

// Outcome returns how the run ended. pi tells that only in its last message.
func (r *Run) Outcome() (agentrunner.Outcome, error) {
	var reason agentrunner.StopReason
	switch r.stopReason {
	case "length":
		reason = agentrunner.StopMaxTokens
	case "aborted":
		reason = agentrunner.StopInterrupted
	case "error":
		if !refusal.MatchString(r.errorMessage) {
			return agentrunner.Outcome{}, Failure(r.errorMessage)
		}
		reason = agentrunner.StopRefusal
	}
	return agentrunner.Outcome{StopReason: reason}, nil
}

// Failure returns the error for pi's words about a prompt that failed.
func Failure(message string) *agentrunner.Error {
	switch {
	case strings.HasPrefix(message, "Agent is already processing"), strings.HasPrefix(message, "Cannot submit a prompt while"):
		return agentrunner.Errorf(agentrunner.ErrSessionBusy, "pi is busy with work that an extension started")
	case strings.HasPrefix(message, "No model selected"):
		return NoModels()
	}
	return agentrunner.ModelError(0, cmp.Or(message, "pi failed without saying why"))
}
