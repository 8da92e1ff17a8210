package piacp

import (
	"context"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// piCommand is a command that the shim passes to pi, around pi-acp.
type piCommand struct {
	Type    string `json:"type"`
	Message string `json:"message,omitempty"`
}

func (d *dialect) control(c *acp.Conversation) piagent.Control {
	return piagent.Control{Process: d.process, Send: func(ctx context.Context, kind, message string, data any) error {
		var response piagent.Line
		switch err := c.Client.Call(ctx, shim.Prefix+"command", piCommand{kind, message}, &response); {
		case err != nil:
			return err
		case !response.Success:
			return piagent.Failure(response.Error)
		case data == nil:
			return nil
		}
		return jsonl.Unmarshal(response.Data, data)
	}}
}

// commands joins pi's with pi-acp's own. The list of the latter leaves out extensions.
func (d *dialect) commands(ctx context.Context, c *acp.Conversation) ([]agentrunner.Command, error) {
	ofAdapter, err := c.Commands(ctx)
	if err != nil {
		return nil, err
	}
	ofPi, err := d.control(c).Commands(ctx)
	return append(ofPi, ofAdapter...), err
}

// rename loads the conversation, since pi-acp starts no pi before that.
func (d *dialect) rename(ctx context.Context, c *acp.Conversation, title string) error {
	o := &c.Host.Options
	if _, err := c.Client.LoadSession(ctx, acp.SessionRequest{ID: o.SessionID, Dir: o.Dir}); err != nil {
		return err
	}
	if _, err := d.process.Verify(); err != nil {
		return err
	}
	return d.control(c).RenameSession(ctx, c.Host, title)
}

func (d *dialect) prompts(ctx context.Context, c *acp.Conversation) ([]agentrunner.StoredPrompt, error) {
	return d.control(c).Prompts(ctx)
}

func (d *dialect) forget(ctx context.Context, c *acp.Conversation, id string) error {
	return d.control(c).Forget(ctx, id)
}
