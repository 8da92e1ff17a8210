package adapter

import (
	"strings"

	"github.com/agentrunner/agentrunner"
)

// Notice returns a notice event.
func Notice(code agentrunner.NoticeCode, text string) agentrunner.CodingAgentEvent {
	return agentrunner.CodingAgentEvent{Type: agentrunner.EventNotice, Code: code, Text: text}
}

// Retry returns the notice of a model call that failed and is tried again.
func Retry(failure *agentrunner.Error, text string) agentrunner.CodingAgentEvent {
	notice := Notice(agentrunner.NoticeRetry, text)
	notice.Error = failure
	return notice
}

// Compacted returns the notice of a compaction.
func Compacted() agentrunner.CodingAgentEvent {
	return Notice(agentrunner.NoticeCompaction, "the conversation was summarized to fit the context")
}

// FailedServers are the MCP servers that have had their notice, by name.
type FailedServers map[string]bool

const maxFailedServers = 256

// Report tells the host that a server has failed, unless it has been told.
func (told FailedServers) Report(h *agentrunner.Host, name, why string) {
	if !told[name] && len(told) < maxFailedServers {
		told[name] = true
		h.Notify(agentrunner.NoticeMCPFailed, strings.TrimSuffix("the MCP server "+name+" did not start: "+why, ": "))
	}
}

// ToolStart returns the event that announces a call.
func ToolStart(call agentrunner.PermissionRequest) agentrunner.CodingAgentEvent {
	if call.Kind == agentrunner.ToolInternal {
		call.Kind = agentrunner.ToolOther
	}
	return agentrunner.CodingAgentEvent{
		Type: agentrunner.EventToolStart, ID: call.ID, ParentID: call.ParentID, Name: call.Name, Kind: call.Kind,
		Title: call.Title, Input: call.Input, Command: call.Command, Paths: call.Paths,
	}
}
