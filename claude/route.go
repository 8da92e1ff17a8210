package claude

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/adapter"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// handle passes a message to the turn that it belongs to, or to the background.
func (a *agent) handle(m *Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch m.Type {
	case "stream_event":
		a.feedForLocked(m.ParentToolUseID).stream(m)
	case "assistant":
		a.feedForLocked(m.ParentToolUseID).assistant(m)
	case "user":
		a.toolResultsLocked(m)
	case "tool_progress":
		a.subagentRetryLocked(m)
	case "rate_limit_event":
		a.limitsChangedLocked(m.Raw)
	case "conversation_reset":
		a.ledger.totals = nil
		a.forgetInstructions()
	case "result":
		a.resultLocked(new(jsonl.Decode[result](m.Raw)))
	case "command_lifecycle":
		s := jsonl.Decode[system](m.Raw)
		a.lifecycleLocked(s.CommandUUID, s.State)
	case "system":
		if m.Subtype != "thinking_tokens" && m.Subtype != "status" { // frequent, and of no use here
			a.systemLocked(m.Subtype, new(jsonl.Decode[system](m.Raw)))
		}
	}
}

func (a *agent) toolResultsLocked(m *Message) {
	refused := map[string]bool{}
	for _, meta := range m.ToolResultMeta {
		refused[meta.ID] = meta.RefusedBy != ""
	}
	for i := range m.Message.Content {
		b := &m.Message.Content[i]
		f := a.feedOfLocked(b.ToolUseID)
		if b.IsError && refused[b.ToolUseID] { // not every denial has a message of its own
			f.denied(b.ToolUseID, b.Content.Text())
		}
		// The details of any other tool may be the words of an MCP server.
		if c := f.calls[b.ToolUseID]; c != nil && (c.kind == agentrunner.ToolExecute || c.kind == agentrunner.ToolTask) {
			a.host.AllowReads(m.ToolUseResult.BackgroundOutputPath, m.ToolUseResult.OutputFile)
		}
		f.endCall(b, &m.ToolUseResult)
	}
}

// mainTurnLocked returns the turn that the main thread works for, or nil.
func (a *agent) mainTurnLocked() *turn {
	if t := a.turn; t != nil && (t.started || !a.reportsLifecycle) {
		return t
	}
	return a.own
}

// feedForLocked returns the feed of the main thread or of a subagent. A subagent's
// last words can trail the turn that started it.
func (a *agent) feedForLocked(parentID string) *feed {
	if t := a.mainTurnLocked(); t != nil && (parentID == "" || t.calls[parentID] != nil || t.subagents[parentID] != "") {
		return t.feed
	}
	return a.background
}

// parentOfLocked returns the call that started a subagent, and its feed.
func (a *agent) parentOfLocked(taskID string) (*feed, string) {
	current := a.feedForLocked("")
	for _, f := range []*feed{current, a.background} {
		for parentID, id := range f.subagents {
			if id == taskID {
				return f, parentID
			}
		}
	}
	for id, c := range current.calls { // its start has not been reported yet
		if c.kind == agentrunner.ToolTask && current.subagents[id] == "" {
			return current, id
		}
	}
	return current, ""
}

// feedOfLocked returns the feed that announced a tool call.
func (a *agent) feedOfLocked(toolID string) *feed {
	if a.background.calls[toolID] != nil {
		return a.background
	}
	return a.feedForLocked("")
}

