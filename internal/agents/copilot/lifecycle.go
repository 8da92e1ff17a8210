package copilot

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
)

// This file takes a conversation onto its process, and off it.

// initialized turns to the plugin that the process has loaded, which is that of its first launch.
func (p *process) initialized(_ context.Context, c *acp.Conversation) error {
	if seat := c.Host.Seat(); seat == nil {
		p.plugin.attach(anyConversation, p.gate)
	} else if common, ok := seat.Common.(*plugin); ok {
		p.plugin = common
	}
	return p.plugin.listen()
}

func (p *process) opening(ctx context.Context, c *acp.Conversation, _ *acp.SessionRequest) error {
	select {
	case p.plugin.openings <- struct{}{}:
		p.isOpening.Store(true)
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.persona == nil {
		return nil
	}
	return p.persona.install(c.Host, p.plugin)
}

func (p *process) endOpening() {
	if p.isOpening.Swap(false) {
		<-p.plugin.openings
	}
}

func (p *process) opened(ctx context.Context, c *acp.Conversation) error {
	p.endOpening()
	id, own := c.Session().ID, ownFolder(c.Host)
	c.Host.AllowReads(sessionFolder(c.Host, id), filepath.Join(own, "skills"), filepath.Join(own, "installed-plugins"), "~/.agents/skills")
	p.plugin.attach(id, p.gate)
	endCommandsWith(c.Host, id)
	if p.persona == nil {
		return nil
	}
	return p.persona.choose(ctx, c)
}

// endCommandsWith has the commands of a conversation, or of a subagent, end as it
// leaves a shared process. Copilot gives each the id, and leaves them running.
func endCommandsWith(h *agentrunner.Host, id string) {
	if seat := h.Seat(); seat != nil && id != "" {
		seat.EndWith("COPILOT_AGENT_SESSION_ID=" + id)
	}
}

// leave stops a running turn first, which would go on in a closed conversation.
func (p *process) leave(ctx context.Context, c *acp.Conversation, ids []string) error {
	defer p.withdraw() // before the conversation can be resumed
	for _, id := range ids {
		if p.mayBeBusy.Load() {
			if _, err := c.Client.Prompt(ctx, id, acp.Block{Type: "text", Text: stopPrompt}); err != nil && !isNotOpen(err) {
				return err
			}
		}
		if err := closeSession(ctx, c, id); err != nil && !isNotOpen(err) {
			return err
		}
	}
	return nil
}

func closeSession(ctx context.Context, c *acp.Conversation, id string) error {
	return c.Client.Call(ctx, "session/close", map[string]string{"sessionId": id}, nil)
}

// isNotOpen is true after a rewind, and of a conversation that was only renamed or deleted.
func isNotOpen(err error) bool {
	const codeNotFound = -32002
	refusal, refused := errors.AsType[*acp.Error](err)
	return refused && refusal.Code == codeNotFound
}

// withdraw takes all of the conversation's out of the plugin.
func (p *process) withdraw() {
	p.endOpening()
	p.plugin.detach(p.gate)
	if p.persona != nil {
		p.persona.remove(p.plugin)
	}
}

func (p *process) closed(h *agentrunner.Host) {
	p.withdraw()
	if h.Seat() == nil {
		_ = p.plugin.Close()
	}
}
