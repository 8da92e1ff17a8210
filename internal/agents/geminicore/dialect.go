package geminicore

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// turnState is the state of one turn of Gemini CLI or Qwen Code. Text and tool calls
// come from the shim. The ACP server repeats them, and what it says
// beyond that is the CLI speaking and not the model.
type turnState struct {
	mark    func(string) string  // the CLI's Mark
	command bool                 // the prompt is one, so the CLI's words are the answer
	echo    bytes.Buffer         // text that the ACP server has yet to repeat
	calls   map[string]*toolCall // those that the shim has taken on
	reason  string               // why the model last stopped
	// refusal is the API's last, and blocked a hook's. Both go when the model speaks.
	refusal, blocked *agentrunner.Error
}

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
	Dir     string               `json:"dir"`
	Rule    string               `json:"rule"`
	Leaves  bool                 `json:"leavesSandbox"`
	Guarded bool                 `json:"guarded"`
	Changes []adapter.FileChange `json:"changes"`
	Output  string               `json:"output"`
	Exit    *int                 `json:"exit"`
	Failed  bool                 `json:"failed"`
	Reason  string               `json:"reason"`
	Status  int                  `json:"status"`
	// Final means that nothing in the CLI's turn can make up for a refusal or a block.
	Final bool `json:"final"`
	Usage struct {
		Input    int64 `json:"promptTokenCount"`
		Cached   int64 `json:"cachedContentTokenCount"`
		Output   int64 `json:"candidatesTokenCount"`
		Thoughts int64 `json:"thoughtsTokenCount"`
		Total    int64 `json:"totalTokenCount"`
	} `json:"usage"`
}

// escapedSlash matches how package acp keeps a "/" from starting a command, which
// the model would see.
var escapedSlash = regexp.MustCompile(`^\x{200B}([\s\v\x{85}\pZ\x{FEFF}]*/)`)

func (s *turnState) prompt(_ *acp.Conversation, p *agentrunner.Prompt) error {
	*s = turnState{mark: s.mark, command: p.Command, calls: map[string]*toolCall{}}
	if !p.Command {
		p.Text = s.mark(escapedSlash.ReplaceAllString(p.Text, "$1"))
	}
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
	if name == "text" || name == "thought" || name == "writing" {
		s.refusal, s.blocked = nil, nil
	}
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
	case "refused":
		s.refused(c, &m)
	case "blocked":
		if s.blocked = hookError(m.Reason); m.Final {
			c.Fail(s.blocked)
		}
	case "covered":
		s.calls[m.ID] = &toolCall{covered: true}
	case "permit":
		return s.permit(c, &m)
	case "output", "ran":
		s.progress(c, &m, name == "ran")
	}
	return nil
}

// refused notes why the API refused a request, and ends the turn if the CLI would
// wait for a quota that is spent. Other refusals it may yet mend, as by compacting.
func (s *turnState) refused(c *acp.Conversation, m *shimMessage) {
	s.refusal = nil
	if m.Status == 0 {
		return
	}
	s.refusal = agentrunner.ModelError(m.Status, m.Reason)
	if spent := s.refusal.Kind == agentrunner.ErrRateLimited && !s.refusal.Retryable; spent && m.Final {
		c.Fail(s.refusal)
	}
}

// retrying reports that Gemini sends the same request again, unless that is of no use.
func (s *turnState) retrying(c *acp.Conversation, text string) {
	if s.refusal != nil && !s.refusal.Retryable {
		c.Fail(s.refusal)
	} else {
		c.Emit(adapter.Notice(agentrunner.NoticeRetry, text))
	}
}

func hookError(reason string) *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrProvider, "a hook stopped the turn: %s", reason)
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
	case acp.UpdateUserMessage: // Gemini stores its own preamble as the user's
		return !strings.HasPrefix(text, "<session_context>")
	case acp.UpdateThought:
		if strings.HasPrefix(text, "[Retry ") {
			s.retrying(c, text)
		}
		return c.Replaying()
	case acp.UpdatePlan:
		return c.Replaying()
	case acp.UpdateMessage:
		return c.Replaying() || meta.Parent == "" && s.filterText(c, text)
	}
	return true
}

// promptBlocked starts what Qwen says when a hook has refused a prompt.
const promptBlocked = "\u2717 **UserPromptSubmit blocked**: "

// filterText takes text from the ACP server, and reports whether it is answer text.
func (s *turnState) filterText(c *acp.Conversation, text string) bool {
	switch {
	case bytes.HasPrefix(s.echo.Bytes(), []byte(text)):
		s.echo.Next(len(text))
	case strings.HasPrefix(text, promptBlocked):
		s.blocked = hookError(text[len(promptBlocked):])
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
	reported, isReply := errors.AsType[*agentrunner.Error](err)
	switch {
	case isReply && s.refusal != nil && reported.Kind != agentrunner.ErrCrashed && reported.Kind != agentrunner.ErrProtocol:
		return s.refusal // the CLI's own words leave out the cause
	case err != nil || result.StopReason != "end_turn":
		return err
	case s.blocked != nil:
		return s.blocked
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
