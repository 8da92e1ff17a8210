package agentrunner

import "encoding/json"

// Result is the outcome of a turn. Its fields mean the same as in
// [CodingAgentEvent].
type Result struct {
	Output       string           `json:"output"`
	SessionID    string           `json:"sessionId"`
	StopReason   StopReason       `json:"stopReason,omitempty"`
	Usage        Usage            `json:"usage,omitzero"`
	UsageByModel map[string]Usage `json:"usageByModel,omitempty"`
	Structured   json.RawMessage  `json:"structured,omitempty"`
	Undelivered  []string         `json:"undelivered,omitempty"`
	// Denials are the permission events of the tool calls that were denied.
	Denials []CodingAgentEvent `json:"denials,omitempty"`
	// Notices are the turn's notice events.
	Notices []CodingAgentEvent `json:"notices,omitempty"`
}

func collect(events <-chan CodingAgentEvent, err error) (Result, error) {
	var result Result
	if err != nil {
		return result, err
	}
	for e := range events {
		switch e.Type {
		case EventPermission:
			if !*e.Allowed {
				result.Denials = append(result.Denials, e)
			}
		case EventNotice:
			if len(result.Notices) < maxNotices {
				result.Notices = append(result.Notices, e)
			}
		case EventDone, EventError:
			result.Output, result.SessionID, result.StopReason = e.Output, e.SessionID, e.StopReason
			result.Structured, result.Undelivered, result.UsageByModel = e.Structured, e.Undelivered, e.UsageByModel
			if e.Usage != nil {
				result.Usage = *e.Usage
			}
			if e.Error != nil {
				err = e.Error
			}
		}
	}
	return result, err
}