// system holds the fields of the "system" messages that matter here.
type system struct {
	CommandUUID string `json:"command_uuid"`
	State       string `json:"state"`

	SessionID  string `json:"session_id"`
	MCPServers []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`
	Sandboxed bool `json:"sandbox_enabled"`
	Memory    struct {
		Auto string `json:"auto"`
	} `json:"memory_paths"`

	HookID    string `json:"hook_id"`
	HookEvent string `json:"hook_event"`
	Stdout    string `json:"stdout"` // of a hook
	// PromptOutcome is set if a hook has kept a prompt from the model.
	PromptOutcome struct {
		Reason string `json:"reason"`
	} `json:"prompt_submit_outcome"`
	Stops   bool   `json:"prevent_continuation"`
	Content string `json:"content"`

	Attempt     int    `json:"attempt"`
	MaxRetries  int    `json:"max_retries"`
	DelayMS     int64  `json:"retry_delay_ms"`
	ErrorStatus int    `json:"error_status"`
	Error       string `json:"error"`

	OriginalModel string `json:"original_model"`
	FallbackModel string `json:"fallback_model"`
	Message       string `json:"message"`

	task
	Tasks    []task         `json:"tasks"`
	Commands []slashCommand `json:"commands"`
}

type task struct {
	TaskID     string `json:"task_id"`
	TaskType   string `json:"task_type"`
	ToolUseID  string `json:"tool_use_id"`
	Background bool   `json:"is_backgrounded"`
	// Ambient means that it is Claude Code's housekeeping, and nobody's work.
	Ambient    bool   `json:"ambient"`
	Status     string `json:"status"`
	Summary    string `json:"summary"`
	OutputFile string `json:"output_file"`
}

func (a *agent) systemLocked(subtype string, s *system) {
	if subtype == "init" && a.mainTurnLocked() == nil && !a.idle {
		a.beginOwnLocked()
	}
	f, t := a.feedForLocked(""), a.mainTurnLocked()
	switch subtype {
	case "commands_changed":
		a.commands = s.Commands
	case "init":
		a.sessionID = cmp.Or(s.SessionID, a.sessionID)
		f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventSession, SessionID: s.SessionID})
		a.checkServersLocked(s)
		a.sandboxed, a.resumedWork = s.Sandboxed, true
		a.host.AllowReads(s.Memory.Auto)
	case "hook_started":
		if s.HookEvent == onRequest {
			a.hookStartedLocked(s.HookID)
		}
	case "hook_response":
		a.hookEndedLocked(s.HookID)
		if t != nil {
			t.hookAnswered(s.Stdout)
		}
	case "informational":
		if t != nil && s.Stops {
			t.promptStopped, t.hookReason = true, cmp.Or(s.PromptOutcome.Reason, s.Content)
		}
	case "session_state_changed":
		a.reportsState, a.idle = true, s.State == "idle"
		if a.idle {
			a.reportTakenLocked()
		}
		if t != nil && a.idle {
			t.busy = false
			a.settleLocked(t)
		}
	case "api_retry":
		a.retryLocked(t, s)
	case "compact_boundary":
		f.emit(adapter.Compacted())
		clear(a.sentCommands)
		a.forgetInstructions()
	case "model_fallback", "model_refusal_fallback":
		f.emit(adapter.Notice(agentrunner.NoticeWarning, fmt.Sprintf("%s answers in place of %s", s.FallbackModel, s.OriginalModel)))
	case "permission_denied":
		a.feedOfLocked(s.ToolUseID).denied(s.ToolUseID, s.Message)
	case "background_tasks_changed":
		a.tasksChangedLocked(t, s.Tasks)
	case "task_started":
		a.taskStartedLocked(t, s.task)
	case "task_notification":
		a.host.AllowReads(s.OutputFile)
		a.feedOfLocked(s.ToolUseID).endTask(s.task)
		if t != nil {
			t.dropCommand(s.TaskID)
		}
	}
}

func (a *agent) taskStartedLocked(t *turn, task task) {
	f, isCommand := a.feedOfLocked(task.ToolUseID), task.TaskType == "local_bash"
	if !isCommand && task.ToolUseID != "" {
		if len(f.subagents) >= maxCalls {
			clear(f.subagents)
		}
		f.subagents[task.ToolUseID] = task.TaskID
	}
	switch {
	case t == nil || f != t.feed:
	case !isCommand:
		t.delegated = t.delegated || task.Background
	case t.commands[task.TaskID] == nil && len(t.commands) < maxCalls:
		t.commands[task.TaskID] = &command{toolID: task.ToolUseID, background: task.Background}
		if t.stopping && task.Background {
			a.stopTask(task.TaskID)
		}
	}
}

func (a *agent) tasksChangedLocked(t *turn, tasks []task) {
	a.followWorkLocked(tasks)
	a.detached = 0
	for _, task := range tasks {
		if task.TaskType != "local_bash" {
			a.detached++
		} else if t != nil && t.commands[task.TaskID] != nil {
			t.commands[task.TaskID].background = true // it outran its timeout
		}
	}
	if t != nil && a.detached > 0 {
		t.delegated = true
	}
}

// checkServersLocked reports each MCP server that is newly out of order. The user's
// own may still be connecting; the host's have been waited for.
func (a *agent) checkServersLocked(s *system) {
	status := map[string]string{}
	for _, server := range a.host.Options.MCPServers {
		status[server.Name] = "rejected"
	}
	for _, server := range s.MCPServers {
		if _, hosts := status[server.Name]; hosts || server.Status == "failed" {
			status[server.Name] = server.Status
		}
	}
	for _, name := range slices.Sorted(maps.Keys(status)) {
		if status[name] != "connected" {
			a.failedServers.Report(a.host, name, fmt.Sprintf("its status is %q", status[name]))
		}
	}
	maps.DeleteFunc(a.failedServers, func(name string, _ bool) bool { return status[name] == "" || status[name] == "connected" })
}
