package codex

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// subjects returns the threads that a message names, the one that it is about first.
func subjects(method string, body json.RawMessage) []string {
	type opened struct {
		Thread struct {
			ID     string `json:"id"`
			Parent string `json:"parentThreadId"`
		} `json:"thread"`
	}
	switch method {
	case "thread/start", "thread/resume", "thread/fork":
		return []string{jsonl.Decode[opened](body).Thread.ID}
	case "thread/started":
		thread := jsonl.Decode[opened](body).Thread
		return []string{thread.ID, thread.Parent}
	}
	m := jsonl.Decode[struct {
		ThreadID string `json:"threadId"`
		Item     struct {
			Receivers []string `json:"receiverThreadIds"`
			Agent     string   `json:"agentThreadId"`
		} `json:"item"`
	}](body)
	return append([]string{m.ThreadID, m.Item.Agent}, m.Item.Receivers...)
}

// Leave stops each thread first, since Codex unloads none that is at work.
func (a *agent) Leave(ctx context.Context, threadIDs []string) error {
	for _, id := range threadIDs {
		for _, err := range []error{a.client.Interrupt(ctx, id, ""), a.client.KillCommands(ctx, id)} {
			if _, refused := errors.AsType[*RPCError](err); err != nil && !refused { // as for one that is idle, or not loaded
				return err
			}
		}
		err := a.closeThread(ctx, id)
		if err != nil && !refusalSays(err, "invalid thread id") {
			return err
		}
	}
	return nil
}
