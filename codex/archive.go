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
			began := cmp.Or(it.StartedAt, it.CompletedAt, turn.StartedAt*1000)
			if start, ok := toolStart(it); ok {
				emit(dated(start, began))
				if it.Status != "inProgress" {
					emit(dated(toolEnd(it, diffs(it.Changes, nil)), it.CompletedAt))
				}
			} else if it.Type == "userMessage" {
				emit(dated(event{Type: agentrunner.EventUserMessage, ID: it.ID, Text: promptText(it)}, began))
			} else if e, ok := wholeText(it); ok {
				emit(dated(e, began))
			}
		}
	}
	return callError(err)
}

func dated(e event, unixMilli int64) event {
	if unixMilli > 0 {
		e.Timestamp = time.UnixMilli(unixMilli)
	}
	return e
}

func (a *agent) RenameSession(ctx context.Context, h *agentrunner.Host, title string) error {
	return callError(a.client.Call(ctx, "thread/name/set", struct {
		ThreadID string `json:"threadId"`
		Name     string `json:"name"`
	}{h.Options.SessionID, title}, nil))
}

func (a *agent) DeleteSession(ctx context.Context, h *agentrunner.Host) error {
	return callError(a.client.Call(ctx, "thread/delete", threadRef{h.Options.SessionID}, nil))
}
