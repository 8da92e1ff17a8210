package agentrunner

import (
	"context"
	"slices"
	"sync"
	"time"
)

// SessionInfo describes a stored conversation.
type SessionInfo struct {
	ID string `json:"id"`
	// Title is the agent's name for the conversation, or its first prompt, as
	// one short line.
	Title     string    `json:"title,omitempty"`
	Dir       string    `json:"dir,omitempty"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// ListSessions returns the provider's stored conversations for opts.Dir, the
// latest first. It sends no prompt.
func ListSessions(ctx context.Context, opts Options) (sessions []SessionInfo, err error) {
	opts.SessionID, opts.Fork = "", false
	err = readArchive(ctx, opts, "listing conversations",
		func(c Capabilities) bool { return c.ListSessions },
		func(ctx context.Context, a Archive, h *Host) (err error) {
			sessions, err = a.Sessions(ctx, h)
			return err
		})
	for i, s := range sessions {
		sessions[i].Title = oneLine(withoutInstruction(s.Title))
	}
	slices.SortStableFunc(sessions, func(a, b SessionInfo) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return sessions, err
}

// History returns the conversation opts.SessionID as events, as far as the
// agent has stored it. Each turn begins with an [EventUserMessage] and has no
// terminal event. It sends no prompt.
func History(ctx context.Context, opts Options) ([]CodingAgentEvent, error) {
	if opts.SessionID == "" {
		return nil, Errorf(ErrInvalidOptions, "a history needs the id of a session")
	}
	opts.Fork = false
	var events []CodingAgentEvent
	err := readArchive(ctx, opts, "reading a conversation's history",
		func(c Capabilities) bool { return c.History },
		func(ctx context.Context, a Archive, h *Host) error {
			var mu sync.Mutex // guards seq, events and done
			done := false
			seq := newSequencer(h.Options.Dir, h.conversation.home, func(e CodingAgentEvent) { events = append(events, e) })
			seq.skipOutput = true
			err := a.History(ctx, h, func(e CodingAgentEvent) {
				mu.Lock()
				defer mu.Unlock()
				if e.Type == EventUserMessage {
					e.Text = withoutInstruction(e.Text)
				}
				if !done {
					_ = seq.add(e)
				}
			})
			mu.Lock()
			defer mu.Unlock()
			done = true
			seq.closeAll()
			return err
		})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// readArchive calls read on the provider's archive, starting the agent only if
// the provider cannot do without.
func readArchive(ctx context.Context, opts Options, what string, can func(Capabilities) bool, read func(context.Context, Archive, *Host) error) error {
	opts.MCPServers = nil
	c, err := newConversation(opts)
	if err != nil {
		return err
	}
	defer c.background.close()
	if !can(c.capabilities()) {
		return unsupported(c.info.ID, what)
	}
	if archive, ok := opts.Provider.(Archive); ok {
		h := c.newHost()
		defer h.release()
		if err := read(ctx, archive, h); err != nil {
			if ctx.Err() != nil {
				return contextError(ctx)
			}
			return c.errorForHost(asError(err, ErrProvider))
		}
		return nil
	}
	return c.sendOnce(ctx, func(ctx context.Context, conn *connection) error {
		archive, ok := conn.agent.(Archive)
		if !ok || !can(c.capabilities()) {
			return unsupported(c.info.ID, what)
		}
		return read(ctx, archive, conn.host)
	})
}
