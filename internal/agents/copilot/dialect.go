package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// subscribedEvents are those of Copilot's own events that we subscribe to. Each
// comes just before the ACP update that is made from it, and tells what that
// leaves out: above all, whether a text is the model's.
var subscribedEvents = []string{
	"assistant.message_delta", "assistant.reasoning_delta", "assistant.tool_call_delta", "assistant.turn_start", "assistant.usage",
	"session.compaction_complete", "session.error", "session.info", "session.warning", "session.mcp_server_status_changed",
	"model.call_failure", "permission.requested", "subagent.started", "tool.execution_start",
	"abort", "session.idle", "system.notification",
}

type sessionEvent struct {
	Type  string `json:"type"`
	Agent string `json:"agentId"`
	Data  struct {
		MessageID string          `json:"messageId"`
		Message   string          `json:"message"`
		Info      string          `json:"infoType"`
		Status    int             `json:"statusCode"`
		CallID    string          `json:"toolCallId"`
		Reason    string          `json:"finishReason"`
		Tool      string          `json:"toolName"`
		Arguments json.RawMessage `json:"arguments"`
		Server    string          `json:"mcpServerName"`
		// These three are an MCP server's.
		Name  string `json:"serverName"`
		State string `json:"status"`
		Error string `json:"error"`
		// The first three are a model call's, and the next two a compaction's.
		callUsage
		Accounting struct {
			Source string `json:"sourceSessionId"` // for a subagent, this is not its agentId
		} `json:"accounting"`
		Quotas     map[string]quota `json:"quotaSnapshots"`
		Success    bool             `json:"success"`
		Compaction callUsage        `json:"compactionTokensUsed"`
		// Aborted is for an idle session, and Notification says what Copilot tells its model of.
		Aborted      bool `json:"aborted"`
		Notification struct {
			Type  string `json:"type"`
			Shell string `json:"shellId"`
		} `json:"kind"`
		// These three are a failed call of the model's.
		Body    string `json:"errorMessage"`
		Purpose string `json:"interactionType"`
		Size    int    `json:"requestBodyBytes"`
		Request struct {
			Kind    string `json:"kind"`
			CallID  string `json:"toolCallId"`
			Managed bool   `json:"managedApprovalRequired"`
		} `json:"permissionRequest"`
	} `json:"data"`
}

type callUsage struct {
	Model     string `json:"model"`
	Input     int64  `json:"inputTokens"`
	Cached    int64  `json:"cacheReadTokens"`
	Written   int64  `json:"cacheWriteTokens"`
	Output    int64  `json:"outputTokens"`
	Reasoning int64  `json:"reasoningTokens"`
}

func (u callUsage) spend(c *acp.Conversation) {
	c.Spend(u.Model, agentrunner.Usage{
		InputTokens: u.Input, CachedInputTokens: u.Cached, CacheWriteTokens: u.Written, OutputTokens: u.Output, ReasoningTokens: u.Reasoning,
	})
}

// process is the state of one conversation on a process.
type process struct {
	plugin  *plugin
	persona *persona // nil if the launch has all that the host gives
	gate    *gate
	// mayBeBusy is true from a prompt, or any other sign of a turn, until Copilot is idle.
	mayBeBusy atomic.Bool
	isOpening atomic.Bool // it counts among the plugin's openings

	failed adapter.FailedServers
	// linked is the error of a turn below full access, if the project's instructions lead out of it.
	linked   error
	parents  map[string]string // the call that started each subagent
	detached detachedShells
	account  account
	timeline *timeline // of a history that is being read
	turnState
}

// turnState is the state of one turn.
type turnState struct {
	plan      *draft
	isCommand bool
	// parent and message say whose the next chunk is, and ownText is the text of
	// one that is Copilot's own.
	parent, message, ownText string
	unfinished               string // the main agent's message, until the model's call has ended
	reason                   string // why that call ended
	failure                  error
	started                  bool
	// refusal is the API's answer to the last call, if that failed. tooLong is the
	// size of the last request that did not fit the context.
	refusal *agentrunner.Error
	tooLong int
	// retryTold means that the host has had the notice of the last failed call.
	retryTold bool
	managed   []string // the calls that an organization's policy wants a decision for
}

func newProcess(h *agentrunner.Host, r rules) *process {
	return &process{
		gate: newGate(h, r), failed: adapter.FailedServers{}, linked: refuseLinkedInstructions(h),
		parents: map[string]string{}, detached: detachedShells{},
	}
}

func (p *process) checkLevel(h *agentrunner.Host) error {
	if h.Access() == agentrunner.AccessFull {
		return nil
	}
	return p.linked
}

// setAccess has nothing to change. Only a turn that runs without the hook escapes the level.
func (p *process) setAccess(context.Context, *acp.Conversation, agentrunner.Access) (bindsRunningTurn bool, err error) {
	return !p.gate.missed.Load(), nil
}

