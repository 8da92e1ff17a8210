package gemini

import (
	"context"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/agents/geminicore"
)

// These are what the shim does in place of the ACP server.

// planSwitch returns what turns plan mode on and off, as the prompts ask.
func planSwitch() func(context.Context, *acp.Conversation, *agentrunner.Prompt) error {
	mayBeOn := false
	return func(ctx context.Context, c *acp.Conversation, p *agentrunner.Prompt) error {
		if !p.Plan && !mayBeOn {
			return nil
		}
		err := geminicore.Ask(ctx, c, "plan", struct {
			On bool `json:"on"`
		}{p.Plan}, nil)
		mayBeOn = p.Plan || err != nil
		return err
	}
}

func commands(ctx context.Context, c *acp.Conversation) ([]agentrunner.Command, error) {
	served, err := c.Commands(ctx)
	if err != nil {
		return nil, err
	}
	var added []agentrunner.Command
	err = geminicore.Ask(ctx, c, "commands", struct{}{}, &added)
	return append(served, added...), err
}

func account(ctx context.Context, c *acp.Conversation) (account agentrunner.Account, err error) {
	err = geminicore.Ask(ctx, c, "account", struct{}{}, &account)
	return account, err
}

type storedSession struct {
	ID      string    `json:"id,omitempty"`
	Dir     string    `json:"dir"`
	Title   string    `json:"title,omitempty"`
	Updated time.Time `json:"updated,omitzero"`
}

func sessions(ctx context.Context, c *acp.Conversation) (list []agentrunner.SessionInfo, err error) {
	var stored []storedSession
	err = geminicore.Ask(ctx, c, "sessions", storedSession{Dir: c.Host.Options.Dir}, &stored)
	for _, s := range stored {
		list = append(list, agentrunner.SessionInfo{ID: s.ID, Title: s.Title, Dir: c.Host.Options.Dir, UpdatedAt: s.Updated})
	}
	return list, err
}

func rename(ctx context.Context, c *acp.Conversation, title string) error {
	return geminicore.Ask(ctx, c, "rename", storedSession{ID: c.Host.Options.SessionID, Dir: c.Host.Options.Dir, Title: title}, nil)
}

func remove(ctx context.Context, c *acp.Conversation) error {
	return geminicore.Ask(ctx, c, "delete", storedSession{ID: c.Host.Options.SessionID, Dir: c.Host.Options.Dir}, nil)
}
