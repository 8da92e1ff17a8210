package geminicore

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// turnState is the state of one turn of Gemini CLI or Qwen Code. Text and tool calls
// come from core.mjs. The ACP server repeats them, and what it says
// beyond that is the CLI speaking and not the model.
type turnState struct {
	command bool                 // the prompt is one, so the CLI's words are the answer
	echo    bytes.Buffer         // text that the ACP server has yet to repeat
	calls   map[string]*toolCall // those that the shim has taken on
	reason  string               // why the model last stopped
}

func newTurnState() *turnState { return &turnState{calls: map[string]*toolCall{}} }

// shimMessage has the parameters of all that the shim sends.
type shimMessage struct {
	// Parent is the call that started the subagent, if this is a subagent's.
	Parent  string               `json:"parent"`
	ID      string               `json:"id"`
	Text    acp.Text             `json:"text"`
	Name    string               `json:"name"`
	Server  string               `json:"server"`
	Title   string               `json:"title"`
	Input   json.RawMessage      `json:"input"`
	Paths   []string             `json:"paths"`
	Guarded bool                 `json:"guarded"`
	Changes []adapter.FileChange `json:"changes"`
	Output  string               `json:"output"`
	Exit    *int                 `json:"exit"`
	Failed  bool                 `json:"failed"`
	Reason  string               `json:"reason"`
	Usage   struct {
		Input    int64 `json:"promptTokenCount"`
		Cached   int64 `json:"cachedContentTokenCount"`
		Output   int64 `json:"candidatesTokenCount"`
		Thoughts int64 `json:"thoughtsTokenCount"`
		Total    int64 `json:"totalTokenCount"`
	} `json:"usage"`
}

func (s *turnState) prompt(_ *acp.Conversation, p *agentrunner.Prompt) error {
	*s = *newTurnState()
	s.command = p.Command
	return nil
}

func (s *turnState) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	name, ours := strings.CutPrefix(method, shim.Prefix)
	var m shimMessage
	if !ours || jsonl.Unmarshal(params, &m) != nil {
		return nil
	}
	chunk := acp.Update{Type: acp.UpdateThought, MessageID: m.ID}
	chunk.ParentID, chunk.Content = m.Parent, acp.Content{{Text: m.Text}}
	switch name {
	case "text":
		if chunk.Type = acp.UpdateMessage; m.Parent == "" {
			s.echo.WriteString(string(m.Text))
		}
		c.Apply(&chunk)
	case "thought":
		c.Apply(&chunk)
	case "writing": // a tool's input, which is a sign of life
		c.Turn().Alive()
	case "retry":
		if m.ID != "" {
			c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventRetract, ID: m.ID, ParentID: m.Parent})
		}
		c.Emit(adapter.Notice(agentrunner.NoticeRetry, "the model is called again"))
	case "called":
		if m.Parent == "" {
			s.reason = m.Reason
		}
		u := m.Usage // only the total tells whether the output includes the thoughts
		c.AddUsage(agentrunner.Usage{InputTokens: u.Input, CachedInputTokens: u.Cached, OutputTokens: max(u.Output, u.Total-u.Input), ReasoningTokens: u.Thoughts})
	case "covered":
		s.calls[m.ID] = &toolCall{covered: true}
	case "permit":
		return s.permit(c, &m)
	case "output", "ran":
		s.progress(c, &m, name == "ran")
	}
	return nil
}

// updateMeta is the _meta of Qwen's updates.
type updateMeta struct {
	Tool   string `json:"toolName"`
	Parent string `json:"parentToolCallId"`
}

func (s *turnState) update(c *acp.Conversation, u *acp.Update) bool {
	meta := jsonl.Decode[updateMeta](u.Meta)
	text := u.Content.Text()
	switch u.Type {
	case acp.UpdateToolCall, acp.UpdateTool:
		return s.nativeCall(c, u, meta)
	case acp.UpdateUserMessage: // Gemini stores these as the user's
		return !strings.HasPrefix(text, "<session_context>") && !strings.HasPrefix(text, "[Function Response:")
	case acp.UpdateThought:
		if strings.HasPrefix(text, "[Retry ") {
			c.Emit(adapter.Notice(agentrunner.NoticeRetry, text))
		}
		return c.Replaying()
	case acp.UpdatePlan:
		return c.Replaying()
	case acp.UpdateMessage:
		return c.Replaying() || meta.Parent == "" && s.filterText(c, text)
	}
	return true
}

// filterText takes text from the ACP server, and reports whether it is answer text.
func (s *turnState) filterText(c *acp.Conversation, text string) bool {
	switch {
	case bytes.HasPrefix(s.echo.Bytes(), []byte(text)):
		s.echo.Next(len(text))
	case s.command:
		return true
	case strings.HasPrefix(text, "IMPORTANT: This conversation"):
		c.Emit(adapter.Compacted())
	case !strings.HasPrefix(text, "[MODE_UPDATE]"):
		c.Emit(adapter.Notice(agentrunner.NoticeWarning, text))
	}
	return false
}

// finish corrects a stop reason, which is end_turn whatever the model has done.
func (s *turnState) finish(_ *acp.Conversation, result *acp.PromptResult, err error) error {
	for _, call := range s.calls {
		call.running = false
	}
	if err != nil || result.StopReason != "end_turn" {
		return err
	}
	switch s.reason {
	case "MAX_TOKENS", "MAX_TOKENS_EXCEEDED":
		result.StopReason = "max_tokens"
	case "SAFETY", "SAFETY_BLOCKED", "RECITATION", "RECITATION_BLOCKED", "OTHER_BLOCKED", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII":
		result.StopReason = "refusal"
	case "NO_FINISH_REASON", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL":
		failure := agentrunner.Errorf(agentrunner.ErrProvider, "the model's reply could not be used: %s", s.reason)
		failure.Retryable = true
		return failure
	}
	return nil
}
