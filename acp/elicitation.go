package acp

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner/internal/form"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const methodElicit = "elicitation/create"

// elicitation puts an agent's form to the host. It has MCP's shape.
func (c *Conversation) elicitation(params json.RawMessage) Responder {
	req := jsonl.Decode[struct {
		SessionID string          `json:"sessionId"`
		Message   string          `json:"message"`
		URL       string          `json:"url"`
		Schema    json.RawMessage `json:"requestedSchema"`
	}](params)
	if c.strayLocked(req.SessionID, "") {
		return answer(form.Reply{Action: "cancel"})
	}
	turn := c.Turn()
	return func(ctx context.Context) (any, error) {
		return form.Fill(ctx, turn.Ask, form.Request{Message: req.Message, URL: req.URL, Schema: req.Schema}), nil
	}
}