func (p *process) prompt(c *acp.Conversation, prompt *agentrunner.Prompt) error {
	if err := p.checkLevel(c.Host); err != nil {
		return err
	}
	p.begin(c)
	p.mayBeBusy.Store(true)
	p.isCommand = prompt.Command
	return nil
}

func (p *process) begin(c *acp.Conversation) {
	p.turnState = turnState{plan: newDraft(c)}
	p.gate.begin(c.Turn(), p.plan)
}

// Copilot ignores a cancel in a turn of its own, but gives the turn up for any
// prompt. This one only prints a few lines, which start with stopReply.
const (
	stopPrompt = "/session"
	stopReply  = "Session Info\n\nID: "
)

// noteWork takes a sign that Copilot is in a turn. A schedule, or the end of a
// detached command, starts one that the host has not asked for.
func (p *process) noteWork(c *acp.Conversation) {
	if c.BeginTurn() {
		p.begin(c)
	}
	p.started = true
	p.mayBeBusy.Store(true)
}

// stoppable holds a cancel back: Copilot can lose an early one, and then ignores the rest.
func (p *process) stoppable(*acp.Conversation) bool { return p.started }

// finish drops the usage, which is the whole conversation's, and corrects the stop reason.
func (p *process) finish(c *acp.Conversation, result *acp.PromptResult, err error) error {
	result.Usage = nil
	if result.StopReason == "end_turn" {
		result.StopReason = cmp.Or(map[string]string{"length": "max_tokens", "content_filter": "refusal"}[p.reason], "end_turn")
	}
	p.gate.begin(nil, nil)
	c.SetPlan(p.plan.text())
	return cmp.Or(err, p.failure)
}

func (p *process) extension(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	var e sessionEvent
	if method != "github.com/copilot/sessionEvent" {
		return nil
	}
	_ = jsonl.Unmarshal(params, &e) // a field may have another type in another event
	d, parent := &e.Data, p.parents[e.Agent]
	p.account.update(c, d.Quotas)
	switch e.Type {
	case "assistant.turn_start":
		p.noteWork(c)
		if p.gate.missed.Store(!p.gate.heard.Load()); p.gate.missed.Load() && c.Host.Access() != agentrunner.AccessFull {
			c.Fail(agentrunner.Errorf(agentrunner.ErrUnsupported,
				"Copilot has not called the hook that holds the access level: let a wrapper reach the host's loopback"))
		}
	case "assistant.message_delta", "assistant.reasoning_delta":
		if p.parent, p.message = parent, d.MessageID; parent == "" && d.MessageID != "" {
			p.unfinished = d.MessageID
		}
	case "assistant.tool_call_delta": // a sign of life
		c.Turn().Alive()
	case "assistant.usage":
		if parent == "" {
			p.unfinished, p.reason, p.refusal, p.tooLong = "", d.Reason, nil, 0
		}
		d.spend(c)
		endCommandsWith(c.Host, d.Accounting.Source)
	case "abort":
		p.gate.noteAbort()
	case "system.notification":
		if d.Notification.Type == "shell_detached_completed" {
			delete(p.detached, d.Notification.Shell)
		}
	case "session.idle":
		c.Host.SetWorking(len(p.detached) > 0)
		if e.Agent == "" {
			p.mayBeBusy.Store(false)
			c.EndTurn(acp.PromptResult{StopReason: map[bool]string{false: "end_turn", true: "cancelled"}[d.Aborted]}, nil)
		}
	case "session.error", "session.info", "session.warning":
		p.ownText = d.Message
		p.report(c, &e)
	case "model.call_failure":
		p.callFailed(c, &e)
	case "permission.requested":
		if d.Request.Managed {
			p.managed = append(p.managed, d.Request.CallID)
		}
		if d.Request.Kind == "hook" { // Copilot denies it at once, and calls no further hook
			c.Emit(agentrunner.CodingAgentEvent{
				Type: agentrunner.EventPermission, ID: d.Request.CallID, Allowed: new(false),
				Text: "a hook asks for a decision, and Copilot cannot put that question to a host",
			})
		}
	case "session.compaction_complete":
		if d.Success {
			p.gate.nested.forget()
			c.Emit(adapter.Compacted())
		}
		d.Compaction.spend(c)
	case "session.mcp_server_status_changed":
		if d.State == "failed" {
			p.failed.Report(c.Host, d.Name, d.Error)
		}
	case "subagent.started":
		p.parents[e.Agent] = d.CallID
	case "tool.execution_start":
		p.noteWork(c)
		req, _ := describe(d.Tool, d.Arguments)
		if req.ID, req.ParentID = d.CallID, parent; d.Server != "" {
			req.Kind, req.Server = agentrunner.ToolMCP, d.Server
		}
		p.gate.expect(req)
	}
	return nil
}

