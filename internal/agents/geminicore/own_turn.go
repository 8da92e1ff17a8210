package geminicore

import (
	"context"
	"encoding/json"

	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

// ownTurnFailed starts what Qwen says in place of an error, in a turn of its own.
const ownTurnFailed = "[notification error] "

// ownTurn follows the turns that Qwen starts: when work in the background has
// ended, for which it asks first, and towards a goal.
func (s *turnState) ownTurn(c *acp.Conversation, method string, params json.RawMessage) acp.Responder {
	m := jsonl.Decode[struct {
		Source string `json:"source"`
		Reason string `json:"reason"`
	}](params)
	switch method {
	case "_qwencode/start_turn":
		began := s.beginOwnTurn(c)
		s.ownTurnDue = !began && m.Source == "goal"
		return func(context.Context) (any, error) {
			return struct {
				Accepted bool `json:"accepted"`
			}{began}, nil
		}
	case "_qwencode/end_turn":
		s.beginDueTurn(c)
		s.ownTurnDue = false
		c.EndTurn(acp.PromptResult{StopReason: m.Reason}, s.ownTurnError(c, m.Reason))
	}
	return nil
}

// ownTurnError returns why a turn has failed. Qwen calls one towards a goal cancelled.
func (s *turnState) ownTurnError(c *acp.Conversation, reason string) error {
	if reason != "cancelled" || c.Turn().Stopped() || s.refusal == nil {
		return nil
	}
	return s.refusal
}

func (s *turnState) beginOwnTurn(c *acp.Conversation) bool {
	began := c.BeginTurn()
	if began {
		s.reset()
	}
	return began
}

func (s *turnState) beginDueTurn(c *acp.Conversation) {
	if s.ownTurnDue {
		s.beginOwnTurn(c)
	}
}
