package adapter

import "github.com/agentrunner/agentrunner"

// Notice returns a notice event.
func Notice(code agentrunner.NoticeCode, text string) agentrunner.CodingAgentEvent {
	return agentrunner.CodingAgentEvent{Type: agentrunner.EventNotice, Code: code, Text: text}
}
