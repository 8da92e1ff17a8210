package kimi

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// A process follows one Kimi Code. Text and tool calls come from the shim, and
// what the ACP server repeats of them is dropped.
type process struct {
	calls         map[string]*toolCall // the running ones
	failedServers adapter.FailedServers
	// unreported are the model calls that subagents have made between turns.
	unreported []*message
	// ownTurn means that Kimi is in a turn that it has started itself.
	ownTurn         bool
	replayedPrompts int

	// The rest is for one turn.
	command string // the prompt, while Kimi may answer it with no model
	said    string // the id of the last message
	reason  string // why the model or the turn last stopped
	failure error
}

// A message has the parameters of all that the shim sends.
type message struct {
	// Parent is the call that started the subagent, if this is a subagent's.
	Parent  string   `json:"parent"`
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Text    acp.Text `json:"text"`
	Reason  string   `json:"reason"`
	Status  int      `json:"status"`
	Own     bool     `json:"own"`
	Working bool     `json:"working"`
	Usage   struct {
		Input       int64 `json:"inputOther"`
		CacheRead   int64 `json:"inputCacheRead"`
		CacheWrite  int64 `json:"inputCacheCreation"`
		Output      int64 `json:"output"`
		ContextSize int64 `json:"contextSize"`
	} `json:"usage"`

	// These are a tool call's.
	Title       string          `json:"title"`
	Input       json.RawMessage `json:"input"`
	Path        string          `json:"path"`
	Server      string          `json:"server"`
	ForbiddenBy string          `json:"forbiddenBy"`
	Rule        string          `json:"rule"`
	Guard       string          `json:"guard"`
	Failed      bool            `json:"failed"`
}

func (p *process) prompt(_ *acp.Conversation, prompt *agentrunner.Prompt) error {
	if prompt.Command {
		p.command = strings.TrimSpace(prompt.Text)
	}
	return nil
}

// finish corrects an end that is end_turn whatever has happened.
func (p *process) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	if reason := map[string]string{"max_tokens": "max_tokens", "max_steps": "max_turn_requests", "filtered": "refusal"}[p.reason]; reason != "" {
		result.StopReason = reason
	} else if !c.Turn().Stopped() {
		err = cmp.Or(err, p.failure)
	}
	p.command, p.reason, p.failure = "", "", nil
	return err
}

func (p *process) update(c *acp.Conversation, u *acp.Update) bool {
	switch u.Type {
	case acp.UpdateUserMessage: // else a prompt with no answer would join the next
		p.replayedPrompts++
		u.MessageID = "prompt-" + strconv.Itoa(p.replayedPrompts)
	case acp.UpdateMessage:
		if p.command == "" {
			return c.Replaying()
		}
		name := strings.Fields(p.command)[0]
		if cause, failed := strings.CutPrefix(u.Content.Text(), name+" failed: "); failed {
			p.failure = agentrunner.Errorf(agentrunner.ErrProvider, "%s failed: %s", name, cause)
		}
		return p.failure == nil && name != "/compact" // which says that it runs in the background
	case acp.UpdateThought, acp.UpdateToolCall, acp.UpdateTool, acp.UpdateUsage:
		return c.Replaying()
	}
	return true
}

func (p *process) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	name, ours := strings.CutPrefix(method, shim.Prefix)
	var m message
	if !ours || jsonl.Unmarshal(params, &m) != nil {
		return nil
	}
	if name == "began" {
		p.ownTurn, p.command = m.Own, ""
	}
	if p.ownTurn { // at each message, since it may begin before the reply to the host's prompt
		c.BeginTurn()
	}
	switch name {
	case "text":
		p.said = m.ID
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventTextDelta, ID: m.ID, ParentID: m.Parent, Text: string(m.Text)})
	case "thought":
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventThinkingDelta, ParentID: m.Parent, Text: string(m.Text)})
	case "writing": // a tool's input, which is a sign of life
		c.Turn().Alive()
	case "call":
		p.start(c, &m)
	case "permit":
		return p.permit(c, &m)
	case "output":
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventToolUpdate, ID: m.ID, ParentID: m.Parent, Output: string(m.Text)})
	case "ran":
		p.end(c, &m)
	case "question":
		return question(c, params)
	case "used":
		p.spend(c, &m)
	case "retry":
		p.retry(c, &m)
	case "stepped":
		p.reason = m.Reason
	case "blocked":
		p.failure = agentrunner.Errorf(agentrunner.ErrProvider, "a hook stopped the turn: %s", m.Text)
	case "ended":
		p.ended(c, &m)
	case "compacted":
		c.Emit(adapter.Compacted())
	case "working":
		c.Host.SetWorking(m.Working)
	case "server-failed":
		p.failedServers.Report(c.Host, m.Name, string(m.Text))
	case "warning":
		c.Host.Notify(agentrunner.NoticeWarning, string(m.Text))
	}
	return nil
}

// spend counts a model call in the running turn, or else in the next.
func (p *process) spend(c *acp.Conversation, m *message) {
	if p.unreported = append(p.unreported, m); c.Turn() == c.Host.Background {
		return
	}
	for _, call := range p.unreported {
		u := adapter.Tokens(call.Usage.Input, call.Usage.CacheRead, call.Usage.CacheWrite, call.Usage.Output)
		if call.Parent == "" {
			u.ContextUsed, u.ContextSize = u.InputTokens+u.OutputTokens, call.Usage.ContextSize
		}
		c.Spend(call.Name, u)
	}
	p.unreported = nil
}

// retry ends the turn where Kimi would go on in vain, as with spent quota.
func (p *process) retry(c *acp.Conversation, m *message) {
	if m.ID != "" && m.ID == p.said {
		c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventRetract, ID: m.ID, ParentID: m.Parent})
	}
	failure := agentrunner.ModelError(m.Status, string(m.Text))
	if isFinal := !failure.Retryable && failure.Kind != agentrunner.ErrProvider; isFinal && m.Parent == "" {
		c.Fail(failure)
	} else {
		c.Emit(adapter.Retry(failure, "the model is called again after: "+failure.Message))
	}
}

func (p *process) ended(c *acp.Conversation, m *message) {
	p.reason = cmp.Or(m.Reason, p.reason)
	if m.Text != "" {
		p.failure = agentrunner.ModelError(m.Status, string(m.Text))
	}
	if p.ownTurn {
		p.ownTurn = false
		c.EndTurn(acp.PromptResult{}, nil)
	}
}
