package acp

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// sharing returns the dialect's Sharing, with what the protocol adds to it.
func (d *Dialect) sharing(h *agentrunner.Host) *agentrunner.Sharing {
	if d.Sharing == nil {
		return nil
	}
	sharing := *d.Sharing
	handshake, _ := jsonl.Marshal([]any{d.offer(h), d.InitializeMeta}) // the handshake itself reports an error
	sharing.Key += "\x00" + string(handshake)
	if sharing.Subjects == nil {
		sharing.Subjects = Subjects
	}
	return &sharing
}

// Subjects is the protocol's [agentrunner.Sharing.Subjects]: the sessionId of a message.
func Subjects(_ string, body json.RawMessage) []string {
	return []string{jsonl.Decode[struct {
		SessionID string `json:"sessionId"`
	}](body).SessionID}
}

// Leave sends session/close for each of ids.
func (c *Conversation) Leave(ctx context.Context, ids []string) error {
	for _, id := range ids {
		err := c.Client.Call(ctx, "session/close", sessionParams{SessionID: id}, nil)
		if isOpen := id == c.Session().ID; err != nil && isOpen { // another may never have been loaded
			return err
		}
	}
	return nil
}

func (a agent) Leave(ctx context.Context, ids []string) error {
	if a.dialect.Leave != nil {
		return a.dialect.Leave(ctx, a.Conversation, ids)
	}
	return a.Conversation.Leave(ctx, ids)
}
