package geminicore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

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
	// unanswered is why the last request failed, if it got no status.
	unanswered string
	// ownTurnDue means that Qwen has begun a turn before it has answered the host's.
	ownTurnDue bool
	stored     time.Time // when the part of a replay that is at hand was stored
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
	Model   string               `json:"model"`
	Time    time.Time            `json:"time"`
	Working bool                 `json:"working"`
	Account agentrunner.Account  `json:"account"`
	// These four are as in the shim's Call.
	RuleBelowFull string `json:"ruleBelowFull"`
	RuleAtFull    string `json:"ruleAtFull"`
	Plan          string `json:"plan"`
	DraftsPlan    bool   `json:"draftsPlan"`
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
	s.reset()
	if s.command = p.Command; !p.Command {
		p.Text = s.mark(escapedSlash.ReplaceAllString(p.Text, "$1"))
	}
	// A picture's block takes any type. For a resource, the CLIs would add to the text.
	for _, file := range p.Files {
		p.Images = append(slices.Clip(p.Images), agentrunner.Image{MediaType: file.MediaType, Data: file.Data})
	}
	p.Files = nil
	return nil
}

func (s *turnState) reset() {
	*s = turnState{mark: s.mark, calls: map[string]*toolCall{}}
}

func (s *turnState) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	name, ours := strings.CutPrefix(method, shim.Prefix)
	if !ours {
		return s.ownTurn(c, method, params)
	}
	var m shimMessage
	if jsonl.Unmarshal(params, &m) != nil {
		return nil
	}
	s.beginDueTurn(c)
	chunk := acp.Update{Type: acp.UpdateThought, MessageID: m.ID}
	chunk.ParentID, chunk.Content = m.Parent, acp.Content{{Text: m.Text}}
	if name == "text" || name == "thought" || name == "writing" {
		s.refusal, s.blocked, s.unanswered = nil, nil, ""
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
		c.Emit(s.retryNotice("the model is called again"))
	case "called":
		if m.Parent == "" {
			s.reason = m.Reason
		}
		u := m.Usage // only the total tells whether the output includes the thoughts
		c.Spend(m.Model, agentrunner.Usage{InputTokens: u.Input, CachedInputTokens: u.Cached, OutputTokens: max(u.Output, u.Total-u.Input), ReasoningTokens: u.Thoughts})
	case "refused":
		s.refused(c, &m)
	case "blocked":
		if s.blocked = hookError(m.Reason); m.Final {
			c.Fail(s.blocked)
		}
	case "warning":
		c.Emit(adapter.Notice(agentrunner.NoticeWarning, string(m.Text)))
	case "compacted":
		c.Emit(adapter.Compacted())
	case "stored":
		s.stored = m.Time
	case "working":
		c.Host.SetWorking(m.Working)
	case "limits":
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventLimits, Account: &m.Account})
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
	s.refusal, s.unanswered = nil, ""
	if m.Status == 0 {
		s.unanswered = m.Reason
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
		c.Emit(s.retryNotice(text))
	}
}

func (s *turnState) retryNotice(text string) agentrunner.CodingAgentEvent {
	failure := s.refusal
	if failure == nil {
		failure = agentrunner.ModelError(0, cmp.Or(s.unanswered, text))
		failure.Retryable = true
	}
	if !strings.Contains(text, failure.Message) {
		text += ": " + failure.Message
	}
	return adapter.Retry(failure, text)
}

func hookError(reason string) *agentrunner.Error {
	return agentrunner.Errorf(agentrunner.ErrProvider, "a hook stopped the turn: %s", reason)
}

// updateMeta is the _meta of Qwen's updates.
type updateMeta struct {
	Tool       string `json:"toolName"`
	Parent     string `json:"parentToolCallId"`
	Source     string `json:"source"`
	Stored     int64  `json:"timestamp"` // in milliseconds
	Compaction struct {
		Phase string `json:"phase"`
	} `json:"contextCompression"`
}

func (s *turnState) update(c *acp.Conversation, u *acp.Update) bool {
	meta := jsonl.Decode[updateMeta](u.Meta)
	text := u.Content.Text()
	if meta.Stored != 0 {
		s.stored = time.UnixMilli(meta.Stored)
	}
	u.Time = s.stored
	s.beginDueTurn(c)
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
		return c.Replaying() || meta.Parent == "" && s.filterText(c, text, meta)
	}
	return true
}

// promptBlocked starts what Qwen says when a hook has refused a prompt.
const promptBlocked = "\u2717 **UserPromptSubmit blocked**: "

// filterText takes text from the ACP server, and reports whether it is answer text.
func (s *turnState) filterText(c *acp.Conversation, text string, meta updateMeta) bool {
	switch {
	case meta.Compaction.Phase == "done":
		c.Emit(adapter.Compacted())
		return true
	case meta.Compaction.Phase == "progress", meta.Source == "background_notification", meta.Source == "background_task_completed":
	case bytes.HasPrefix(s.echo.Bytes(), []byte(text)):
		s.echo.Next(len(text))
	case strings.HasPrefix(text, promptBlocked):
		s.blocked = hookError(text[len(promptBlocked):])
	case strings.HasPrefix(text, ownTurnFailed):
		c.Fail(cmp.Or(s.refusal, agentrunner.ModelError(0, text[len(ownTurnFailed):])))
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
