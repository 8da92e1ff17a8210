package opencode

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/shim"
)

// untitled starts what stands in for the title of a conversation that has none yet.
const untitled = "New session - "

// listSessions asks the plugin when the ACP server's list lacks a title, or is full:
// it is cut short with no cursor. Asking for that list is what loads the plugin.
func (p *process) listSessions(ctx context.Context, c *acp.Conversation) ([]agentrunner.SessionInfo, error) {
	const fullList = 100
	sessions, err := c.Client.ListSessions(ctx, c.Host.Options.Dir)
	isUntitled := func(s agentrunner.SessionInfo) bool { return strings.HasPrefix(s.Title, untitled) }
	if err != nil || len(sessions) < fullList && !slices.ContainsFunc(sessions, isUntitled) {
		return sessions, err
	}
	var stored []struct {
		ID        string `json:"id"`
		Directory string `json:"directory"`
		Title     string `json:"title"`
		Updated   int64  `json:"updated"`
	}
	if err := c.Client.Call(ctx, shim.Prefix+"sessions", pluginParams{Folder: p.folder(), Title: untitled}, &stored); err != nil {
		return nil, err
	}
	sessions = nil
	for _, s := range stored {
		sessions = append(sessions, agentrunner.SessionInfo{ID: s.ID, Dir: s.Directory, Title: s.Title, UpdatedAt: time.UnixMilli(s.Updated).UTC()})
	}
	return sessions, nil
}

// callUnopened calls the plugin about the host's conversation, which is not open.
func (p *process) callUnopened(ctx context.Context, c *acp.Conversation, method, title string, result any) error {
	if _, err := c.Client.ListSessions(ctx, p.options.Dir); err != nil { // this loads the plugin
		return err
	}
	// OpenCode would load the conversation's own folder, and with trust run its plugins among the neighbours.
	if c.Host.Seat() != nil && p.options.TrustProject {
		if err := p.checkStoredHere(ctx, c, p.options.SessionID); err != nil {
			return err
		}
	}
	params := pluginParams{Folder: p.folder(), Session: p.options.SessionID, Title: title}
	var exists bool
	if err := p.callPlugin(ctx, c, "exists", params, &exists); err != nil {
		return err
	}
	if !exists {
		return agentrunner.Errorf(agentrunner.ErrSessionNotFound, "%s has no conversation %s", p.edition.Name, params.Session)
	}
	return p.callPlugin(ctx, c, method, params, result)
}

func (p *process) rename(ctx context.Context, c *acp.Conversation, title string) error {
	return p.callUnopened(ctx, c, "rename", title, nil)
}

func (p *process) remove(ctx context.Context, c *acp.Conversation) error {
	return p.callUnopened(ctx, c, "remove", "", nil)
}

// storedTimes are in milliseconds, by the id of a message, a thought or a call.
type storedTimes struct {
	Began map[string]int64 `json:"began"`
	Ended map[string]int64 `json:"ended"`
}

// recall gets the times that the ACP server's replay lacks.
func (p *process) recall(ctx context.Context, c *acp.Conversation) error {
	var times storedTimes
	err := p.callUnopened(ctx, c, "times", "", &times)
	p.times.Store(&times)
	return err
}

// stamp gives a replayed update its time. It takes nil times.
func (t *storedTimes) stamp(u *acp.Update) {
	if t == nil {
		return
	}
	milliseconds := t.Began[u.MessageID]
	switch u.Type {
	case acp.UpdateToolCall:
		milliseconds = t.Began[u.ID]
	case acp.UpdateTool:
		milliseconds = t.Ended[u.ID]
	}
	if milliseconds > 0 {
		u.Time = time.UnixMilli(milliseconds)
	}
}

func (p *process) prompts(ctx context.Context, c *acp.Conversation) (prompts []agentrunner.StoredPrompt, err error) {
	var stored []struct {
		ID   string `json:"id"`
		Text string `json:"text"`
	}
	err = p.callPlugin(ctx, c, "prompts", pluginParams{Folder: p.folder(), Session: c.Session().ID}, &stored)
	for _, s := range stored {
		prompts = append(prompts, agentrunner.StoredPrompt(s))
	}
	return prompts, err
}

// forget deletes messages. OpenCode's own revert would also restore files.
func (p *process) forget(ctx context.Context, c *acp.Conversation, id string) error {
	return p.callPlugin(ctx, c, "forget", pluginParams{Folder: p.folder(), Session: c.Session().ID, Message: id}, nil)
}
