package codex

import (
	"cmp"
	"context"
	"time"

	"github.com/agentrunner/agentrunner"
)

func (a *agent) Sessions(ctx context.Context, h *agentrunner.Host) ([]agentrunner.SessionInfo, error) {
	threads, err := a.client.Threads(ctx, h.Options.Dir)
	var sessions []agentrunner.SessionInfo
	for _, t := range threads {
		sessions = append(sessions, agentrunner.SessionInfo{ID: t.ID, Title: cmp.Or(t.Name, t.Preview), Dir: t.Cwd, UpdatedAt: time.Unix(t.UpdatedAt, 0).UTC()})
	}
	return sessions, callError(err)
}

func (a *agent) History(ctx context.Context, h *agentrunner.Host, emit func(event)) error {
	turns, err := a.client.Turns(ctx, h.Options.SessionID)
	for _, turn := range turns {
		for i := range turn.Items {
			it := &turn.Items[i]
			if start, ok := toolStart(it); ok {
				emit(start)
				if it.Status != "inProgress" {
					emit(toolEnd(it, diffs(it.Changes, nil)))
				}
			} else if it.Type == "userMessage" {
				emit(event{Type: agentrunner.EventUserMessage, ID: it.ID, Text: promptText(it)})
			} else if e, ok := wholeText(it); ok {
				emit(e)
			}
		}
	}
	return callError(err)
}