// callFailed tells of a retry as its wait begins. Copilot says nothing until that is over.
func (p *process) callFailed(c *acp.Conversation, e *sessionEvent) {
	d := &e.Data
	isMain := e.Agent == "" && d.Purpose == "conversation-agent"
	err := agentrunner.ModelError(d.Status, d.Body)
	if isMain {
		p.refused(c, err, d.Size)
	}
	// A call that broke off has text to take back first.
	if p.retryTold = err.Retryable && p.unfinished == "" && (isMain || e.Agent != ""); p.retryTold {
		c.Emit(adapter.Retry(err, err.Message))
	}
}

// refused ends the turn where Copilot would go on retrying in vain: with spent
// quota, or with a request that is too long and that it cannot shorten.
func (p *process) refused(c *acp.Conversation, err *agentrunner.Error, size int) {
	p.refusal = err
	switch err.Kind {
	case agentrunner.ErrRateLimited:
		if !err.Retryable {
			c.Fail(err)
		}
	case agentrunner.ErrContextExceeded:
		if p.tooLong > 0 && size >= p.tooLong {
			c.Fail(err)
		}
		p.tooLong = size
	}
}

// permission allows a call that has passed the gate. Any other goes to the access level.
func (p *process) permission(_ *acp.Conversation, req *acp.PermissionRequest) acp.Responder {
	if id := req.ToolCall.ID; slices.Contains(p.managed, id) || !p.gate.hasAllowed(id) {
		return nil
	}
	return func(context.Context) (any, error) { return req.Pick(acp.AllowOnce), nil }
}

// report passes on what Copilot has to say itself.
func (p *process) report(c *acp.Conversation, e *sessionEvent) {
	switch d := &e.Data; {
	case e.Type == "session.error" && e.Agent == "":
		if !c.Turn().Stopped() {
			failure := agentrunner.ModelError(d.Status, d.Message)
			if failure.Kind == agentrunner.ErrProvider && p.refusal != nil && p.refusal.Kind != agentrunner.ErrProvider {
				failure = p.refusal // Copilot has dropped a body that it did not understand
			}
			p.failure = failure
		}
	case strings.Contains(d.Info, "retry"):
		if p.unfinished != "" && e.Agent == "" {
			c.Emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventRetract, ID: p.unfinished})
			p.unfinished = ""
		}
		if !p.retryTold {
			c.Emit(adapter.Retry(p.refusal, d.Message))
		}
		p.retryTold = false
	case e.Type != "session.info":
		c.Emit(adapter.Notice(agentrunner.NoticeWarning, d.Message))
	}
}

func (p *process) update(c *acp.Conversation, u *acp.Update) bool {
	if c.ReadsHistory() {
		if p.timeline == nil {
			p.timeline = readTimeline(c.Host)
		}
		u.Time = p.timeline.timeOf(u)
	}
	if u.Type != acp.UpdateMessage && u.Type != acp.UpdateThought {
		return true
	}
	if isUnasked := !p.isCommand && p.message == ""; isUnasked && strings.HasPrefix(u.Content.Text(), stopReply+c.Session().ID) {
		return false
	}
	label, text, _ := strings.Cut(u.Content.Text(), ": ")
	labelled := label == "Info" || label == "Warning" || label == "Error"
	if labelled && p.ownText != "" && strings.HasPrefix(text, p.ownText) {
		p.ownText = ""
		return false
	}
	u.ParentID, u.MessageID = p.parent, cmp.Or(u.MessageID, p.message)
	p.parent, p.message = "", ""
	return true
}

var shellTrailer = regexp.MustCompile(`\n?<shellId: [^>\n]* exit code -?\d+>$`)

func (p *process) tool(c *acp.Conversation, t *acp.Tool, call *acp.ToolCall) {
	var result struct {
		Message  string `json:"message"`
		Contents []struct {
			ExitCode *int `json:"exitCode"`
		} `json:"contents"`
	}
	if len(call.RawOutput) > 0 {
		_ = jsonl.Unmarshal(call.RawOutput, &result)
	}
	for _, part := range result.Contents {
		t.ExitCode = cmp.Or(part.ExitCode, t.ExitCode)
	}
	if t.Output = cmp.Or(t.Output, result.Message); t.Kind == agentrunner.ToolExecute {
		t.Output = shellTrailer.ReplaceAllString(t.Output, "")
	}
	if t.Asking && t.ID != "" && slices.Contains(p.managed, t.ID) {
		t.Rule = "your organization's policy for Copilot"
	}
	p.gate.correct(t)
	if t.Ended() && !c.Replaying() {
		p.detached.note(t)
	}
}
