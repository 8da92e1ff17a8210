package acp

import (
	"encoding/json"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
)

// methodSteer is an extension that several agents share.
const methodSteer = "_session/steering"

// steerMeta keeps a steer that comes too late from starting a turn.
const steerMeta = `{"steering":{"idleBehavior":"promptRequired"}}`

func (c *Conversation) canSteer() bool {
	return c.dialect.Steer != nil || jsonl.Decode[struct {
		Steering struct {
			Supported bool `json:"supported"`
		} `json:"steering"`
	}](c.Handshake.Meta).Steering.Supported
}

// steerLocked returns the request that it has sent, if any. A steer that the agent
// does not take is left to the runner, which sends it as a further prompt.
func (c *Conversation) steerLocked(s *agentrunner.Steer) *rpc.Pending {
	if c.dialect.Steer != nil {
		c.dialect.Steer(c, s)
		return nil
	}
	params := sessionParams{SessionID: c.Session().ID, Prompt: blocks(agentrunner.Prompt{Text: escapeCommand(s.Text)}), Meta: json.RawMessage(steerMeta)}
	return c.Client.conn.Start(methodSteer, params, func(result json.RawMessage, _ *Error) {
		reply := jsonl.Decode[struct {
			Outcome string `json:"outcome"`
		}](result)
		if reply.Outcome == "injected" {
			s.Delivered()
		}
	})
}
