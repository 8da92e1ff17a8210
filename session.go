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
			var mu sync.Mutex
			done := false
			seq := newSequencer(h.Options.Dir, h.runner.home, func(e CodingAgentEvent) { events = append(events, e) })
			seq.forgetful = true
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
	r, err := newRunner(opts)
	if err != nil {
		return err
	}
	defer r.Close()
	if !can(r.can) {
		return unsupported(r.info.ID, what)
	}
	if archive, ok := opts.Provider.(Archive); ok {
		h := r.newHost()
		defer h.removeFiles()
		if err := read(ctx, archive, h); err != nil {
			if ctx.Err() != nil {
				return contextError(ctx)
			}
			return r.present(asError(err, ErrProvider))
		}
		return nil
	}
	return r.visit(ctx, func(ctx context.Context, l *link) error {
		archive, ok := l.agent.(Archive)
		if !ok || !can(r.Capabilities()) {
			return unsupported(r.info.ID, what)
		}
		return read(ctx, archive, l.host)
	})
}

// conversation is what a runner knows of its session.
type conversation struct {
	Session
	announced string // the id in the last session event
	// prompted means that the agent may have stored the session, and used that
	// it has said something there, which a fresh start would lose.
	prompted, used bool
}

// attend makes t the turn that gets the process's notices, and opens it with
// what is due. With nil, there is no such turn.
func (r *Runner) attend(t *Turn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.speaking = t; t == nil {
		return
	}
	r.announce()
	for _, notice := range r.notices {
		t.record(notice)
	}
	r.notices = nil
}

// announce sends a session event if the id is new. The caller holds r.mu.
func (r *Runner) announce() {
	c := &r.conversation
	if r.speaking == nil || c.announced == c.ID {
		return
	}
	c.announced = c.ID
	r.speaking.record(CodingAgentEvent{
		Type: EventSession, SessionID: c.ID, Provider: r.info.ID, Cwd: r.opts.Dir,
		Timestamp: time.Now().UTC(), Model: c.Model, AgentVersion: c.AgentVersion,
	})
}

// moveSession follows an agent that has changed its session's id.
func (r *Runner) moveSession(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id != "" {
		r.conversation.ID = id
		r.announce()
	}
}
